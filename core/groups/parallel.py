"""Work on batches, spread over the cores."""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import iadd
from typing import Protocol, TypeVar

import numpy as np

from core.arrays import Array
from core.kernel.tiles import cut, spread

T = TypeVar("T")
R = TypeVar("R")

BLOCK_CELLS = 300_000  # walkers × rows in one call; threads wait on one another between calls
WORTH_A_THREAD = 6_000  # rows, or cells of a factor
_SHARES = 4  # of a long sum, whatever the number of cores


class _Part(Protocol):
    rows: int


def even_cut(length: int, most: int) -> list[slice]:
    """As `cut`, but into one slice or an even number, which two cores can share equally."""
    count = len(cut(length, most))
    return cut(length, -(-length // (count + (count > 1) * count % 2)))


def in_parallel(work: Callable[[T], R], batches: Sequence[T], large: bool = True) -> list[R]:
    """`work` on each batch, with floating-point warnings silenced. Only `large` work is spread over
    the cores: on short arrays, threads spend their gain waiting for the interpreter."""
    on_share = np.errstate(all="ignore")(lambda share: [*map(work, share)])
    return spread(on_share, batches, large) if large else on_share(batches)


def summed(
    parts: Sequence[_Part], work: Callable[..., Array | None], theta: Array, *sizes: int
) -> list[Array]:
    """`work` adds each part's share to arrays of `sizes` × walkers. They come back after the sum of
    what it gives, if anything."""

    def share(some: slice) -> list[Array]:
        total, *others = (np.zeros((size, theta.shape[1])) for size in (1, *sizes))
        for part in parts[some]:
            if (value := work(part, *others)) is not None:
                total += value
        return [total[0], *others]

    if len(parts) < 2 * _SHARES and sum(part.rows >= WORTH_A_THREAD for part in parts) < 2:
        return share(slice(None))
    shares = in_parallel(share, cut(len(parts), -(-len(parts) // _SHARES)))
    return [reduce(iadd, arrays) for arrays in zip(*shares, strict=True)]
