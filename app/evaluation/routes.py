"""The route for the criteria of one model."""

import core.evaluate
from app.computing import computing_router
from app.evaluation.schemas import EvaluateRequest, EvaluateResponse
from core.evaluation.units import grouped_rows
from core.model import build_model

router = computing_router("Evaluation")


@router.post("/evaluate")
def evaluate(request: EvaluateRequest) -> EvaluateResponse:
    """Compute a model's information criteria, each with its errors and a judgement of it."""
    table = request.table()
    result = core.evaluate.evaluate(
        build_model(request.model.spec(), table, rows=grouped_rows(table, request.leave_out)),
        request.criteria,
        request.sampler.options(),
        level=request.level,
        seed=request.seed,
        leave_out=request.leave_out,
        pointwise=request.pointwise,
    )
    return EvaluateResponse.model_validate(result)
