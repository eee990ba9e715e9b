"""The route for prediction."""

from app.computing import computing_router
from app.prediction.schemas import PredictRequest, PredictResponse

router = computing_router("Prediction")


@router.post("/predict")
def predict(request: PredictRequest) -> PredictResponse:
    """Predict new rows from a model's posterior, score those that give the response, and check
    that the model can reproduce the data it was fitted to."""
    return request.answer()
