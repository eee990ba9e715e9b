"""The arrays that pass between modules."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

LARGEST_EXACT = 2.0**53  # from here on, floats merge neighbouring whole numbers, such as long ids


def as_index(positions: Array) -> slice | Array:
    """The positions, as a slice if they are one run: that is quicker, and spares a copy."""
    count = len(positions)
    if not count or (count > 1 and np.count_nonzero(positions[1:] - positions[:-1] != 1)):
        return positions
    return slice(first := int(positions[0]), first + count)


def side_by_side(draws: Mapping[str, Array], names: Sequence[str], chosen: Array) -> Array:
    """Some draws × `names`, from each name's chains × draws."""
    theta = np.empty((len(chosen), len(names)))
    for position, name in enumerate(names):
        theta[:, position] = draws[name].flat[chosen]
    return theta


def all_equal(values: Array, number: float) -> bool:
    """Without a pass over one number that is broadcast."""
    return bool((values[: 1 if values.strides == (0,) else None] == number).all())


def sum_of_squares(values: Array) -> float:
    return float(np.vdot(values, values))  # which, unlike `dot`, overflows without a warning
