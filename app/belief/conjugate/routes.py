"""Routes for conjugate updates and A/B tests."""

from app.belief.conjugate import schemas
from app.computing import computing_router
from app.inline import inline_when
from core.belief.arms import compare_arms
from core.belief.conjugate import Conjugate, conjugate
from core.belief.priors import SHORT_PRIOR
from core.belief.sample import Sample

router = computing_router("Belief")


def _is_quick(request: schemas.ConjugateRequest) -> bool:
    """The work grows with the prior's text and categories, the trials to predict, and how near
    the median of a huge count an interval ends."""
    return (
        len(request.prior) <= SHORT_PRIOR
        and request.prior.count(",") < 8
        and (request.future_trials or 0) <= 10**4
        and request.level >= 0.5
    )


@router.post("/bayes/conjugate", response_model=schemas.ConjugateResponse)
@inline_when(_is_quick)
def bayes_conjugate(request: schemas.ConjugateRequest) -> Conjugate:
    """Update a conjugate prior exactly. The posterior's text is valid as the next prior."""
    return conjugate(
        request.prior,
        request.family,
        _sample(request),
        request.level,
        request.future_trials,
        request.future_exposure,
    )


@router.post("/bayes/arms")
def bayes_arms(request: schemas.ArmsRequest) -> schemas.ArmsResponse:
    """Compare the arms of an A/B test: probability of being best, expected loss and lift."""
    arms = {name: _sample(arm) for name, arm in request.arms.items()}
    priors = {name: arm.prior for name, arm in request.arms.items() if arm.prior is not None}
    result = compare_arms(
        request.prior, request.family, arms, request.better, request.level, priors
    )
    return schemas.ArmsResponse.model_validate(result)


def _sample(data: schemas.Sample) -> Sample:
    sent = data.model_fields_set.intersection(Sample.__dataclass_fields__)
    return Sample(**{name: getattr(data, name) for name in sent})
