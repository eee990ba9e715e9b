"""A worker keeps the columns of its last dataset for a moment, since questions come in series and
reading the columns takes as long as a fit.

It knows nothing of owners or deletions: the database must vouch for the dataset at each request.
"""

import sys
from dataclasses import replace
from threading import Timer
from typing import Any

import numpy as np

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
_expiries: list[Timer] = []  # likewise


class RecentTable(Table):
    def __init__(self, id: str, cells: Any, field: Path) -> None:
        super().__init__(cells, field)
        while _expiries:
            _expiries.pop().cancel()
        self._kept = _last.get(id) or _Kept(self.names, self.rows)
        _last.clear()
        _last[id] = self._kept
        _expiries.append(expiry := Timer(SECONDS, _last.clear))
        expiry.daemon = True
        expiry.start()

    def __getitem__(self, name: str) -> Column:
        if name not in self._columns and name in self._kept.columns:
            self._columns[name] = replace(self._kept.columns[name])  # less what was computed of it
        elif name not in self._columns:
            self._columns[name] = self._kept.offer(name, super().__getitem__(name))
            self.cells[name].release()
        return self._columns[name]
