"""Merges identical rows of a sum into one with their total weight."""

from collections.abc import Iterable

import numpy as np

from core.arrays import Array
from core.kernel.predictor import Predictor
from core.kernel.rowsum import RowSum

_FEWEST_ROWS = 64
_WORTHWHILE = 0.2  # the share of rows that merging must save
_LONG, _ONE_IN = 100_000, 25


def merge_repeats(rows: RowSum) -> tuple[RowSum, Array | None]:
    """One row for each set of identical ones, and where each old row went (None if unmoved)."""
    arrays = [
        array
        for source in rows.inputs.values()
        if not isinstance(source, int)
        for array in (source.arrays if isinstance(source, Predictor) else [source])
    ]
    probe = slice(None, None, max(1, rows.rows // 2000))
    if rows.rows < _FEWEST_ROWS or any(_seldom_repeats(array[probe]) for array in arrays[::-1]):
        return rows, None
    if rows.rows > _LONG:  # a sample of one row in k keeps at least about one in k of that share
        some = np.flatnonzero(np.random.default_rng(0).integers(_ONE_IN, size=rows.rows) == 0)
        if _codes((array[some] for array in arrays), len(some), _WORTHWHILE / _ONE_IN / 2) is None:
            return rows, None
    if (codes := _codes(arrays, rows.rows, _WORTHWHILE)) is None:
        return rows, None
    kept = np.empty(codes.max() + 1, int)
    kept[codes] = np.arange(rows.rows)  # any of the identical rows will do
    return rows.take(kept, np.bincount(codes, rows.weights)), codes


def ranks(values: Array) -> tuple[Array, Array]:
    """The distinct values in order, and each one's place among them. Whole numbers in a narrow
    range need no sorting."""
    low, high = values.min().item(), values.max().item()
    if -(2**52) < low <= high < min(low + 4 * len(values), 2**52):
        steps = (values - low).astype(int)
        if values.dtype.kind == "i" or (steps + low == values).all():
            seen = np.bincount(steps) > 0
            return seen.nonzero()[0] + low, steps if seen.all() else (seen.cumsum() - 1)[steps]
    return np.unique(values, return_inverse=True)


def _codes(arrays: Iterable[Array], rows: int, saved: float) -> Array | None:
    """Each row's place among the distinct ones, unless fewer than a share `saved` are repeats."""
    codes, span = np.zeros(rows, np.int64), 1
    for array in arrays:
        distinct, own = ranks(array)
        if span * len(distinct) > 4 * rows:
            known, codes = ranks(codes)
            if (span := len(known)) > (1 - saved) * rows:
                return None
        codes *= len(distinct)
        codes += own
        span *= len(distinct)
    known, codes = ranks(codes)
    return None if len(known) > (1 - saved) * rows else codes


def _seldom_repeats(values: Array) -> bool:
    ordered = np.sort(values)
    return bool(np.count_nonzero(ordered[1:] == ordered[:-1]) < 0.1 * len(values))
