"""The user's data: named columns of numbers or labels, converted when first used."""

import math
import reprlib
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from core.arrays import LARGEST_EXACT, Array, sum_of_squares
from core.errors import InputError, Path
from core.language.constants import write_number

_BOOLEANS = ("false", "true")


@dataclass(frozen=True)
class Column:
    """`values` is NaN where a cell is null. With `labels`, the values are positions in them."""

    values: Array
    labels: tuple[str, ...] | None = None
    is_text: bool = False
    numbers: Array | None = None  # what the labels stand for in arithmetic, if not their positions

    @property
    def squares(self) -> float:
        """The sum of the values' squares, which clears most columns of all faults in one pass."""
        if "_squares" not in vars(self):  # a `cached_property` would make threads take turns
            vars(self)["_squares"] = sum_of_squares(self.values)
        return vars(self)["_squares"]

    def take(self, rows: Array) -> "Column":
        return Column(self.values[rows], self.labels, self.is_text, self.numbers)

    @property
    def is_factor(self) -> bool:
        return self.labels is not None and self.numbers is None

    @property
    def as_numbers(self) -> Array:
        if self.numbers is None:
            return self.values
        return decoded(self.values, self.numbers, np.nan)

    @cached_property
    def levels(self) -> tuple[tuple[str, ...], Array]:
        """The distinct values in sorted order, as text, and each row's position among them."""
        distinct, codes = np.unique(self.values, return_inverse=True)
        distinct = distinct[~np.isnan(distinct)]
        if self.labels is None:
            return tuple(map(write_number, distinct)), codes
        return tuple(self.labels[int(position)] for position in distinct), codes


class _RowObjects(Mapping[str, list[Any]]):
    """Rows seen as columns. A column is gathered only when asked for, since rows that each had
    names of their own would otherwise fill a square."""

    def __init__(self, rows: Sequence[Mapping[str, Any]], field: Path) -> None:
        self.rows = rows
        self.names: dict[str, Any] = {}
        for position, row in enumerate(rows):
            if type(row) is not dict and not isinstance(row, Mapping):
                detail = f"Row {position + 1} is not an object of names and values."
                raise InputError("bad_data", detail, (*field, position), row=position + 1)
            self.names.update(row)

    def __getitem__(self, name: str) -> list[Any]:
        if name not in self.names:
            raise KeyError(name)
        return [row.get(name) for row in self.rows]

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


