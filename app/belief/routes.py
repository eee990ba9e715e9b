"""Routes for updating beliefs."""

from app.belief.schemas import UpdateRequest, UpdateResponse
from app.computing import computing_router, inline_when_small
from core.belief import discrete

router = computing_router("Belief")


@router.post("/bayes/update")
@inline_when_small
def bayes_update(request: UpdateRequest) -> UpdateResponse:
    """Apply Bayes' theorem to named hypotheses, one piece of evidence after another."""
    evidence = [discrete.Evidence(**vars(piece)) for piece in request.evidence]
    return UpdateResponse.model_validate(discrete.update(request.prior, evidence))
