"""Links between a linear predictor and the argument that it fills."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from core.algebra import Expr, apply
from core.algebra.functions import exp, logistic
from core.distributions.family import FRACTION, POSITIVE, REAL, Domain


class Link(NamedTuple):
    forward: Callable[[float], float]
    inverse: Callable[[Expr], Expr]
    domain: Domain = REAL  # of the argument


LINKS = {
    "identity": Link(float, lambda eta: eta),
    "log": Link(np.log, exp, POSITIVE),
    "logit": Link(special.logit, logistic, FRACTION),
    "probit": Link(special.ndtri, lambda eta: apply("normal_cdf", eta), FRACTION),
    "cloglog": Link(
        lambda p: np.log(-np.log1p(-p)), lambda eta: -apply("expm1", -exp(eta)), FRACTION
    ),
    "inverse": Link(np.reciprocal, lambda eta: 1 / eta),
}
