"""Array functions that NumPy and SciPy lack, or compute slowly or inexactly where we need them.

Like ufuncs, they also take arrays without an axis, on which arithmetic is several times as fast.
"""

import math
from functools import cache

import numpy as np
from scipy import special as sc

from core.arrays import Array

LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)
_EXP_LIMIT = 700.0  # exp overflows a little above this
_STIRLING_FROM = 15
_STIRLING_SERIES = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360)
_SHIFTS = np.arange(float(_STIRLING_FROM))[:, None]
_SHIFTED_AT_ONCE = 2048  # values


def logistic(x: Array, out: Array | None = None) -> Array:
    """Three times as fast as `scipy.special.expit`, which is not vectorised."""
    out = np.asarray(np.negative(x, out=out))
    np.exp(out, out=out)
    out += 1
    return np.reciprocal(out, out=out)


def softplus(x: Array, out: Array | None = None) -> Array:
    """log(1 + eˣ)."""
    out = np.asarray(np.exp(x, out=out))
    np.log1p(out, out=out)
    if not x.max(initial=0) < _EXP_LIMIT:
        np.copyto(out, x, where=x >= _EXP_LIMIT)
    return out


def logaddexp(a: Array, b: Array, out: Array | None = None) -> Array:
    """log(eᵃ + eᵇ), several times as fast as NumPy's."""
    larger = np.maximum(a, b)
    out = np.asarray(np.minimum(a, b, out=out))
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
    return np.where(weight == 0, 0.0, product) if math.isnan(product.sum()) else product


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
    if order == 1 and x.size > 64 and x.min() > 0:  # SciPy's zeta is several times as slow
        far = x + _STIRLING_FROM
        return _inverse_squares(x) + _stirling_series(2, far) + (1 + 0.5 / far) / far
    return (-1) ** (order + 1) * math.factorial(order) * sc.zeta(order + 1, x)


def _inverse_squares(x: Array) -> Array:
    """Σ 1 / (x + k)², over the shifts that bring x within reach of Stirling's series."""
    flat, total = x.ravel(), np.empty(x.size)
    for first in range(0, x.size, _SHIFTED_AT_ONCE):
        some = slice(first, first + _SHIFTED_AT_ONCE)
        terms = flat[some] + _SHIFTS
        np.reciprocal(np.square(terms, out=terms), out=terms).sum(axis=0, out=total[some])
    return total.reshape(x.shape)


def stirling_error(order: int, x: Array) -> Array:
    """log Γ(x) − (x − ½) log x + x − ½ log 2π, or a derivative of it.

    Densities written with it stay exact at large shapes, where log-gamma terms cancel.
    """
    large = x >= _STIRLING_FROM
    if (count := np.count_nonzero(large)) == large.size:
        return _stirling_series(order, x)
    if 2 * count > large.size:
        values, small = _stirling_series(order, x), ~large
        values[small] = _stirling_error_by_definition(order, x[small])
        return values
    values = _stirling_error_by_definition(order, x)
    if count:
        values[large] = _stirling_series(order, x[large])
    return values


def _stirling_series(order: int, x: Array) -> Array:
    inverse = 1 / x
    square, (last, *middle, first) = inverse * inverse, _stirling_coefficients(order)
    series = last * square
    for coefficient in middle:
        series += coefficient
        series *= square
    series += first
    for _ in range(order + 1):
        series *= inverse
    return series


@cache
def _stirling_coefficients(order: int) -> list[float]:
    """From the highest power down."""
    terms = enumerate(_STIRLING_SERIES)
    return [(-1) ** order * term * math.perm(2 * k + order, order) for k, term in terms][::-1]


def _stirling_error_by_definition(order: int, x: Array) -> Array:
    if order == 0:
        return sc.gammaln(x) - (x - 0.5) * np.log(x) + x - LOG_ROOT_2PI
    if order == 1:
        return sc.psi(x) - np.log(x) + 0.5 / x
    leading = math.factorial(order - 2) * (1 + 0.5 * (order - 1) / x) / x ** (order - 1)
    return polygamma(order - 1, x) - (-1) ** order * leading
