"""Each column of text becomes numbers, dates, booleans or labels."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.datasets.reading.dates import DATE_LIKE, ORDERS, parse_dates
from app.datasets.reading.missing import is_usual, missing_labels, missing_values, spellings
from app.datasets.reading.numbers import MARKS, are_ids, common_unit, parse_numbers, simplest
from app.datasets.reading.options import ReadOptions
from app.datasets.reading.strings import (
    blanked,
    characters,
    matches,
    narrowed,
    plain_label,
    quoted,
    rewritten,
)
from core.errors import InputError, Notice, listed, suggest

_SAMPLE = 500
_TRUE = ["true", "wahr", "vrai", "verdadero", "vero", "waar"]
_BOOLEANS = pa.array([*_TRUE, "false", "falsch", "faux", "falso", "onwaar"])
_REMARKS = {
    "dates_as_days": "Dates are held as days since 1970-01-01, in",
    "two_digit_years": "The years 69 to 99 were read as 19xx, and 00 to 68 as 20xx, in",
    "ids_as_text": "To keep every digit, these are text, unless named in `numbers`:",
    "unit_removed": "Read as numbers (5% as 0.05), unless named in `text`:",
    "read_as_missing": "Read as missing values, unless the column is named in `text`:",
    "similar_labels": "Labels that differ only in case, width or a full stop stay distinct in",
    "empty_columns": "There are no values in",
    "mixed_decimals": "Other columns have a decimal point, but a decimal comma was read in",
}

Parser = Callable[[pa.Array, str], pa.Array]  # cells and a convention give values, or nulls


@dataclass(frozen=True)
class Source:
    """A column as its file has it: large strings, or values of their final type."""

    name: str
    cells: pa.Array | pa.ChunkedArray
    holds: Literal["numbers", "dates", "labels"] | None = None  # where the file says so


@dataclass(frozen=True)
class _Undecided:
    """A column that reads differently under several values of an option."""

    option: str
    readings: dict[str, pa.Array]
    row: int  # the first that differs
    cell: str


class ColumnReader:
    """Reads a file's columns in turn. What one leaves open, the others may settle."""

    def __init__(self, options: ReadOptions, place: Callable[[int], str], plain_csv: bool) -> None:
        self.options, self.place = options, place
        self.plain_csv = plain_csv  # in which 1.234 has a decimal point
        self.columns: dict[str, pa.Array | _Undecided] = {}
        self.shown: dict[str, dict[str, list[str]]] = {"decimal": {}, "date_order": {}}
        self.typed: set[str] = set()  # numbers that we wrote out, which show no convention
        self.remarks: dict[str, list[str]] = defaultdict(list)

    def require_named(self, names: list[str]) -> None:
        for option in ("text", "numbers"):
            for name in sorted(set(getattr(self.options, option)) - set(names)):
                detail = f"The file has no column {quoted(name)}.{suggest(name, names)}"
                raise InputError("bad_option", detail, (option,))

    def add(self, source: Source) -> None:
        name, cells = source.name, source.cells
        if source.holds == "dates":
            self._remark("dates_as_days", name)
        elif source.holds == "numbers":
            self.typed.add(name)
        if pa.types.is_large_string(cells.type) or pa.types.is_string(cells.type):
            cells = cells.cast(pa.large_string())
            cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
            if self.options.missing:
                cells = blanked(cells, pc.is_in(cells, pa.array(self.options.missing)))
            self.columns[name] = self._read(name, cells, source.holds)
        else:
            self.columns[name] = simplest(self._without_codes(cells))

    def finish(self) -> tuple[pa.Table, list[Notice], dict[str, str]]:
        columns = {
            name: self._settle(name, column) if isinstance(column, _Undecided) else column
            for name, column in self.columns.items()
        }
        for name, column in columns.items():
            if column.null_count == len(column):
                columns[name] = pa.nulls(len(column), pa.float64())
                self._remark("empty_columns", name)
            elif pa.types.is_large_string(column.type):  # in chunks, each under 2 GiB
                columns[name] = _as_strings(column)
        if len(self.shown["decimal"]) > 1:
            self.remarks["mixed_decimals"] = list(map(quoted, self.shown["decimal"]["comma"]))
        notices = [
            Notice(code, f"{_REMARKS[code]} {listed(where, 10)}.")
            for code, where in self.remarks.items()
        ]
        how = {option: ", ".join(values) for option, values in self.shown.items() if values}
        return pa.table(columns), notices, how

    def _read(self, name: str, cells: pa.Array, holds: str | None) -> pa.Array | _Undecided:
        if name in self.options.text or (holds == "labels" and name not in self.options.numbers):
            return _labels(blanked(cells, pc.equal(cells, "")))
        present = missing_values(cells)
        values = self._values(name, present)
        if values is None:
            values = self._text(name, present := missing_labels(cells))
            spelt = spellings(cells, present)
        else:
            spelt = [spelling for spelling in spellings(cells, present) if not is_usual(spelling)]
        if spelt:
            self._remark("read_as_missing", name, listed(list(map(quoted, spelt))))
        return values

    def _values(self, name: str, cells: pa.Array) -> pa.Array | _Undecided | None:
        """None for a column of labels."""
        filled = cells.drop_null()
        if not len(filled):
            return None
        sample = filled
        if len(filled) > _SAMPLE:  # at random, since a stride may match a period of the rows
            sample = filled.take(np.random.default_rng(0).integers(len(filled), size=_SAMPLE))
            if len(sample.unique()) < 10:  # one frequent word may have hidden all the numbers
                sample = pa.concat_arrays([sample, filled.unique()[: _SAMPLE // 2]])
        forced = name in self.options.numbers
        if not forced and are_ids(filled):
            self._require_even(name, cells)
            self._remark("ids_as_text", name)
            return None
        decimal = "point" if name in self.typed else self.options.decimal
        marks: list[str] = [decimal] if decimal else [*MARKS]
        if not any(mark.encode() in characters(cells) for mark in ".,．，"):
            marks = marks[:1]
        if likely := _likely(sample, parse_numbers, marks):
            return self._parse(name, cells, parse_numbers, "decimal", likely)
        if 2 * matches(sample, DATE_LIKE).true_count >= len(sample) and not forced:
            orders = [order for order in ORDERS if self.options.date_order in (None, order)]
            if likely := _likely(sample, parse_dates, orders) or self._misordered(sample):
                self._remark("dates_as_days", name)
                if not pc.match_substring_regex(sample, r"\pN{4}").true_count:
                    self._remark("two_digit_years", name)
                return self._parse(name, cells, parse_dates, "date_order", likely)
        if unit := common_unit(sample):
            parser = partial(parse_numbers, unit=unit)
            if likely := _likely(sample, parser, marks):
                self._remark("unit_removed", name, unit)
                values = self._parse(name, cells, parser, "decimal", likely)
                if unit == "%":
                    self._require_percent_signs(name, cells)
                return values
        if forced or (self.options.decimal and _likely(sample, parse_numbers, [*MARKS])):
            return self._parse(name, cells, parse_numbers, "decimal", marks)
        spelling = pc.index_in(pc.ascii_lower(cells), _BOOLEANS)
        return pc.less(spelling, len(_TRUE)) if spelling.null_count == cells.null_count else None

    def _require_even(self, name: str, cells: pa.Array) -> None:
        """Padded ids have one length. Among numbers of several, a zero may be a slip."""
        padded, digits = matches(cells, r"0\d+"), matches(cells, r"-?\d+")
        is_uneven = len(pc.binary_length(cells.filter(digits)).unique()) > 1
        if is_uneven and padded.true_count and 2 * digits.true_count >= len(cells.drop_null()):
            row = pc.index(padded, True).as_py()
            detail = (
                f"In column {quoted(name)}, {self.place(row)}, {quoted(cells[row].as_py())}"
                f" starts with a zero. Set text={name} if these are ids, or numbers={name}."
            )
            raise InputError("ambiguous_number", detail, ("text",), row=row + 1)

    def _require_percent_signs(self, name: str, cells: pa.Array) -> None:
        """Among percentages, a bare 0.3 may be 0.3% or a spreadsheet's unformatted 30%."""
        bare = matches(cells, r"[^%]*[1-9１-９][^%]*")
        if (row := pc.index(bare, True).as_py()) >= 0:
            cell = quoted(cells[row].as_py())
            detail = (
                f"In column {quoted(name)}, {self.place(row)}, {cell} stands among percentages, and"
                " may be one or a fraction. Write it with a percent sign, or set"
                f" missing={cell[1:-1]} to read it as a missing value."
            )
            raise InputError("ambiguous_number", detail, row=row + 1)

    def _misordered(self, sample: pa.Array) -> list[str]:
        """The order that was asked for, where these are dates only in another."""
        order = self.options.date_order
        return [order] if order and _likely(sample, parse_dates, [*ORDERS]) else []

    def _parse(
        self, name: str, cells: pa.Array, parser: Parser, option: str, conventions: list[str]
    ) -> pa.Array | _Undecided:
        readings = {convention: parser(cells, convention) for convention in conventions}
        best = min(readings.values(), key=lambda values: values.null_count)
        if best.null_count > cells.null_count:
            raise self._stray(name, cells, best, "numbers" if option == "decimal" else "dates")
        readings = {
            convention: simplest(self._without_codes(values) if option == "decimal" else values)
            for convention, values in readings.items()
            if values.null_count == cells.null_count
        }
        (convention, first), *others = readings.items()
        has_mark = option != "decimal" or MARKS[convention].encode() in characters(cells)
        if not others and has_mark and name not in self.typed:
            self.shown[option].setdefault(convention, []).append(name)
        for _, other in others:
            if not first.equals(other):
                as_floats = (values.cast(pa.float64(), safe=False) for values in (first, other))
                row = max(pc.index(pc.not_equal(*as_floats), True).as_py(), 0)
                return _Undecided(option, readings, row, cells[row].as_py())
        return first

    def _without_codes(self, values: pa.Array) -> pa.Array:
        """With `missing=-99`, -99.0 is missing too."""
        if not self.options.missing or pa.types.is_boolean(values.type):
            return values
        codes = parse_numbers(pa.array(self.options.missing), self.options.decimal or "point")
        floats = (array.cast(pa.float64(), safe=False) for array in (values, codes.drop_null()))
        return blanked(values, pc.is_in(*floats))

    def _settle(self, name: str, column: _Undecided) -> pa.Array:
        shown = set(self.shown[column.option])
        if column.option == "decimal" and self.plain_csv and "." in column.cell:
            shown.add("point")
        if len(shown) == 1 and (convention := shown.pop()) in column.readings:
            return column.readings[convention]
        choices = " or ".join(
            f"{column.option}={convention} to read {_shown(values[column.row], column.option)}"
            for convention, values in column.readings.items()
        )
        detail = (
            f"In column {quoted(name)}, {self.place(column.row)}, {quoted(column.cell)} can be read"
            f" in more than one way. Set {choices}."
        )
        code = "ambiguous_number" if column.option == "decimal" else "ambiguous_date"
        raise InputError(code, detail, (column.option,), row=column.row + 1)

    def _stray(self, name: str, cells: pa.Array, values: pa.Array, kind: str) -> InputError:
        strays = pc.and_(cells.is_valid(), values.is_null())
        row = pc.index(strays, True).as_py()
        cell = cells[row].as_py()
        others = f" (nor do {strays.true_count - 1:,} more)" if strays.true_count > 1 else ""
        detail = (
            f"In column {quoted(name)}, {self.place(row)}, {quoted(cell)} does not fit a column of"
            f" {kind}{others}. Correct it, set missing={quoted(cell)[1:-1]} to read it as a missing"
            f" value, or set text={name} to keep the column as labels."
        )
        if row == 0:
            detail += " If this row holds names or units, give its line as header_row or skip_rows."
        return InputError("bad_cell", detail, row=row + 1)

    def _text(self, name: str, cells: pa.Array) -> pa.Array:
        labels = _labels(cells)
        distinct = labels.unique()
        if len(pc.ascii_rtrim(pc.utf8_lower(narrowed(distinct)), ".").unique()) < len(distinct):
            self._remark("similar_labels", name)
        return labels

    def _remark(self, code: str, name: str, detail: str = "") -> None:
        self.remarks[code].append(quoted(name) + (f" ({detail})" if detail else ""))


def _likely(sample: pa.Array, parser: Parser, conventions: list[str]) -> list[str]:
    """Those that read the most cells, if that is half of them or most of the distinct ones."""
    read = {convention: parser(sample, convention).is_valid() for convention in conventions}
    best = max(read.values(), key=lambda valid: valid.true_count)
    if 2 * best.true_count < len(sample):
        distinct = len(sample.filter(best).unique())
        if distinct < 2 or 2 * distinct <= len(sample.unique()):
            return []
    return [convention for convention, valid in read.items() if valid.true_count == best.true_count]


def _labels(cells: pa.Array) -> pa.Array:
    return rewritten(cells, "[\\pM\xa0\u202f\u1100-\u11ff\u2126\u212a\u212b]", plain_label)


def _as_strings(labels: pa.Array) -> pa.ChunkedArray:
    if labels.nbytes < 2**31 - 1:
        return pa.chunked_array([labels.cast(pa.string())])
    halves = (labels[: len(labels) // 2], labels[len(labels) // 2 :])
    parts = (_as_strings(pa.concat_arrays([half])).chunks for half in halves)
    return pa.chunked_array([chunk for part in parts for chunk in part])


def _shown(value: pa.Scalar, option: str) -> str:
    if option == "decimal" or not value.is_valid:
        return str(value)
    return str(np.datetime64(int(value.as_py() // 1), "D"))
