"""The conjugate pairs that have one parameter of interest: how data updates each prior."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from core.belief import evidence, predictive
from core.belief.curves import Beta, Gamma, StudentT
from core.belief.panels import Curve
from core.belief.sample import Sample, read_events, read_moments, read_trials, read_waits, total
from core.belief.summary import Summary, summarise
from core.errors import InputError
from core.language.constants import write_call

_ANY_SAMPLE = "the density of any one sample that has these statistics"


@dataclass  # not frozen, which would slow the smallest requests
class Updated:
    distribution: str
    parameter: str
    curve: Curve  # the posterior of `parameter`
    log_evidence: float
    evidence_of: str
    predict: Callable[..., Summary]  # from a level, and for counts the trials or exposure to come
    precision: Gamma | None = None  # of normal data, where it was unknown


def update_pair(name: str, prior: tuple[float, ...], family: str, sample: Sample) -> Updated:
    """Update a prior that `read_prior` has matched to the family."""
    if name == "beta":
        return _binomial(Beta(*prior), family, sample)
    if name == "gamma":
        return (_poisson if family == "poisson" else _exponential)(Gamma(*prior), sample)
    return (_known_sigma if name == "normal" else _unknown_sigma)(prior, sample)


def evidence_of(sample: Sample, measure: str, of_statistics: str) -> str:
    if sample.observations is None:
        return of_statistics
    return f"the {measure} of the observations, in the order given"


def _binomial(prior: Beta, family: str, sample: Sample) -> Updated:
    counts = read_trials(sample, family)
    successes, failures = tally = total(counts[0]), total(counts[1])
    a, b = prior.a + successes, prior.b + failures
    curve, shares = Beta(a, b), (a / (a + b), b / (a + b))
    if sample.trials is None:
        log_likelihood = evidence.log_sequence(tally, shares)
    else:
        log_likelihood = evidence.log_multinomial(counts, shares)
    return Updated(
        write_call("beta", (a, b)),
        "p",
        curve,
        log_likelihood + evidence.dirichlet_occam_factor((prior.a, prior.b), (a, b)),
        evidence_of(sample, "probability", "the probability of this many successes, in any order"),
        partial(predictive.next_successes, curve),
    )


def _poisson(prior: Gamma, sample: Sample) -> Updated:
    events, exposure = read_events(sample)
    curve = Gamma(prior.shape + total(events), prior.rate + total(exposure))
    return Updated(
        write_call("gamma", (curve.shape, curve.rate)),
        "rate",
        curve,
        evidence.log_poisson(events, curve.mean * exposure)
        + evidence.gamma_occam_factor(prior, curve),
        evidence_of(sample, "probability", "the probability of this many events in this exposure"),
        partial(predictive.next_events, curve),
    )


def _exponential(prior: Gamma, sample: Sample) -> Updated:
    events, time = read_waits(sample)
    curve = Gamma(prior.shape + events, prior.rate + time)
    log_likelihood = events * math.log(curve.mean) - curve.mean * time
    return Updated(
        write_call("gamma", (curve.shape, curve.rate)),
        "rate",
        curve,
        log_likelihood + evidence.gamma_occam_factor(prior, curve),
        evidence_of(sample, "density", _ANY_SAMPLE),
        partial(predictive.next_wait, curve),
    )


def _pool(mu: float, kappa: float, mean: float, n: float) -> tuple[float, float]:
    """The mean of a prior worth `kappa` observations and `n` real ones, and the squares between."""
    share = n / (kappa + n)
    pooled = mu + share * (mean - mu) if share < 0.5 else mean + kappa / (kappa + n) * (mu - mean)
    return pooled, kappa * share * (mean - mu) ** 2


def _known_sigma(prior: tuple[float, ...], sample: Sample) -> Updated:
    sigma = float(sample.amounts("sigma"))
    if not sigma:
        raise InputError(
            "missing_field",
            "A normal prior needs `sigma`, the known and positive deviation of one observation. "
            "If that is unknown, use the prior normal_inverse_gamma(mu, kappa, shape, scale).",
            ("sigma",),
        )
    n, mean, within = read_moments(sample, known_sigma=True)
    kappa = (sigma / prior[1]) ** 2
    mu, between = _pool(prior[0], kappa, mean, n)
    spread = sigma / math.sqrt(kappa + n)
    log_peak = -math.log(sigma * math.sqrt(math.tau))
    if math.isnan(within):
        measured, log_likelihood = "the density of the sample mean", log_peak + math.log(n) / 2
    else:
        measured = evidence_of(sample, "density", _ANY_SAMPLE)
        log_likelihood = n * log_peak - within / (2 * sigma**2)
    following = StudentT(math.inf, mu, math.hypot(spread, sigma))
    return Updated(
        write_call("normal", (mu, spread)),
        "mu",
        StudentT(math.inf, mu, spread),
        log_likelihood - (between / sigma**2 + math.log1p(n / kappa)) / 2,
        measured,
        partial(summarise, write_call("normal", (mu, following.sigma)), following),
    )


def _unknown_sigma(prior: tuple[float, ...], sample: Sample) -> Updated:
    n, mean, within = read_moments(sample, known_sigma=False)
    mu, kappa, shape, scale = prior
    mu, between = _pool(mu, kappa, mean, n)
    squares = within + between
    precision = Gamma(shape + n / 2, scale + squares / 2)
    log_likelihood = (
        n * math.log(precision.mean / math.tau) - precision.mean * squares - math.log1p(n / kappa)
    ) / 2
    kappa += n
    nu, spread = 2 * precision.shape, (precision.mean * kappa) ** -0.5
    following = StudentT(nu, mu, spread * math.sqrt(kappa + 1))
    return Updated(
        write_call("normal_inverse_gamma", (mu, kappa, precision.shape, precision.rate)),
        "mu",
        StudentT(nu, mu, spread),
        log_likelihood + evidence.gamma_occam_factor(Gamma(shape, scale), precision),
        evidence_of(sample, "density", _ANY_SAMPLE),
        partial(summarise, write_call("student_t", (nu, mu, following.sigma)), following),
        precision,
    )
