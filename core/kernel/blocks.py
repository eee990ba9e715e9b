"""Sums of matrices over blocks of rows, on all cores and in an order that the sizes alone fix."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from core.kernel.tiles import by_column, cut_rows, split, spread

R = TypeVar("R")

_RUNS = 16  # of consecutive blocks; only their sums are kept


def by_block(work: Callable[[slice], R], rows: int, most: int) -> list[R]:
    """`work` on each block of up to about `most` rows."""
    return by_column(work, cut_rows(rows, most), rows)


def add_up(terms: Callable[[slice], Sequence[Any]], rows: int, most: int) -> Sequence[Any]:
    """The total of each of `terms(block)`, over blocks of up to about `most` rows."""
    if rows <= most:
        return terms(slice(0, rows))

    @np.errstate(all="ignore")
    def share(runs: Sequence[Sequence[slice]]) -> list[Sequence[Any]]:
        return [added(map(terms, run)) for run in runs]

    blocks = cut_rows(rows, most)
    runs = [blocks[run] for run in split(len(blocks), min(len(blocks), _RUNS))]
    return added(spread(share, runs))


def added(parts: Iterable[Sequence[Any]]) -> Sequence[Any]:
    totals = next(parts := iter(parts))
    for part in parts:
        totals = [total + term for total, term in zip(totals, part, strict=True)]
    return totals
