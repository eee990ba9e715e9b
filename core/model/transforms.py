"""Maps from free coordinates onto a range, a simplex or ordered values, as expressions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy import special

from core.algebra import Expr, add, symbol
from core.algebra.functions import exp, log, logistic, softplus
from core.arrays import Array


def coordinates(count: int) -> list[Expr]:
    """The symbols in which a transform is written."""
    return [symbol(f"u{i}") for i in range(count)]


@dataclass(frozen=True, eq=False)
class Transform:
    """Maps `size` coordinates to the parameters at `positions`, which are outputs × copies.

    A simplex has one output more than it has coordinates; the last is then not free.
    """

    positions: Array
    size: int
    values: Sequence[Expr]
    log_jacobian: Expr
    inverse: Callable[[Array], Array]  # walkers × outputs × copies → walkers × size × copies
    constants: dict[str, Array] = field(default_factory=dict)


(_U,), _LOW, _HIGH = coordinates(1), symbol("low"), symbol("high")
# For a lower bound (1), an upper one (2) or both: the value, the log Jacobian and the inverse.
_BOXES: dict[int, tuple[Expr, Expr, Callable[..., Array]]] = {
    1: (_LOW + exp(_U), _U, lambda x, low, high: np.log(x - low)),
    2: (_HIGH - exp(_U), _U, lambda x, low, high: np.log(high - x)),
    3: (
        _LOW * logistic(-_U) + _HIGH * logistic(_U),
        log(_HIGH - _LOW) - softplus(_U) - softplus(-_U),
        lambda x, low, high: special.logit((x - low) / (high - low)),
    ),
}


def box_transforms(among: Array, lower: Array, upper: Array) -> list[Transform]:
    """For the parameters marked in `among` that have a lower bound, an upper bound, or both."""
    kinds, transforms = among * (np.isfinite(lower) + 2 * np.isfinite(upper)), []
    for kind in sorted(set(kinds.tolist()) - {0}):
        value, log_jacobian, inverse = _BOXES[kind]
        (some,) = (kinds == kind).nonzero()
        ends = {"low": lower[some], "high": upper[some]}
        undo = partial(inverse, **ends)
        transforms.append(Transform(some[None], 1, [value], log_jacobian, undo, ends))
    return transforms


def simplex_transform(positions: Array) -> Transform:
    free = coordinates(len(positions) - 1)
    log_total = log(add(1, *map(exp, free)))
    logs = [u - log_total for u in free] + [-log_total]
    values = [exp(each) for each in logs]
    return Transform(
        positions[:, None], len(free), values, add(*logs), lambda w: np.log(w[:, :-1] / w[:, -1:])
    )


def ordered_transform(positions: Array) -> Transform:
    first, *gaps = coordinates(len(positions))
    values = [add(first, *map(exp, gaps[:k])) for k in range(len(positions))]

    def inverse(cuts: Array) -> Array:
        return np.concatenate([cuts[:, :1], np.log(np.diff(cuts, axis=1))], axis=1)

    return Transform(positions[:, None], len(positions), values, add(*gaps), inverse)
