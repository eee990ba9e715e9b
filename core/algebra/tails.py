"""Logs of tail probabilities, accurate near 0, near 1 and beyond the range of floats.

SciPy gives the body of each distribution, and a continued fraction (DLMF 8.9, 8.17) the far tail.
"""

from collections.abc import Callable

import numpy as np
from scipy import special as sc

from core.algebra.special import LOG_ROOT_2PI, log1mexp, stirling_error
from core.arrays import Array

_UNDERFLOW = 1e-280
_FAR = 1e-5  # SciPy's gammainc is wrong beyond this tail once the shape is large
_LARGE_SHAPE = 1e4
_DEPTH = 60  # of a continued fraction; enough from four sds out

Formula = Callable[..., Array]


def _patched(values: Array, where: Array, formula: Formula, *arguments: Array) -> Array:
    if where.any():
        values = np.asarray(values)
        values[where] = formula(*(np.broadcast_to(each, where.shape)[where] for each in arguments))
    return values


def _log_small(probability: Array, far_form: Formula, shape: Array, *others: Array) -> Array:
    far = probability < np.where(shape > _LARGE_SHAPE, _FAR, _UNDERFLOW)
    return _patched(np.log(probability), far, far_form, shape, *others)


def _log_tail(wanted: Formula, opposite: Formula, *arguments: Array) -> Array:
    """Near 1, a probability has lost the digits that its complement keeps."""
    values = wanted(*arguments)
    return _patched(values, values > -1e-3, lambda *some: log1mexp(opposite(*some)), *arguments)


def _deviance(count: Array, expected: Array) -> Array:
    """count × log(count / expected) − count + expected, without its cancellation."""
    excess = (expected - count) / count
    return count * (excess - np.where(excess > -0.5, np.log1p(excess), np.log(expected / count)))


def _log_peak(shape: Array) -> Array:
    """log(aᵃ e⁻ᵃ / Γ(a))."""
    return 0.5 * np.log(shape) - LOG_ROOT_2PI - stirling_error(0, shape)


def _far_gamma_below(a: Array, x: Array) -> Array:
    rest = np.zeros_like(x)
    for m in range(_DEPTH, 0, -1):
        rest = -(a + m - 1) * x / (a + 2 * m - 1 + m * x / (a + 2 * m + rest))
    return _log_peak(a) - _deviance(a, x) - np.log(a + rest)


def _far_gamma_above(a: Array, x: Array) -> Array:
    rest = np.zeros_like(x)
    for m in range(_DEPTH, 0, -1):
        rest = m * (a - m) / (x - a + 2 * m + 1 + rest)
    return np.where(x < np.inf, _log_peak(a) - _deviance(a, x) - np.log(x - a + 1 + rest), -np.inf)


def _far_beta_below(a: Array, b: Array, x: Array) -> Array:
    rest, total = np.zeros_like(x), a + b
    for m in range(_DEPTH, 0, -1):
        even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        odd = -(a + m - 1) * (total + m - 1) * x / ((a + 2 * m - 2) * (a + 2 * m - 1))
        rest = odd / (1 + even / (1 + rest))
    peak = _log_peak(a) + _log_peak(b) - _log_peak(total)
    drop = _deviance(a, total * x) + _deviance(b, total * (1 - x))
    return peak - drop - np.log(a) - np.log1p(rest)


def _gamma_below(shape: Array, x: Array) -> Array:
    return _log_small(sc.gammainc(shape, x), _far_gamma_below, shape, x)


def _gamma_above(shape: Array, x: Array) -> Array:
    return _log_small(sc.gammaincc(shape, x), _far_gamma_above, shape, x)


def _beta_below(a: Array, b: Array, x: Array) -> Array:
    return _log_small(sc.betainc(a, b, x), _far_beta_below, a, b, x)


def _student_below(nu: Array, z: Array) -> Array:
    def far(nu: Array, z: Array) -> Array:
        return _far_beta_below(nu / 2, np.full_like(nu, 0.5), nu / (nu + z**2)) - np.log(2)

    probability = sc.stdtr(nu, z)
    return _patched(np.log(probability), probability < _UNDERFLOW, far, nu, z)


def log_gamma_below(shape: Array, x: Array) -> Array:
    """log P(X ≤ x) for a gamma of rate 1."""
    return _log_tail(_gamma_below, _gamma_above, shape, x)


def log_gamma_above(shape: Array, x: Array) -> Array:
    return _log_tail(_gamma_above, _gamma_below, shape, x)


def log_beta_below(a: Array, b: Array, x: Array) -> Array:
    return _log_tail(_beta_below, lambda *same: np.log(sc.betaincc(*same)), a, b, x)


def log_student_below(nu: Array, z: Array) -> Array:
    return _log_tail(_student_below, lambda nu, z: _student_below(nu, -z), nu, z)
