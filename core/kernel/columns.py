"""The design of a long table, left in the columns that it came as.

Copying it into one matrix costs more than a fit's few passes over it do, and doubles its memory.
"""

import threading
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import as_strided

from core.arrays import Array
from core.kernel.tiles import LONG, aligned, by_column

_TILE_CELLS = 860_000  # fewer make threads wait for each other, column by column
_FEWEST_ROWS = 8192
_MOST_PASSES = 12  # by then, gathering tiles has cost as much as one matrix would


class Columns:
    """Passes for a matrix of columns × rows, and gathers each tile of rows when it is asked for."""

    def __init__(self, columns: Sequence[Array]) -> None:
        self._columns, self._rows = columns, len(columns[0])
        self.runs = _runs(columns)
        self._matrix: Array | None = None
        self._gathered, self._joining, self._last = 0, threading.Lock(), threading.local()

    def __len__(self) -> int:
        return len(self._columns)

    def __iter__(self) -> Iterator[Array]:
        return iter(self._columns)

    def __array__(self, dtype: None = None, copy: bool | None = None) -> Array:
        with self._joining:
            if self._matrix is None:
                self._matrix = self.take(slice(None))
        return np.array(self._matrix, dtype, copy=copy)

    def take(self, rows: slice | Array) -> Array:
        count = len(range(self._rows)[rows]) if isinstance(rows, slice) else len(rows)
        matrix = aligned(len(self), count)
        by_column(lambda j: np.copyto(matrix[j], self._columns[j][rows]), range(len(self)), LONG)
        return matrix

    def tile(self, rows: slice) -> Array:
        """A thread keeps its last one, so that it gathers once for values and derivatives."""
        (start, stop, _), last = rows.indices(self._rows), vars(self._last)
        worn = self._gathered > _MOST_PASSES * self._rows
        if self._matrix is not None or worn or stop - start == self._rows:
            return np.asarray(self)[:, rows]
        if not (last and last["start"] <= start and stop <= last["stop"]):
            last.clear()  # its memory is still in cache
            tile = aligned(len(self), stop - start)
            np.concatenate([run[:, rows] for run in self.runs], out=tile)
            last.update(start=start, stop=stop, tile=tile)
            self._gathered += stop - start
        return last["tile"][:, start - last["start"] : stop - last["start"]]


def _runs(columns: Sequence[Array]) -> list[Array]:
    """The columns as few matrices: those evenly spaced in one array, as a data frame's are, make
    one. Threads wait for each other at every call, and one call then copies them all."""
    runs = [columns[0][None]]
    for before, column in pairwise(columns):
        run, step = runs[-1], column.ctypes.data - before.ctypes.data
        alike = column.base is not None and column.base is before.base
        alike &= (column.dtype, column.strides) == (before.dtype, before.strides)
        if alike and (len(run) == 1 or step == run.strides[0]):
            runs[-1] = as_strided(run, (len(run) + 1, len(column)), (step, *column.strides))
        else:
            runs.append(column[None])
    return runs


Dense = Array | Columns


def stack(columns: Sequence[Array], rows: int) -> Dense:
    """Columns × rows. A column may be of any numeric type, and one number stands for all rows."""
    if rows >= LONG and len(columns) > 1:
        return Columns(
            [each if len(each) == rows else np.broadcast_to(each, rows) for each in columns]
        )
    matrix = np.empty((len(columns), rows))
    for j, column in enumerate(columns):
        matrix[j] = column
    return matrix


def rows_at_once(width: int) -> int:
    """For a pass over a design of so many columns."""
    return max(_TILE_CELLS // max(width, 20), _FEWEST_ROWS)


def tile_of(dense: Dense, rows: slice) -> Array:
    return dense.tile(rows) if isinstance(dense, Columns) else dense[:, rows]
