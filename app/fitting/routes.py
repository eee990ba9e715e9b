"""The routes for likelihoods and their maxima."""

from app.computing import computing_router
from app.fitting.schemas import (
    LikelihoodRequest,
    LikelihoodResponse,
    MleRequest,
    MleResponse,
    RootRequest,
    RootResponse,
)
from core.likelihood import likelihood_at
from core.roots import find_root

router = computing_router("Likelihood")


@router.post("/mle")
def mle(request: MleRequest) -> MleResponse:
    """Maximum-likelihood estimates with standard errors, intervals, AIC and BIC."""
    return request.answer()


@router.post("/likelihood")
def likelihood(request: LikelihoodRequest) -> LikelihoodResponse:
    """The log-likelihood, score, Hessian and Fisher information at given parameter values."""
    return LikelihoodResponse.model_validate(likelihood_at(request.build(), request.at))


@router.post("/roots")
def roots(request: RootRequest) -> RootResponse:
    """A root of an expression by Newton–Raphson, with every step."""
    return RootResponse.model_validate(find_root(**dict(request)))
