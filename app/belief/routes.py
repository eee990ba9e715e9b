"""Routes for updating beliefs."""

from app.belief.schemas import UpdateRequest, UpdateResponse
from app.computing import computing_router
from app.inline import inline_when
from core.belief import discrete

router = computing_router("Belief")


@router.post("/bayes/update", response_model=UpdateResponse)
@inline_when(lambda request: True)
def bayes_update(request: UpdateRequest) -> discrete.Update:
    """Apply Bayes' theorem to named hypotheses, one piece of evidence after another."""
    evidence = [discrete.Evidence(**vars(piece)) for piece in request.evidence]
    return discrete.update(request.prior, evidence)
