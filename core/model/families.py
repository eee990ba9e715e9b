"""The families of a formula, each a distribution with its mean first."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from core.algebra import Expr
from core.algebra.idioms import steady_sum
from core.distributions.continuous import NU, SHAPE, SIGMA
from core.distributions.family import (
    FRACTION,
    POSITIVE,
    PROBABILITY,
    REAL,
    Argument,
    Domain,
)

_LINKS = {  # by the range of the mean, the default first
    REAL: ("identity", "log", "inverse", "logit", "probit", "cloglog"),
    POSITIVE: ("log", "identity", "inverse"),
    FRACTION: ("logit", "probit", "cloglog", "log", "identity"),
}
_PHI = Argument("phi", POSITIVE, "shape")
_ZERO = Argument("zero", PROBABILITY, "probability")


@dataclass(frozen=True)
class FormulaFamily:
    """How a distribution's arguments follow from its mean and its further parameters."""

    mean: Domain
    further: tuple[Argument, ...] = ()
    arguments: Callable[..., tuple[Expr, ...]] = lambda *given: given
    only_links: tuple[str, ...] = ()
    shape: Callable[[float, float], float] | None = None  # a start, from the response's mean and sd

    @property
    def links(self) -> tuple[str, ...]:
        return self.only_links or _LINKS[self.mean]


FORMULA_FAMILIES = {
    "normal": FormulaFamily(REAL, (SIGMA,)),
    "student_t": FormulaFamily(REAL, (SIGMA, NU), lambda mu, sigma, nu: (nu, mu, sigma)),
    "lognormal": FormulaFamily(REAL, (replace(SIGMA, role="log_scale"),), only_links=("identity",)),
    "gamma": FormulaFamily(
        POSITIVE,
        (SHAPE,),
        lambda mean, shape: (shape, shape / mean),
        shape=lambda mean, sd: mean / sd * mean / sd,
    ),
    "exponential": FormulaFamily(POSITIVE, (), lambda mean: (1 / mean,)),
    "weibull": FormulaFamily(
        POSITIVE,
        (SHAPE,),
        lambda scale, shape: (shape, scale),
        shape=lambda mean, sd: 1.05 * mean / sd,
    ),
    "beta": FormulaFamily(
        FRACTION, (_PHI,), lambda mean, phi: (mean * phi, steady_sum(1 - mean) * phi)
    ),
    "bernoulli": FormulaFamily(FRACTION),
    "binomial": FormulaFamily(FRACTION),
    "poisson": FormulaFamily(POSITIVE),
    "negative_binomial": FormulaFamily(
        POSITIVE, (_PHI,), shape=lambda mean, sd: mean / max(sd * sd / mean - 1, 0.1)
    ),
    "zero_inflated_poisson": FormulaFamily(POSITIVE, (_ZERO,)),
    "zero_inflated_negative_binomial": FormulaFamily(POSITIVE, (_PHI, _ZERO)),
    "ordinal": FormulaFamily(FRACTION, only_links=("logit", "probit", "cloglog")),
    "categorical": FormulaFamily(FRACTION, only_links=("logit",)),
}
