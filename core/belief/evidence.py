"""Log evidence of conjugate models, accurate to about 1e-10 at any count.

By Bayes' theorem, evidence = likelihood × prior / posterior at any value of the parameter; the
posterior mean is used. Each density is written as a divergence, which is small there, and a
remainder of Stirling's formula, which grows like a logarithm. Differences of `gammaln` would
instead cancel terms of size n log n.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from operator import mul

import numpy as np

from core.belief.curves import Gamma
from core.belief.sample import Values, total


def _stirling_remainder(x: float) -> float:
    """log Γ(x) − x log x + x."""
    if x < 30:
        return math.lgamma(x) - x * math.log(x) + x
    square = 1 / (x * x)
    series = (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square / 1680))) / x
    return series + math.log(math.tau / x) / 2


def _log_gamma_density(shape: float, at: float) -> float:
    """log(at^shape e^−at / Γ(shape)): the log density of the log of a gamma variable."""
    ratio = at / shape
    return shape * (math.log(ratio) - (ratio - 1)) - _stirling_remainder(shape)


@lru_cache(maxsize=4096)  # counts repeat
def _log_peak(count: float) -> float:
    """The log probability of a Poisson count that equals its mean."""
    return -_stirling_remainder(count) - math.log(count) if count else 0.0


def _log_peaks(counts: Values) -> float:
    if isinstance(counts, float):
        return _log_peak(counts)
    distinct, repeats = np.unique(counts, return_counts=True)
    return math.fsum(map(mul, map(_log_peak, distinct.tolist()), repeats.tolist()))


def log_poisson(counts: Values, means: Values) -> float:
    """The log probability of independent Poisson counts."""
    # A count of 0 has the probability exp(−mean). Its ratio need only be finite and positive.
    unseen = (counts == 0) * 1.0
    ratios = (means + unseen) / (counts + unseen)
    return _log_peaks(counts) + total(counts * (np.log(ratios) - (ratios - 1.0)) - means * unseen)


def log_multinomial(counts: Sequence[Values], shares: Sequence[float]) -> float:
    """The log probability of each category's counts: Poisson counts, given their totals."""
    totals = sum(counts, 0.0)
    parts = [log_poisson(own, totals * share) for own, share in zip(counts, shares, strict=True)]
    return math.fsum(parts) - _log_peaks(totals)


def log_sequence(counts: Sequence[float], shares: Sequence[float]) -> float:
    """The log probability of single draws in one given order, from their tally."""
    return math.fsum([n * math.log(share) for n, share in zip(counts, shares, strict=True)])


def gamma_occam_factor(prior: Gamma, posterior: Gamma) -> float:
    """The log of prior over posterior density at the posterior mean."""
    before = _log_gamma_density(prior.shape, prior.rate / posterior.rate * posterior.shape)
    return before + _stirling_remainder(posterior.shape)


def dirichlet_occam_factor(prior: Sequence[float], posterior: Sequence[float]) -> float:
    """The log of prior over posterior density at the posterior mean."""
    before, after = math.fsum(prior), math.fsum(posterior)
    parts = [
        _log_gamma_density(old, before / after * new) + _stirling_remainder(new)
        for old, new in zip(prior, posterior, strict=True)
    ]
    return math.fsum(parts) + (_stirling_remainder(before) - _stirling_remainder(after))
