"""The route for comparing models."""

import core.compare
from app.comparison.schemas import CompareRequest, CompareResponse
from app.computing import computing_router

router = computing_router("Evaluation")


@router.post("/compare")
def compare(request: CompareRequest) -> CompareResponse:
    """Rank models of the same rows by every criterion, and say which wins and how surely."""
    result = core.compare.compare(
        [model.spec() for model in request.models],
        request.table(),
        request.criteria,
        request.sampler.options(),
        level=request.level,
        seed=request.seed,
        leave_out=request.leave_out,
        pointwise=request.pointwise,
    )
    return CompareResponse.model_validate(result)
