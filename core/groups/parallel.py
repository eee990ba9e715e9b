"""Work on batches, spread over the cores."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from core.kernel.tiles import spread

T = TypeVar("T")
R = TypeVar("R")


def in_parallel(work: Callable[[T], R], batches: Sequence[T]) -> list[R]:
    """`work` on each batch, spread over the cores, with floating-point warnings silenced."""
    return spread(np.errstate(all="ignore")(lambda share: [*map(work, share)]), batches)
