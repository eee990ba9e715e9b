"""The route for the criteria of one model."""

from app.computing import computing_router
from app.evaluation.schemas import EvaluateRequest, EvaluateResponse

router = computing_router("Evaluation")


@router.post("/evaluate")
def evaluate(request: EvaluateRequest) -> EvaluateResponse:
    """Compute a model's information criteria, each with its errors and a judgement of it."""
    return request.answer()
