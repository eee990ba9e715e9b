"""For each family of priors, the member that passes exactly through one or two quantiles."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from core.algebra.tails import log_gamma_above, log_gamma_below
from core.arrays import Array
from core.belief.curves import Beta, Gamma, StudentT
from core.belief.search import root_near_zero

Arguments = tuple[float, ...]


@dataclass(frozen=True)
class Family:
    """`through` takes `size` rising probabilities and their values, and gives the arguments."""

    size: int
    support: tuple[float, float]
    through: Callable[[Array, Array], Arguments]
    cdf: Callable[[Arguments, Array], Array]
    quantile: Callable[[Arguments, float], float]


Transform = Callable[[Array], Array]
_REAL, _POSITIVE = (-math.inf, math.inf), (0, math.inf)


def _location_scale(
    cdf: Transform,
    quantile: Transform,
    write: Callable[[float, float], Arguments] = lambda location, scale: (location, scale),
    read: Callable[..., Arguments] = lambda *arguments: arguments[-2:],
    of_log: bool = False,
) -> Family:
    """`write` and `read` go between a location and scale, and the family's own arguments."""
    forward, back = (np.log, np.exp) if of_log else (np.asarray, np.asarray)

    def through(p: Array, x: Array) -> Arguments:
        scores, x = quantile(p), forward(x)
        scale = (x[1] - x[0]) / (scores[1] - scores[0])
        return write(x.mean() - scale * scores.mean(), scale)

    def own_cdf(arguments: Arguments, x: Array) -> Array:
        location, scale = read(*arguments)
        return cdf((forward(x) - location) / scale)

    def own_quantile(arguments: Arguments, p: float) -> float:
        location, scale = read(*arguments)
        return float(back(location + scale * quantile(np.array(p))))

    return Family(2, _POSITIVE if of_log else _REAL, through, own_cdf, own_quantile)


def _student_t(nu: float, *leading: float) -> Family:
    return _location_scale(
        lambda z: special.stdtr(nu, z),
        lambda p: special.stdtrit(nu, p),
        lambda location, scale: (*leading, location, scale),
    )


def _half_student_t(nu: float, *leading: float) -> Family:
    return Family(
        1,
        _POSITIVE,
        lambda p, x: (*leading, x[0] / special.stdtrit(nu, (1 + p[0]) / 2)),
        lambda arguments, x: 2 * special.stdtr(nu, x / arguments[-1]) - 1,
        lambda arguments, p: StudentT(nu, 0, arguments[-1]).quantile((1 - p) / 2, upper=True),
    )


def _positive_root(rising: Callable[[float], float], start: float) -> float:
    """NaN unless it is within a factor of about 1e16 of the start."""
    step = root_near_zero(lambda step: rising(start * math.exp(step)), 36, 1e-14)
    return start * math.exp(step) if math.isfinite(step) else math.nan


def _gamma_through(p: Array, x: Array) -> Arguments:
    def rate(shape: float) -> float:
        return Gamma(shape, 1).quantile(p[0]) / x[0]

    shape = _positive_root(lambda shape: _gamma_tail(shape, rate(shape), x[1:])[0] - p[1], 1)
    return shape, rate(shape) if math.isfinite(shape) else math.nan


def _gamma_tail(shape: float, rate: float, x: Array, upper: bool = False) -> Array:
    tail = log_gamma_above if upper else log_gamma_below
    return np.exp(tail(np.full_like(x, shape), rate * x))


def _beta_through(p: Array, x: Array) -> Arguments:
    def b(a: float) -> float:
        start = (a + 1) * (1 - x[0]) / x[0]
        return _positive_root(lambda b: special.betainc(a, b, x[0]) - p[0], start)

    a = _positive_root(lambda a: special.betainc(a, b(a), x[1]) - p[1], 1)
    return a, b(a)


FAMILIES = {
    "normal": _student_t(math.inf),
    "cauchy": _student_t(1),
    "laplace": _location_scale(
        lambda z: np.where(z < 0, np.exp(z) / 2, 1 - np.exp(-z) / 2),
        lambda p: np.where(p < 0.5, np.log(2 * p), -np.log(2 - 2 * p)),
    ),
    "uniform": _location_scale(
        lambda z: np.clip(z, 0, 1),
        lambda p: p,
        lambda location, scale: (location, location + scale),
        lambda lower, upper: (lower, upper - lower),
    ),
    "lognormal": _location_scale(special.ndtr, special.ndtri, of_log=True),
    "weibull": _location_scale(
        lambda z: -np.expm1(-np.exp(z)),
        lambda p: np.log(-np.log1p(-p)),
        lambda location, scale: (1 / scale, np.exp(location)),
        lambda shape, scale: (np.log(scale), 1 / shape),
        of_log=True,
    ),
    "gamma": Family(
        2,
        _POSITIVE,
        _gamma_through,
        lambda arguments, x: _gamma_tail(arguments[0], arguments[1], x),
        lambda arguments, p: Gamma(*arguments).quantile(p),
    ),
    "inverse_gamma": Family(
        2,
        _POSITIVE,
        lambda p, x: _gamma_through(1 - p[::-1], 1 / x[::-1]),
        lambda arguments, x: _gamma_tail(arguments[0], arguments[1], 1 / x, upper=True),
        lambda arguments, p: float(np.reciprocal(Gamma(*arguments).quantile(p, upper=True))),
    ),
    "beta": Family(
        2,
        (0, 1),
        _beta_through,
        lambda arguments, x: special.betainc(*arguments, x),
        lambda arguments, p: Beta(*arguments).quantile(p),
    ),
    "exponential": Family(
        1,
        _POSITIVE,
        lambda p, x: (-math.log1p(-p[0]) / x[0],),
        lambda arguments, x: -np.expm1(-arguments[0] * x),
        lambda arguments, p: -math.log1p(-p) / arguments[0],
    ),
    "half_normal": _half_student_t(math.inf),
    "half_cauchy": _half_student_t(1),
}

# Two quantiles cannot also fix the weight of the tails, so the user chooses it.
FAMILIES_WITH_NU: dict[str, Callable[[float], Family]] = {
    "student_t": lambda nu: _student_t(nu, nu),
    "half_student_t": lambda nu: _half_student_t(nu, nu),
}
