"""log Γ(y + a) − log Γ(a) − y log a for counts y, which vanishes as a grows."""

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
_Y, _A = symbol("y"), symbol("a")
_TERM = log1p(_Y / _A)  # the function is its sum over the counts below y
# The log-gammas themselves would cancel to noise at large a.
_STIRLING = (
    (_Y + _A - 0.5) * _TERM - _Y + apply("stirling_error0", _Y + _A) - apply("stirling_error0", _A)
)


def log_rising(y: Expr, a: Expr) -> Expr:
    return apply("log_rising0", y, a)


def _compute(order: int, y: Array, a: Array) -> Array:
    """The derivative by a. Where all rows share a, small counts read one running sum."""
    if y.ndim == 1 and len(y) and a.shape[-1:] in ((), (1,)):
        most, counts = y[y.argmax()], np.abs(y).astype(int)
        short = most <= min(_LONGEST_SUM, _TERMS_PER_ROW * len(y))
        if short and not np.count_nonzero(counts != y):
            below = np.arange(-1.0, most)
            below[0] = 0
            (terms,) = _derivative(_TERM, order)([below, a])
            return terms.cumsum(axis=-1).take(counts, axis=-1)
    return _derivative(_STIRLING, order)([y, a])[0]


@cache
def _derivative(expr: Expr, order: int) -> Routine:
    for _ in range(order):
        expr = derivative(expr, _A.name)
    return Routine((expr,), (_Y.name, _A.name))


def _member(order: int) -> Function:
    following = partial(apply, f"log_rising{order + 1}")
    return Function(partial(_compute, order), lambda f, y, a: (0.0, following(y, a)), False)


FUNCTIONS.update({f"log_rising{order}": _member(order) for order in range(_ORDERS)})
