"""Array functions that NumPy and SciPy lack, or compute slowly or inexactly where we need them."""

import math

import numpy as np
from scipy import special as sc

from core.arrays import Array

LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)
_EXP_LIMIT = 700.0  # exp overflows a little above this
_STIRLING_FROM = 15
_STIRLING_SERIES = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360)


def logistic(x: Array, out: Array | None = None) -> Array:
    """Three times as fast as `scipy.special.expit`, which is not vectorised."""
    out = np.negative(x, out=out)
    np.exp(out, out=out)
    out += 1
    return np.reciprocal(out, out=out)


def softplus(x: Array, out: Array | None = None) -> Array:
    """log(1 + eˣ)."""
    out = np.exp(x, out=out)
    np.log1p(out, out=out)
    if not x.max(initial=0) < _EXP_LIMIT:
        np.copyto(out, x, where=x >= _EXP_LIMIT)
    return out


def logaddexp(a: Array, b: Array, out: Array | None = None) -> Array:
    """log(eᵃ + eᵇ), several times as fast as NumPy's."""
    larger = np.maximum(a, b)
    out = np.minimum(a, b, out=out)
    out -= larger
    np.exp(out, out=out)
    np.log1p(out, out=out)
    out += larger
    return np.fmax(out, larger, out=out)  # replaces the NaN of ∞ − ∞


def log1mexp(x: Array) -> Array:
    """log(1 − eˣ), by the form that is accurate on each side of −log 2."""
    return np.where(x > -math.log(2), np.log(-np.expm1(x)), np.log1p(-np.exp(x)))


def weigh(weight: Array, x: Array) -> Array:
    """A product in which a zero weight wins over infinity, as in 0 log 0."""
    product = np.multiply(weight, x)
    return np.where(weight == 0, 0.0, product) if np.isnan(product.sum()) else product


def lgamma(x: Array, out: Array | None = None) -> Array:
    """A long column of counts is looked up, several times as fast."""
    if out is None and x.ndim == 1 and len(x) > 1000 and 0 <= x.min() <= x.max() < len(x) / 8:
        whole = x.astype(int)
        if (whole == x).all():
            return sc.gammaln(np.arange(whole.max() + 1.0)).take(whole)
    return sc.gammaln(x, out=out)


def polygamma(order: int, x: Array) -> Array:
    if order == 0:
        return sc.psi(x)
    if order == 1 and x.size > 500 and x.min() > 0:  # SciPy's zeta is several times as slow
        total, far = np.zeros(x.shape), x + _STIRLING_FROM
        for shift in range(_STIRLING_FROM):
            total += np.reciprocal(np.square(x + shift))
        return total + _stirling_series(2, far) + (1 + 0.5 / far) / far
    return (-1) ** (order + 1) * math.factorial(order) * sc.zeta(order + 1, x)


def stirling_error(order: int, x: Array) -> Array:
    """log Γ(x) − (x − ½) log x + x − ½ log 2π, or a derivative of it.

    Densities written with it stay exact at large shapes, where log-gamma terms cancel.
    """
    x = np.asarray(x, float)
    if (small := x < _STIRLING_FROM).all():
        return _stirling_error_by_definition(order, x)
    series = _stirling_series(order, x)
    if small.any():
        series[small] = _stirling_error_by_definition(order, x[small])
    return series


def _stirling_series(order: int, x: Array) -> Array:
    inverse = 1 / x
    square, series = inverse * inverse, np.zeros_like(x)
    for k in reversed(range(len(_STIRLING_SERIES))):
        series *= square
        series += _STIRLING_SERIES[k] * math.perm(2 * k + order, order)
    series *= (-1) ** order * inverse ** (order + 1)
    return series


def _stirling_error_by_definition(order: int, x: Array) -> Array:
    if order == 0:
        return sc.gammaln(x) - (x - 0.5) * np.log(x) + x - LOG_ROOT_2PI
    if order == 1:
        return sc.psi(x) - np.log(x) + 0.5 / x
    leading = math.factorial(order - 2) * (1 + 0.5 * (order - 1) / x) / x ** (order - 1)
    return polygamma(order - 1, x) - (-1) ** order * leading
