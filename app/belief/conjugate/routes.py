"""Routes for conjugate updates and A/B tests."""

from dataclasses import fields

from app.belief.conjugate import schemas
from app.computing import computing_router
from core.belief.arms import compare_arms
from core.belief.conjugate import conjugate
from core.belief.sample import Sample

router = computing_router("Belief")


@router.post("/bayes/conjugate")
def bayes_conjugate(request: schemas.ConjugateRequest) -> schemas.ConjugateResponse:
    """Update a conjugate prior exactly. The posterior's text is valid as the next prior."""
    result = conjugate(
        request.prior,
        request.family,
        _sample(request),
        request.level,
        request.future_trials,
        request.future_exposure,
    )
    return schemas.ConjugateResponse.model_validate(result)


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
    return Sample(**{field.name: getattr(data, field.name, None) for field in fields(Sample)})