class Table:
    """From a mapping of columns (a data frame is one) or a sequence of rows."""

    def __init__(self, data: Any, field: Path = ("data",)) -> None:
        self.field = field
        self.cells: Mapping[str, Any]
        if hasattr(data, "keys"):
            self.cells = {str(name): data[name] for name in data}
            self.rows = self._common_length()
        else:
            self.cells, self.rows = _RowObjects(data, field), len(data)
        if not (self.rows and self.cells):
            raise InputError("no_data", "The data has no rows.", field)
        self._columns: dict[str, Column] = {}

    def __contains__(self, name: str) -> bool:
        return name in self.cells

    def __getitem__(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = self._convert(name, _plain(self.cells[name]))
        return self._columns[name]

    @property
    def names(self) -> list[str]:
        return list(self.cells)

    def unchecked(self, name: str) -> Array | None:
        """A column that has yet to be read, if it came as one run of floats."""
        cells = None if name in self._columns else self.cells.get(name)
        array = getattr(cells, "values", cells)  # a data frame's own
        if type(array) is not np.ndarray or array.shape != (self.rows,):
            return None
        return array if array.dtype == float and array.flags.contiguous else None

    def admit(self, name: str, values: Array, squares: float) -> None:
        """An `unchecked` column, once its sum of squares has shown that it has no fault."""
        self._columns[name] = column = Column(values)
        vars(column)["_squares"] = squares

    def _common_length(self) -> int:
        for name, cells in self.cells.items():
            if isinstance(cells, str | Mapping) or not hasattr(cells, "__len__"):
                detail = f"Column '{name}' must be a list, with one value per row."
                raise InputError("bad_data", detail, (*self.field, name))
        lengths = {name: len(cells) for name, cells in self.cells.items()}
        longest = max(lengths, key=lengths.__getitem__, default="")
        for name, length in lengths.items():
            if length != lengths[longest]:
                detail = (
                    f"Column '{name}' has {length} values, but '{longest}' has {lengths[longest]}."
                    " Give every column one value per row, with null for a missing one."
                )
                raise InputError("ragged_data", detail, (*self.field, name))
        return lengths.get(longest, 0)

    def _convert(self, name: str, cells: Any) -> Column:
        if hasattr(cells, "dtype"):
            array = np.asanyarray(cells)
            plain = type(array) is np.ndarray and array.ndim == 1
            if plain and array.dtype.kind in "fiu":
                column = Column(np.ascontiguousarray(array, float))
                small = column.squares < LARGEST_EXACT**2
                if small or not (abs(column.values) >= LARGEST_EXACT).any():
                    return column
            if plain and array.dtype.kind == "b":
                return Column(array.astype(float), _BOOLEANS)
            cells = array.tolist()
        kinds = set(map(type, cells))
        if any(issubclass(kind, np.generic) for kind in kinds):
            cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in cells]
            kinds = set(map(type, cells))
        if all(issubclass(kind, float | int | None) for kind in kinds):
            return self._numeric(name, cells, kinds)
        if not kinds <= {str, type(None)}:
            # A data frame marks a missing label with NaN.
            cells = [None if isinstance(c, float) and math.isnan(c) else c for c in cells]
            self._require_text(name, cells)
        labels = sorted(set(cells) - {None})
        if all(map(_is_number, labels)):
            labels.sort(key=float)
        return Column(_positions(cells, labels), tuple(labels), is_text=True)

    def _numeric(self, name: str, cells: list[Any], kinds: set[type]) -> Column:
        filled = [math.nan if c is None else c for c in cells] if type(None) in kinds else cells
        try:  # packing is thrice as fast as np.array
            values = np.frombuffer(struct.pack(f"{len(cells)}d", *filled))
        except (OverflowError, struct.error):
            sizes = [abs(cell) if isinstance(cell, int) else 0 for cell in cells]
            row = sizes.index(max(sizes)) + 1
            detail = f"In column '{name}', row {row}, the number is too large: above 1e308."
            raise InputError("bad_cell", detail, (*self.field, name), row=row) from None
        if (infinite := np.isinf(values)).any():
            raise self._bad_cell(name, int(infinite.argmax()), "is not a finite number")
        if kinds - {type(None)} == {bool}:
            return Column(values, _BOOLEANS)
        if kinds <= {int, type(None)} and (np.abs(values) >= LARGEST_EXACT).any():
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
        cell = list(self.cells[name])[row]
        cell = reprlib.repr(cell.item() if isinstance(cell, np.generic) else cell)
        detail = f"In column '{name}', row {row + 1}, {cell} {problem}."
        return InputError("bad_cell", detail, (*self.field, name), row=row + 1)


def _plain(cells: Any) -> Any:
    """The types of NumPy and pandas that JSON lacks, as an upload would hold them."""
    dtype = getattr(cells, "dtype", None)
    kind = getattr(dtype, "kind", None)
    if kind == "M":
        return (np.asarray(cells, "M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    if kind == "m":
        return np.asarray(cells, "m8[us]") / np.timedelta64(1, "s")
    if (levels := getattr(dtype, "categories", None)) is not None:
        labels = [write_number(each) if isinstance(each, float) else str(each) for each in levels]
        return np.array([*labels, None], object)[levels.get_indexer(cells)]
    if hasattr(cells, "isna") and cells.hasnans:  # pandas has several kinds of null
        return cells.to_numpy(object, na_value=None)
    return cells


def decoded(positions: Array, cells: Iterable[Any], null: float | None) -> Array:
    """The cell at each position, and `null` for NaN."""
    return np.array([*cells, null])[np.nan_to_num(positions, nan=-1).astype(int)]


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
