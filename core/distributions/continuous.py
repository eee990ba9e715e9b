"""Families with a density."""

import math

import numpy as np

from core.algebra import Expr, apply, constant
from core.algebra.expression import ONE, ZERO
from core.algebra.functions import (
    LOG_ROOT_2PI,
    exp,
    lgamma,
    log,
    log1mexp,
    log1p,
    log_beta,
    log_normal_cdf,
    log_student,
    weigh,
    where,
)
from core.distributions.family import FRACTION, NON_NEGATIVE, POSITIVE, REAL, Argument, Family

_LOG_2 = math.log(2)
_NONE = constant(math.nan)

MU = Argument("mu", REAL, "location")
SIGMA = Argument("sigma", POSITIVE, "scale")
NU = Argument("nu", POSITIVE, "degrees_of_freedom")
SHAPE = Argument("shape", POSITIVE, "shape")
RATE = Argument("rate", POSITIVE, "rate")
SCALE = Argument("scale", POSITIVE, "magnitude")


def _normal(y: Expr, mu: Expr, sigma: Expr) -> Expr:
    return -0.5 * ((y - mu) / sigma) ** 2 - log(sigma) - LOG_ROOT_2PI


def _student(y: Expr, nu: Expr, mu: Expr, sigma: Expr) -> Expr:
    return log_student(nu, (y - mu) / sigma) - log(sigma)


def _student_cdf(z: Expr, nu: Expr) -> Expr:
    return apply("log_student_below", nu, z)


def _laplace_cdf(z: Expr) -> Expr:
    return where(apply("<", z, 0), z - _LOG_2, log1mexp(-z - _LOG_2))


def _cauchy(y: Expr, mu: Expr, sigma: Expr) -> Expr:
    return -log1p(((y - mu) / sigma) ** 2) - log(sigma) - math.log(math.pi)


def _weibull(y: Expr, shape: Expr, scale: Expr) -> Expr:
    log_hazard = shape * (log(y) - log(scale))  # cumulative
    return log(shape) - log(y) + log_hazard - exp(log_hazard)


def _if_above_one(value: Expr, mean: Expr) -> Expr:
    return where(apply(">", value, 1), mean, _NONE)


def _uniform_cdf(fraction: Expr) -> Expr:
    inside = where(apply(">", fraction, 0), log(fraction), -math.inf)
    return where(apply("<", fraction, 1), inside, 0)


