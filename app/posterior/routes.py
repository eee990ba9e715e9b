"""The route for sampling a posterior."""

from app.computing import computing_router
from app.posterior.schemas import PosteriorRequest, PosteriorResponse

router = computing_router("Posterior")


@router.post("/posterior")
def posterior(request: PosteriorRequest) -> PosteriorResponse:
    """Sample a model's posterior until every parameter is well mixed, and summarise it."""
    return request.answer()
