"""The route for sampling a posterior."""

from dataclasses import replace

from app.computing import computing_router
from app.posterior.schemas import PosteriorRequest, PosteriorResponse
from core.posterior import sample_posterior

router = computing_router("Posterior")


@router.post("/posterior")
def posterior(request: PosteriorRequest) -> PosteriorResponse:
    """Sample a model's posterior until every parameter is well mixed, and summarise it."""
    result = sample_posterior(
        request.build(),
        request.sampler.options(),
        inverse_temperature=request.inverse_temperature,
        level=request.level,
        seed=request.seed,
    )
    return PosteriorResponse.model_validate(
        result if request.return_draws else replace(result, draws=None)
    )
