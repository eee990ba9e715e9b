"""The route for prediction."""

from dataclasses import replace

from app.computing import computing_router
from app.modelling import open_table
from app.prediction.schemas import PredictRequest, PredictResponse
from core import predict as prediction

router = computing_router("Prediction")


@router.post("/predict")
def predict(request: PredictRequest) -> PredictResponse:
    """Predict new rows from a model's posterior, score those that give the response, and check
    that the model can reproduce the data it was fitted to."""
    result = prediction.predict(
        request.build(),
        open_table(request.new_data, request.new_dataset, prefix="new_"),
        request.sampler.options(),
        checks=request.checks,
        inverse_temperature=request.inverse_temperature,
        level=request.level,
        seed=request.seed,
    )
    return PredictResponse.model_validate(
        result if request.return_draws else replace(result, draws=None)
    )
