"""Pareto-smoothed importance sampling (Vehtari, Simpson, Gelman, Yao and Gabry 2024).

Each function takes many rows at once. The tail's length is that for independent draws, rounded up.
"""

from math import ceil, isqrt, log10, sqrt

import numpy as np

from core.arrays import Array

_SHORTEST_TAIL = 5
_CANCELLED = 1e-3  # a difference this small beside its terms is summed anew
_FACTORS = 8
_FLAT = 1e-10  # log ratios this close differ by rounding alone


def largest_trusted_k(draws: int) -> float:
    return min(1 - 1 / log10(draws), 0.7)


def smoothed_harmonic_mean(log_ratios: Array, totals: Array) -> tuple[Array, Array]:
    """The log mean of 1/ratio under the smoothed ratios, and Pareto k, for each row.

    `log_ratios` is rows × draws with a maximum of 0 in each row, and is reordered. `totals` are the
    sums of the ratios. k is NaN where the tail is flat, and infinite where it cannot be fitted.
    """
    draws = log_ratios.shape[1]
    length = ceil(min(draws / 5, 3 * sqrt(draws)))
    unsmoothed = np.log(draws / totals)
    if length < _SHORTEST_TAIL:
        return unsmoothed, np.where(log_ratios.min(axis=1) > -_FLAT, np.nan, np.inf)
    log_ratios.partition(draws - length - 1)
    cutoff, tail = log_ratios[:, [-length - 1]], np.sort(log_ratios[:, -length:])
    ratios = np.exp(tail)
    k, scale = _fit(ratios * -np.expm1(cutoff - tail))

    exponential = -np.log1p(-(np.arange(length) + 0.5) / length)
    smoothed = np.exp(cutoff) + (scale / k)[:, None] * np.expm1(k[:, None] * exponential)
    np.minimum(smoothed, 1, out=smoothed)
    # Outside the tail, weight / ratio is exactly 1.
    gains = np.log(smoothed) - tail
    top = gains.max(axis=1).clip(min=0)
    weighted = (draws - length) * np.exp(-top) + np.exp(gains - top[:, None]).sum(axis=1)
    rest = totals - ratios.sum(axis=1)
    if (lost := np.flatnonzero(rest < _CANCELLED * totals)).size:
        rest[lost] = np.exp(log_ratios[lost, :-length]).sum(axis=1)
    value = top + np.log(weighted / (rest + smoothed.sum(axis=1)))

    flat, fitted = tail[:, 0] > -_FLAT, np.isfinite(value)
    k = np.where(flat, np.nan, np.where(fitted, k, np.inf))
    return np.where(fitted & ~flat, value, unsmoothed), k


def _fit(excesses: Array) -> tuple[Array, Array]:
    """Shape and scale of a generalised Pareto, from sorted rows, by Zhang and Stephens (2009)."""
    count = excesses.shape[1]
    points = 30 + isqrt(count)
    quartile = excesses[:, [int(count / 4 + 0.5) - 1]]
    steps = np.sqrt(points / (np.arange(points) + 0.5)) - 1
    rates = steps / (3 * quartile) - 1 / excesses[:, -1:]  # shape / scale
    shapes = _sum_log1p(rates, excesses) / count
    profile = count * (np.log(rates / shapes) - shapes)
    belief = np.exp(profile - profile.max(axis=1, keepdims=True))
    rate = np.vecdot(rates, belief) / belief.sum(axis=1)
    shape = np.log1p(rate[:, None] * excesses).mean(axis=1)
    return (count * shape + 10 * 0.5) / (count + 10), shape / rate  # ten prior draws at k = 0.5


def _sum_log1p(rates: Array, excesses: Array) -> Array:
    """Σ log(1 + rate × excess) for each of a row's rates, with one logarithm for several terms."""
    (rows, count), points = excesses.shape, rates.shape[1]
    left, right = np.ones((rows, count + -count % _FACTORS, 2)), np.ones((rows, 2, points))
    left[:, :count, 0], left[:, count:, 0], right[:, 0] = excesses, 0, rates
    factors = left @ right  # BLAS is far quicker than broadcasting along such short axes
    products = np.multiply.reduce(factors.reshape(rows, _FACTORS, -1, points), axis=1)
    totals = np.ones(products.shape[1]) @ np.log(products)
    if (overflown := np.flatnonzero(np.isinf(totals).any(axis=1))).size:
        totals[overflown] = np.log(factors[overflown]).sum(axis=1)
    return totals
