"""log Γ(y + a) − log Γ(a) − y log a for counts y, which vanishes as a grows."""

import math
from functools import cache, partial

import numpy as np

from core.algebra.calculus import derivative
from core.algebra.expression import Expr, symbol
from core.algebra.functions import FUNCTIONS, Function, apply, log1p
from core.algebra.program import Routine
from core.arrays import Array

_ORDERS = 5
_LONGEST_SUM = 1024  # terms, whose rounding adds up
_TERMS_PER_ROW = 8  # cost about as much as Stirling's form
_BELOW = np.maximum(np.arange(-1.0, _LONGEST_SUM), 0)  # each count's last k


def log_rising(y: Expr, a: Expr) -> Expr:
    return apply("log_rising0", y, a)


def _compute(order: int, y: Array, a: Array) -> Array:
    """The derivative by a. Where all rows share a, small counts read one running sum."""
    if y.ndim == 1 and len(y) and a.shape[-1:] in ((), (1,)):
        most, counts = y[y.argmax()], y.astype(np.uint16)
        short = most <= min(_LONGEST_SUM, _TERMS_PER_ROW * len(y))
        if short and not np.count_nonzero(counts != y):
            return _terms(order, _BELOW[: int(most) + 1], a).cumsum(axis=-1).take(counts, axis=-1)
    return _by_stirling(order)([y, a])[0]


def _terms(order: int, k: Array, a: Array) -> Array:
    """log(1 + k / a) or a derivative of it, whose sum over the k below y is the function."""
    logs = np.log1p(k / a)
    if not order:
        return logs
    return np.expm1(-order * logs) * (-math.factorial(order - 1) / (-a) ** order)


@cache
def _by_stirling(order: int) -> Routine:
    """The log-gammas themselves would cancel to noise at large a."""
    y, a = symbol("y"), symbol("a")
    errors = apply("stirling_error0", y + a) - apply("stirling_error0", a)
    expr = (y + a - 0.5) * log1p(y / a) - y + errors
    for _ in range(order):
        expr = derivative(expr, a.name)
    return Routine((expr,), (y.name, a.name))


def _member(order: int) -> Function:
    following = partial(apply, f"log_rising{order + 1}")
    return Function(partial(_compute, order), lambda f, y, a: (0.0, following(y, a)), False)


FUNCTIONS.update({f"log_rising{order}": _member(order) for order in range(_ORDERS)})