CONTINUOUS = (
    Family(
        "normal",
        (MU, SIGMA),
        REAL,
        _normal,
        below=lambda y, mu, sigma: log_normal_cdf((y - mu) / sigma),
        above=lambda y, mu, sigma: log_normal_cdf((mu - y) / sigma),
        mean=lambda mu, sigma: mu,
        draw=lambda rng, mu, sigma: rng.normal(mu, sigma),
    ),
    Family(
        "student_t",
        (NU, MU, SIGMA),
        REAL,
        _student,
        below=lambda y, nu, mu, sigma: _student_cdf((y - mu) / sigma, nu),
        above=lambda y, nu, mu, sigma: _student_cdf((mu - y) / sigma, nu),
        mean=lambda nu, mu, sigma: _if_above_one(nu, mu),
        draw=lambda rng, nu, mu, sigma: mu + sigma * rng.standard_t(nu),
    ),
    Family(
        "cauchy",
        (MU, SIGMA),
        REAL,
        _cauchy,
        below=lambda y, mu, sigma: _student_cdf((y - mu) / sigma, ONE),
        above=lambda y, mu, sigma: _student_cdf((mu - y) / sigma, ONE),
        draw=lambda rng, mu, sigma: mu + sigma * rng.standard_cauchy(mu.shape),
    ),
    Family(
        "laplace",
        (MU, Argument("b", POSITIVE, "scale")),
        REAL,
        lambda y, mu, b: -apply("abs", y - mu) / b - log(b) - _LOG_2,
        below=lambda y, mu, b: _laplace_cdf((y - mu) / b),
        above=lambda y, mu, b: _laplace_cdf((mu - y) / b),
        mean=lambda mu, b: mu,
        draw=lambda rng, mu, b: rng.laplace(mu, b),
    ),
    Family(
        "half_normal",
        (Argument("sigma", POSITIVE, "magnitude"),),
        NON_NEGATIVE,
        lambda y, sigma: _normal(y, ZERO, sigma) + _LOG_2,
        below=lambda y, sigma: apply("log_gamma_below", 0.5, (y / sigma) ** 2 / 2),
        above=lambda y, sigma: log_normal_cdf(-y / sigma) + _LOG_2,
        mean=lambda sigma: sigma * math.sqrt(2 / math.pi),
        draw=lambda rng, sigma: np.abs(rng.normal(0, sigma)),
    ),
    Family(
        "half_cauchy",
        (Argument("sigma", POSITIVE, "magnitude"),),
        NON_NEGATIVE,
        lambda y, sigma: _cauchy(y, ZERO, sigma) + _LOG_2,
        below=lambda y, sigma: log(apply("atan", y / sigma)) + math.log(2 / math.pi),
        above=lambda y, sigma: log(apply("atan", sigma / y)) + math.log(2 / math.pi),
        draw=lambda rng, sigma: sigma * np.abs(rng.standard_cauchy(sigma.shape)),
    ),
    Family(
        "half_student_t",
        (NU, Argument("sigma", POSITIVE, "magnitude")),
        NON_NEGATIVE,
        lambda y, nu, sigma: _student(y, nu, ZERO, sigma) + _LOG_2,
        below=lambda y, nu, sigma: apply(
            "log_beta_below", 0.5, nu / 2, y**2 / (y**2 + nu * sigma**2)
        ),
        above=lambda y, nu, sigma: _student_cdf(-y / sigma, nu) + _LOG_2,
        mean=lambda nu, sigma: _if_above_one(
            nu, 2 * sigma * nu / (nu - 1) * exp(_student(ZERO, nu, ZERO, ONE))
        ),
        draw=lambda rng, nu, sigma: sigma * np.abs(rng.standard_t(nu)),
    ),
    Family(
        "lognormal",
        (Argument("mu", REAL, "log_location"), Argument("sigma", POSITIVE, "log_scale")),
        POSITIVE,
        lambda y, mu, sigma: _normal(log(y), mu, sigma) - log(y),
        below=lambda y, mu, sigma: log_normal_cdf((log(y) - mu) / sigma),
        above=lambda y, mu, sigma: log_normal_cdf((mu - log(y)) / sigma),
        mean=lambda mu, sigma: exp(mu + sigma**2 / 2),
        draw=lambda rng, mu, sigma: rng.lognormal(mu, sigma),
    ),
    Family(
        "exponential",
        (RATE,),
        NON_NEGATIVE,
        lambda y, rate: log(rate) - rate * y,
        above=lambda y, rate: -rate * y,
        mean=lambda rate: 1 / rate,
        draw=lambda rng, rate: rng.standard_exponential(rate.shape) / rate,
    ),
    Family(
        "gamma",
        (SHAPE, RATE),
        POSITIVE,
        lambda y, shape, rate: shape * log(rate) + (shape - 1) * log(y) - rate * y - lgamma(shape),
        below=lambda y, shape, rate: apply("log_gamma_below", shape, rate * y),
        above=lambda y, shape, rate: apply("log_gamma_above", shape, rate * y),
        mean=lambda shape, rate: shape / rate,
        draw=lambda rng, shape, rate: rng.standard_gamma(shape) / rate,
    ),
    Family(
        "inverse_gamma",
        (SHAPE, SCALE),
        POSITIVE,
        lambda y, shape, scale: (
            shape * log(scale) - (shape + 1) * log(y) - scale / y - lgamma(shape)
        ),
        below=lambda y, shape, scale: apply("log_gamma_above", shape, scale / y),
        above=lambda y, shape, scale: apply("log_gamma_below", shape, scale / y),
        mean=lambda shape, scale: _if_above_one(shape, scale / (shape - 1)),
        draw=lambda rng, shape, scale: scale / rng.standard_gamma(shape),
    ),
    Family(
        "weibull",
        (SHAPE, SCALE),
        POSITIVE,
        _weibull,
        above=lambda y, shape, scale: -exp(shape * (log(y) - log(scale))),
        mean=lambda shape, scale: scale * exp(lgamma(1 + 1 / shape)),
        draw=lambda rng, shape, scale: scale * rng.weibull(shape),
    ),
    Family(
        "beta",
        (Argument("a", POSITIVE, "shape"), Argument("b", POSITIVE, "shape")),
        FRACTION,
        lambda y, a, b: weigh(a - 1, log(y)) + weigh(b - 1, log1p(-y)) - log_beta(a, b),
        below=lambda y, a, b: apply("log_beta_below", a, b, y),
        above=lambda y, a, b: apply("log_beta_below", b, a, 1 - y),
        mean=lambda a, b: a / (a + b),
        draw=lambda rng, a, b: rng.beta(a, b),
    ),
    Family(
        "uniform",
        (Argument("lower", REAL, "lower"), Argument("upper", REAL, "upper")),
        REAL,
        lambda y, lower, upper: -log(upper - lower),
        below=lambda y, lower, upper: _uniform_cdf((y - lower) / (upper - lower)),
        above=lambda y, lower, upper: _uniform_cdf((upper - y) / (upper - lower)),
        mean=lambda lower, upper: (lower + upper) / 2,
        draw=lambda rng, lower, upper: lower + (upper - lower) * rng.random(lower.shape),
        within=lambda y, lower, upper: apply("<=", lower, y) * apply("<=", y, upper),
    ),
    Family("flat", (), REAL, lambda y: ZERO),
    Family("half_flat", (), NON_NEGATIVE, lambda y: ZERO),
)
