"""Sums of matrices over blocks of rows, on all cores and in an order that the sizes alone fix."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from core.kernel.tiles import cut, spread

_RUNS = 16  # of consecutive blocks; only their sums are kept


def add_up(terms: Callable[[slice], Sequence[Any]], rows: int, most: int) -> Sequence[Any]:
    """The total of each of `terms(block)`, over blocks of at most `most` rows."""
    if rows <= most:
        return terms(slice(0, rows))

    @np.errstate(all="ignore")
    def share(runs: Sequence[Sequence[slice]]) -> list[Sequence[Any]]:
        return [added(map(terms, run)) for run in runs]

    blocks = cut(rows, most)
    runs = [blocks[run] for run in cut(len(blocks), -(-len(blocks) // _RUNS))]
    return added(spread(share, runs))


def added(parts: Iterable[Sequence[Any]]) -> Sequence[Any]:
    totals = next(parts := iter(parts))
    for part in parts:
        totals = [total + term for total, term in zip(totals, part, strict=True)]
    return totals
