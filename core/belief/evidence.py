"""Log evidence of conjugate models, accurate to about 1e-10 at any count.

By Bayes' theorem, evidence = likelihood × prior / posterior at any value of the parameter; the
posterior mean is used. Each density is written as a divergence, which is small there, and a
remainder of Stirling's formula, which grows like a logarithm. Differences of `gammaln` would
instead cancel terms of size n log n.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from core.arrays import Array
from core.belief.curves import Gamma


def _stirling_remainder(x: Array) -> Array:
    """log Γ(x) − x log x + x."""
    inverse = 1 / np.maximum(x, 30)
    square = inverse**2
    series = inverse * (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square / 1680)))
    direct = special.gammaln(x) - x * np.log(x) + x
    return np.where(x < 30, direct, series + np.log(math.tau * inverse) / 2)


def _log_gamma_density(shape: ArrayLike, at: ArrayLike) -> Array:
    """log(at^shape e^−at / Γ(shape)): the log density of the log of a gamma variable."""
    shape = np.asarray(shape, dtype=float)
    ratio = np.asarray(at) / shape
    return shape * (np.log(ratio) - (ratio - 1)) - _stirling_remainder(shape)


def log_poisson(counts: Array, means: Array) -> float:
    """The log probability of independent Poisson counts."""
    seen = counts > 0
    densities = _log_gamma_density(counts[seen], means[seen]) - np.log(counts[seen])
    return float(densities.sum() - means[~seen].sum())


def log_multinomial(counts: Array, shares: Array) -> float:
    """The log probability of rows of counts: Poisson counts, given each row's total."""
    totals = counts.sum(axis=1)
    return log_poisson(counts, np.outer(totals, shares)) - log_poisson(totals, totals)


def gamma_occam_factor(prior: Gamma, posterior: Gamma) -> float:
    """The log of prior over posterior density at the posterior mean."""
    before = _log_gamma_density(prior.shape, prior.rate / posterior.rate * posterior.shape)
    return float(before - _log_gamma_density(posterior.shape, posterior.shape))


def dirichlet_occam_factor(prior: Array, posterior: Array) -> float:
    """The log of prior over posterior density at the posterior mean."""

    def log_density(shapes: Array) -> float:
        total = shapes.sum()
        parts = _log_gamma_density(shapes, total / posterior.sum() * posterior)
        return float(parts.sum() - _log_gamma_density(total, total))

    return log_density(prior) - log_density(posterior)
