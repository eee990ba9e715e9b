"""Keeps the arguments of a distribution inside their domains."""

import math
from collections.abc import Iterable

import numpy as np

from core.algebra import Expr, apply, multiply
from core.arrays import Array
from core.distributions.family import Domain
from core.errors import Path
from core.kernel.linear import Inputs
from core.kernel.predictor import Predictor
from core.model.draft import Draft

_ALL, _POSITIVE = (-math.inf, math.inf), (0.0, math.inf)
_RANGES = {
    "exp": _POSITIVE,
    "abs": _POSITIVE,
    "logistic": (0.0, 1.0),
    "normal_cdf": (0.0, 1.0),
    "tanh": (-1.0, 1.0),
}


def positions_of(exprs: Iterable[Expr], inputs: Inputs) -> Array:
    """The parameters that some expressions read."""
    read: set[int] = set()
    for source in (inputs[name] for expr in exprs for name in expr.symbols):
        if isinstance(source, int):
            read.add(source)
        elif isinstance(source, Predictor):
            read.update(source.reads.tolist())
    return np.array(sorted(read), int)


def is_parameter(expr: Expr, inputs: Inputs) -> bool:
    """Whether `expr` is a parameter by itself: `mu`, or `mu[g]`."""
    source = inputs.get(expr.name)
    if isinstance(source, Predictor):
        plain = source.dense is None and source.offset is None
        return plain and len(source.lookups) == 1 and source.lookups[0].factor is None
    return isinstance(source, int)


def constrain_argument(
    argument: Expr, domain: Domain, inputs: Inputs, draft: Draft, field: Path
) -> list[Expr]:
    """Narrows the range of a parameter that fills an argument. For any other expression that may
    leave the domain, gives the conditions under which it does not."""
    if (domain.lower, domain.upper) == _ALL:
        return []
    filling = (
        _sign_giver(argument, inputs) if (domain.lower, domain.upper) == _POSITIVE else argument
    )
    if is_parameter(filling, inputs):
        draft.restrict(positions_of([filling], inputs), domain.lower, domain.upper, field)
        return []
    lower, upper = value_range(argument, inputs, draft)
    below = "<=" if domain.closed else "<"
    conditions = [apply(below, domain.lower, argument)] if lower < domain.lower else []
    return conditions + ([apply(below, argument, domain.upper)] if upper > domain.upper else [])


def _sign_giver(expr: Expr, inputs: Inputs) -> Expr:
    """The part that alone decides whether `expr` is positive: `rate` in rate × exposure, and `v`
    in √v."""
    if expr.op == "power" and expr.args[1].number in (0.5, -0.5, -1):
        return _sign_giver(expr.args[0], inputs)
    unknown = [factor for factor in expr.factors if not inputs.is_data(factor)]
    if expr.op == "multiply" and len(unknown) == 1:
        known = inputs.data(multiply(*filter(inputs.is_data, expr.factors)))
        if (known >= 0).all() and known.any():
            return _sign_giver(unknown[0], inputs)
    return expr


def value_range(expr: Expr, inputs: Inputs, draft: Draft) -> tuple[float, float]:
    """Limits that the value is known to keep, by interval arithmetic."""
    if inputs.is_data(expr):
        values = inputs.data(expr)
        return float(values.min()), float(values.max())
    if is_parameter(expr, inputs):
        positions = positions_of([expr], inputs).tolist()
        return min(draft.lower[i] for i in positions), max(draft.upper[i] for i in positions)
    if isinstance(source := inputs.get(expr.name), Predictor):
        positive = all(draft.lower[i] >= 0 for i in source.parameters.tolist())
        return _POSITIVE if positive and all(each.min() >= 0 for each in source.arrays) else _ALL
    if expr.op in _RANGES:
        return _RANGES[expr.op]
    ranges = [value_range(arg, inputs, draft) for arg in expr.args]
    if expr.op == "add":
        return sum(low for low, _ in ranges), sum(high for _, high in ranges)
    if expr.op == "multiply":
        low = high = 1.0
        for ends in ranges:
            products = [a * b if a and b else 0.0 for a in (low, high) for b in ends]
            low, high = min(products), max(products)
        return low, high
    if expr.op == "expm1":
        return math.expm1(min(ranges[0][0], 0)), 0.0 if ranges[0][1] <= 0 else math.inf
    if expr.op == "power":
        least, exponent = ranges[0][0], expr.args[1].number
        if least >= 1 and exponent < 0:
            return 0.0, 1.0
        if least >= 0 or (math.isfinite(exponent) and exponent % 2 != 1):
            return _POSITIVE
    return _ALL
