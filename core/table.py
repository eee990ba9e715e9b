"""The user's data: named columns of numbers or labels, converted when first used."""

import math
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from core.arrays import Array
from core.errors import InputError, Path
from core.language.constants import write_number

_LARGEST_EXACT = 2.0**53


@dataclass(frozen=True)
class Column:
    """`values` is NaN where a cell is null. With `labels`, the values are positions in them."""

    values: Array
    labels: tuple[str, ...] | None = None
    is_text: bool = False
    numbers: Array | None = None  # what the labels stand for in arithmetic, if not their positions

    def take(self, rows: Array) -> "Column":
        return Column(self.values[rows], self.labels, self.is_text, self.numbers)

    @property
    def is_factor(self) -> bool:
        return self.labels is not None and self.numbers is None

    @property
    def as_numbers(self) -> Array:
        if self.numbers is None:
            return self.values
        return np.append(self.numbers, np.nan)[np.nan_to_num(self.values, nan=-1).astype(int)]

    @cached_property
    def levels(self) -> tuple[tuple[str, ...], Array]:
        """The distinct values in sorted order, as text, and each row's position among them."""
        distinct, codes = np.unique(self.values, return_inverse=True)
        distinct = distinct[~np.isnan(distinct)]
        if self.labels is None:
            return tuple(map(write_number, distinct)), codes
        return tuple(self.labels[int(position)] for position in distinct), codes


class Table:
    """From a mapping of columns (a data frame is one) or a sequence of rows."""

    def __init__(self, data: Any, field: Path = ("data",)) -> None:
        self.field = field
        self.cells: dict[str, Any] = (
            {str(name): data[name] for name in data}
            if hasattr(data, "keys")
            else self._from_rows(data)
        )
        self._columns: dict[str, Column] = {}
        lengths = {name: len(cells) for name, cells in self.cells.items()}
        self.rows = max(lengths.values(), default=0)
        if not self.rows:
            raise InputError("no_data", "The data has no rows.", field)
        longest = max(lengths, key=lengths.__getitem__)
        for name, length in lengths.items():
            if length != self.rows:
                detail = (
                    f"Column '{name}' has {length} values, but '{longest}' has {self.rows}."
                    " Give every column one value per row, with null for a missing one."
                )
                raise InputError("ragged_data", detail, (*field, name))

    def __contains__(self, name: str) -> bool:
        return name in self.cells

    def __getitem__(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = column = self._convert(name, self.cells[name])
            if (infinite := np.isinf(column.values)).any():
                raise self._bad_cell(name, int(infinite.argmax()), "is not a finite number")
        return self._columns[name]

    @property
    def names(self) -> list[str]:
        return list(self.cells)

    @staticmethod
    def _from_rows(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
        names = dict.fromkeys(name for row in rows for name in row)
        return {name: [row.get(name) for row in rows] for name in names}

    def _convert(self, name: str, cells: Any) -> Column:
        if not isinstance(cells, list):
            array = np.asarray(cells) if hasattr(cells, "dtype") else np.array(cells, object)
            if array.dtype.kind == "f" and array.ndim == 1:
                return Column(array.astype(float, copy=False))
            cells = [
                cell.item() if isinstance(cell, np.generic) else cell for cell in array.tolist()
            ]
        kinds = set(map(type, cells))
        if all(issubclass(kind, float | int | np.number | None) for kind in kinds):
            return self._numeric(name, cells, kinds)
        # A data frame marks a missing label with NaN, the one value unequal to itself.
        cells = [None if isinstance(cell, float) and math.isnan(cell) else cell for cell in cells]
        self._require_text(name, cells)
        labels = sorted(set(cells) - {None})
        if all(map(_is_number, labels)):
            labels.sort(key=float)
        return Column(_positions(cells, labels), tuple(labels), is_text=True)

    def _numeric(self, name: str, cells: list[Any], kinds: set[type]) -> Column:
        filled = [math.nan if c is None else c for c in cells] if type(None) in kinds else cells
        try:
            values = np.frombuffer(
                struct.pack(f"{len(cells)}d", *filled)
            )  # thrice np.array's speed
        except (OverflowError, struct.error):
            row = max(range(len(cells)), key=lambda row: abs(cells[row] or 0))
            raise self._bad_cell(name, row, "is not a finite number") from None
        if kinds - {type(None)} == {bool}:
            return Column(values, ("false", "true"))
        if kinds <= {int, type(None)} and (np.abs(values) >= _LARGEST_EXACT).any():
            distinct = sorted(set(cells) - {None})  # long ids, which floats would merge
            labels, numbers = tuple(map(str, distinct)), np.array(distinct, float)
            return Column(_positions(cells, distinct), labels, numbers=numbers)
        return Column(values)

    def _require_text(self, name: str, cells: list[Any]) -> None:
        words = [row for row, cell in enumerate(cells) if isinstance(cell, str)]
        others = [row for row, c in enumerate(cells) if c is not None and not isinstance(c, str)]
        for row in others:
            if not isinstance(cells[row], float | int):
                raise self._bad_cell(name, row, "is not a number, text, true, false or null")
        if others and len(words) <= len(others):
            problem = "is text in a column of numbers. Write null for a missing value"
            raise self._bad_cell(name, words[0], problem)
        if others:
            raise self._bad_cell(name, others[0], "is not text, as the rest of its column is")

    def _bad_cell(self, name: str, row: int, problem: str) -> InputError:
        cell = repr(list(self.cells[name])[row])
        detail = f"In column '{name}', row {row + 1}, {cell:.60} {problem}."
        return InputError("bad_cell", detail, (*self.field, name), row=row + 1)


def _positions(cells: list[Any], distinct: list[Any]) -> Array:
    position = {None: math.nan} | {label: float(i) for i, label in enumerate(distinct)}
    return np.fromiter(map(position.__getitem__, cells), float, len(cells))


def _is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def looks_numeric(labels: Sequence[str]) -> bool:
    """Whether most of a text column's distinct values are numbers in quotes."""
    return 2 * sum(map(_is_number, labels)) > len(labels)
