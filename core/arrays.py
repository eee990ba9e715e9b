"""The arrays that pass between modules."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

LARGEST_EXACT = 2.0**53  # from here on, floats merge neighbouring whole numbers, such as long ids


def side_by_side(draws: Mapping[str, Array], names: Sequence[str], chosen: Array) -> Array:
    """Some draws × `names`, from each name's chains × draws."""
    theta = np.empty((len(chosen), len(names)))
    for position, name in enumerate(names):
        theta[:, position] = draws[name].flat[chosen]
    return theta
