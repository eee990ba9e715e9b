"""Cuts walkers × rows into tiles that stay in cache, and spreads them over the cores.

The cut depends on the sizes alone, and results come back in order, so the number of cores never
changes a number.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import TypeVar

import numpy as np

from core.arrays import Array

T = TypeVar("T")
R = TypeVar("R")

TILE_CELLS = 48_000  # for work that passes over its arrays many times
KERNEL_CELLS = 240_000  # for a kernel's few passes, where the cost of each call matters more
LONG = 100_000  # rows, from which a pass over one column is worth a thread
PIECE = 1024  # rows that BLAS multiplies at once
LINE = 8  # numbers in a line of the cache
_FEWEST_ROWS = 4096  # shorter runs waste NumPy's inner loops
_TILES_PER_THREAD = 2  # fewer do not repay waking one
_SMALL_BUFFER = 128

# glibc returns large blocks to the system, and faults them in again page by page, until it has
# seen a larger one freed. This one is never touched, and halves the time of a small request.
np.empty(30 << 20, np.uint8)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cut(length: int, most: int) -> list[slice]:
    """Nearly equal slices of at most `most`."""
    return split(length, max(1, -(-length // max(most, 1))))


def split(length: int, count: int, unit: int = 1) -> list[slice]:
    """So many nearly equal slices, which begin at multiples of `unit`."""
    edges = [*(length * i // count // unit * unit for i in range(count)), length]
    return list(map(slice, edges, edges[1:]))


def cut_rows(rows: int, about: int) -> list[slice]:
    """Long blocks come in an even number, for the cores, and in whole pieces, for BLAS."""
    if rows <= about:
        return [slice(0, rows)]
    if about < 8 * PIECE:
        return cut(rows, about)
    return split(rows, 2 * -(-rows // (2 * about)), PIECE)


def aligned(height: int, width: int) -> Array:
    """An empty matrix whose rows begin at lines of the cache, which nearly doubles BLAS's speed.
    They are an odd number of lines apart, so as not to compete for the same places in it."""
    stride = (-(-width // LINE) | 1) * LINE
    memory = np.empty(height * stride + LINE)
    first = -memory.ctypes.data // memory.itemsize % LINE
    return memory[first : first + height * stride].reshape(height, stride)[:, :width]


def tiles(walkers: int, rows: int, buffers: int) -> list[tuple[slice, slice]]:
    """Long work with few buffers gets larger ones, since threads collide between NumPy's calls."""
    if walkers * rows <= KERNEL_CELLS:
        return [(slice(0, walkers), slice(0, rows))]
    cells = KERNEL_CELLS * (2 if buffers <= 2 and walkers * rows > 16 * KERNEL_CELLS else 1)
    by_rows = cut(rows, max(_FEWEST_ROWS, cells // walkers))
    by_walkers = cut(walkers, cells // -(-rows // len(by_rows)))
    return [(some, block) for block in by_rows for some in by_walkers]


def unbuffer(length: int) -> None:
    """Makes broadcasting along an axis this long three times as fast, until the enclosing
    `np.errstate` ends. NumPy copies operands that are shorter than its buffer."""
    if length >= _SMALL_BUFFER:
        np.setbufsize(_SMALL_BUFFER)


def spread(
    work: Callable[[Sequence[T]], list[R]], items: Sequence[T], large: bool = False
) -> list[R]:
    """`work(items)`, in consecutive shares on threads. NumPy lets go of the interpreter lock.
    A `large` item is worth a thread to itself."""
    threads = len(items) // (1 if large else _TILES_PER_THREAD)
    if threads < 2 or (threads := min(threads, cores())) < 2:
        return work(items)
    first, *rest = (items[share] for share in cut(len(items), -(-len(items) // threads)))
    others = [_helpers(os.getpid()).submit(work, share) for share in rest]
    results = work(first)
    for other, share in zip(others, rest, strict=True):
        # Taking back what no thread has begun keeps nested calls from waiting for one another.
        results += work(share) if other.cancel() else other.result()
    return results


def by_column(work: Callable[[T], R], columns: Sequence[T], rows: int) -> list[R]:
    """`work` on each, on all cores if they are long."""
    return spread(partial(_each, work), columns) if rows >= LONG else _each(work, columns)


@np.errstate(all="ignore")
def _each(work: Callable[[T], R], some: Sequence[T]) -> list[R]:
    return [work(each) for each in some]


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(max(cores() - 1, 1), "credence")
