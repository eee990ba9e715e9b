"""The route for comparing models."""

from app.comparison.schemas import CompareRequest, CompareResponse
from app.computing import computing_router

router = computing_router("Evaluation")


@router.post("/compare")
def compare(request: CompareRequest) -> CompareResponse:
    """Rank models of the same rows by every criterion, and say which wins and how surely."""
    return request.answer()
