"""A conjugate update, reported: the posterior, the evidence and the prediction."""

import math
from dataclasses import dataclass

from core.belief import evidence
from core.belief.curves import Beta
from core.belief.pairs import evidence_of, update_pair
from core.belief.priors import read_prior
from core.belief.sample import MAX_MAGNITUDE, Sample, read_categories
from core.belief.summary import Summary, explain_nulls, summarise, summarise_inverse_gamma
from core.errors import InputError, Notice, TooLargeError, check_level
from core.language.constants import write_call

MAX_FUTURE_TRIALS = 10**6


@dataclass(frozen=True)
class Shares:
    """A Dirichlet posterior, with one entry for each category in the order of its arguments."""

    distribution: str
    categories: list[str]
    mean: list[float]
    sd: list[float]
    interval: list[tuple[float, float]]


@dataclass(frozen=True)
class NextCategory:
    distribution: str
    probabilities: dict[str, float]


@dataclass  # not frozen, which would slow the smallest requests
class Conjugate:
    parameter: str
    posterior: Summary | Shares
    variance: Summary | None
    predictive: Summary | NextCategory
    log_evidence: float
    evidence_of: str
    warnings: list[Notice]


def conjugate(
    prior: str,
    family: str,
    sample: Sample,
    level: float = 0.95,
    future_trials: int | None = None,
    future_exposure: float | None = None,
) -> Conjugate:
    """Update a prior such as "beta(1, 1)". The posterior's text is valid as the next prior."""
    check_level(level)
    name, arguments = read_prior(prior, family)
    future = [
        *_future("future_trials", future_trials, name == "beta", MAX_FUTURE_TRIALS),
        *_future("future_exposure", future_exposure, family == "poisson", MAX_MAGNITUDE),
    ]
    if name == "dirichlet":
        return _categorical(arguments, sample, level)
    updated = update_pair(name, arguments, family, sample)
    posterior = summarise(updated.distribution, updated.curve, level)
    predictive = updated.predict(level, *future)
    warnings = [
        *explain_nulls(posterior, f"The posterior of {updated.parameter}"),
        *explain_nulls(predictive, "The predictive distribution"),
    ]
    variance = None
    if updated.precision:
        variance = summarise_inverse_gamma(updated.precision.shape, updated.precision.rate, level)
        warnings += explain_nulls(variance, "The posterior of the variance")
    return Conjugate(
        updated.parameter,
        posterior,
        variance,
        predictive,
        updated.log_evidence,
        updated.evidence_of,
        warnings,
    )


def _future(name: str, size: float | None, applies: bool, limit: float) -> list[float]:
    if size is None:
        return []
    if not applies:
        raise InputError("unused_field", f"`{name}` does not apply to this family.", (name,))
    if not size > 0:
        raise InputError("invalid_data", f"`{name}` must be positive.", (name,))
    if size > limit:
        raise TooLargeError("too_large", f"`{name}` is past the limit of {limit:g}.", (name,))
    return [size]


def _categorical(prior: tuple[float, ...], sample: Sample, level: float) -> Conjugate:
    names, counts = read_categories(sample, prior)
    after = [a + count for a, count in zip(prior, counts, strict=True)]
    whole = math.fsum(after)
    means = [a / whole for a in after]
    log_probability = (
        evidence.log_multinomial if sample.observations is None else evidence.log_sequence
    )
    # The others are added up afresh: taking one from the total could leave nothing.
    curves = [Beta(a, math.fsum(after[:k] + after[k + 1 :])) for k, a in enumerate(after)]
    return Conjugate(
        "p",
        Shares(
            write_call("dirichlet", after),
            names,
            means,
            [curve.sd for curve in curves],
            [curve.interval(level) for curve in curves],
        ),
        None,
        NextCategory(write_call("categorical", means), dict(zip(names, means, strict=True))),
        log_probability(counts, means) + evidence.dirichlet_occam_factor(prior, after),
        evidence_of(sample, "probability", "the probability of these counts, in any order"),
        [],
    )
