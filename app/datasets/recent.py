"""A worker keeps the columns of its last dataset for a moment, since questions come in series and
reading the columns takes as long as a fit.

It knows nothing of owners or deletions: the database must vouch for the dataset at each request.
"""

import sys
from dataclasses import replace
from functools import cache
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any

import numpy as np

from core.arrays import Array
from core.errors import Path
from core.table import Column, Table

MOST_BYTES = 256 * 2**20
SECONDS = 20.0  # from the last request's start; so also how long a deleted dataset stays in memory


class _Kept:
    def __init__(self, names: list[str], rows: int) -> None:
        self.columns: dict[str, Column] = {}
        self._sizes: list[int] = []
        # Evenly spaced columns are gathered faster. A place takes memory only once it is filled.
        fits = 8 * len(names) * rows <= MOST_BYTES
        self._places = dict(zip(names, np.empty((len(names), rows)), strict=True)) if fits else {}

    def offer(self, name: str, column: Column) -> Column:
        """Gives it back read-only. Its size is counted first, so threads that offer together cannot
        pass the bound."""
        self._sizes.append(column.values.nbytes + sum(map(sys.getsizeof, column.labels or ())))
        if sum(self._sizes) <= MOST_BYTES:
            if name in self._places:
                self._places[name][:] = column.values
                column = replace(column, values=self._places[name])
            self.columns[name] = replace(column)
        column.values.flags.writeable = False
        return column


_last: dict[str, _Kept] = {}  # by id; one at most


@cache
def _openings() -> SimpleQueue[None]:
    """Each puts off the expiry. A timer for each would wait milliseconds for its thread."""
    openings = SimpleQueue[None]()

    def expire() -> None:
        while True:
            try:
                openings.get(timeout=SECONDS)
            except Empty:
                _last.clear()

    Thread(target=expire, daemon=True).start()
    return openings


class RecentTable(Table):
    def __init__(self, id: str, cells: Any, field: Path) -> None:
        super().__init__(cells, field)
        _openings().put(None)
        self._kept = _last.get(id) or _Kept(self.names, self.rows)
        _last.clear()
        _last[id] = self._kept

    def __getitem__(self, name: str) -> Column:
        if name not in self._columns and name in self._kept.columns:
            self._columns[name] = replace(self._kept.columns[name])  # less what was computed of it
        elif name not in self._columns:
            self._columns[name] = self._kept.offer(name, super().__getitem__(name))
            self.cells[name].release()
        return self._columns[name]

    def unchecked(self, name: str) -> Array | None:
        """Kept or not, so that a first request takes the same path as the next."""
        return self[name].values if name in self and self[name].labels is None else None
