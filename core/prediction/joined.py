"""New rows and the data to fit, as one table."""

import math
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from core.errors import InputError, suggest
from core.table import Column, Table


class Joined(Table):
    """The new rows come first, so that an error about one has its own row number.

    It has the columns of `data`, of which only those in `used` are read from `new`.
    """

    def __init__(self, new: Table, data: Table, used: Sequence[str]) -> None:
        self.field, self.cells, self.rows = new.field, data.cells, new.rows + data.rows
        self._new, self._data, self._used, self._columns = new, data, used, {}
        for name in used:
            require_new_column(new, name)
            self[name]

    def __getitem__(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = self._join(name)
        return self._columns[name]

    def _join(self, name: str) -> Column:
        old, blank = self._data[name], np.full(self._new.rows, np.nan)
        new = self._new[name] if name in self._used else Column(blank)
        given = ~np.isnan(new.values)
        if given.any() and _kind(new) != _kind(old):
            row = int(given.argmax()) + 1
            detail = (
                f"In column '{name}', row {row} is {_kind(new)}, but in the data to fit each value"
                f" is {_kind(old)}. Send both in the same form."
            )
            raise InputError("bad_cell", detail, (*self.field, name), row=row)
        if given.any() and (old.numbers is not None or new.numbers is not None):  # long ids
            cells = chain(self._new.cells[name], self._data.cells[name])
            return self._convert(name, list(map(_as_id, cells)))
        values, labels = new.values, old.labels
        if labels and new.labels:  # the old labels keep their order, and so the baseline
            labels = tuple(dict.fromkeys([*labels, *new.labels]))
            position = {label: i for i, label in enumerate(labels)}
            values = Column(values, numbers=np.array([position[x] for x in new.labels])).as_numbers
        return Column(np.concatenate([values, old.values]), labels, old.is_text, old.numbers)


def require_new_column(new: Table, name: str) -> None:
    if name not in new:
        detail = f"The new data has no column '{name}', which the model needs."
        raise InputError("missing_column", detail + suggest(name, new.names), (*new.field, name))


def _as_id(cell: Any) -> Any:
    """Short ids may have come as an array of floats."""
    if not isinstance(cell, float):
        return cell
    return None if math.isnan(cell) else int(cell) if cell.is_integer() else cell


def _kind(column: Column) -> str:
    return "text" if column.is_text else "true or false" if column.is_factor else "a number"
