"""Numbers as people write them."""

import re
from collections import Counter
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.datasets.reading.strings import as_numpy, blanked, characters, matches, narrowed
from core.arrays import LARGEST_EXACT

MARKS = {"point": ".", "comma": ","}
_GAP = "[ \xa0\u2009\u202f]"
_BETWEEN_THOUSANDS = "' ’\xa0\u2009\u202f"
_MINUS = "[-−–▲△]"
_CURRENCY = "[$€£¥₹₩￥]"
_UNIT = re.compile(
    rf"(?:[-−(]?({_CURRENCY}){_GAP}?[-−]?[\d.,' ]+\)?"
    rf"|[-−+]?[\d.,][\d.,{_BETWEEN_THOUSANDS}]*?"
    rf"(?:{_GAP}?({_CURRENCY}|[%円℃]|°[CF]?|[kmµμ]g|[kcm]m|m[lL])|{_GAP}([^\W\d]{{1,8}}(?:/\w+)?)))"
)


def _grammar(mark: str) -> str:
    between = f"[{',' if mark == '.' else '.'}{_BETWEEN_THOUSANDS}]"
    thousands = rf"[1-9]\d{{0,2}}(?:{between}\d{{3}})+"
    lakhs = rf"[1-9]\d?(?:{between}\d\d)+{between}\d{{3}}" if mark == "." else thousands
    digits = rf"(?:(?:\d+|{thousands}|{lakhs})(?:[{mark}]\d*)?|[{mark}]\d+)"
    plain = rf"(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)[eE][-+]?\d+"
    return rf"(?:\+|{_MINUS})?(?:{digits}|{plain}|(?i:inf|infinity))|\({digits}\)|{digits}-"


_GRAMMARS = {mark: _grammar(mark) for mark in MARKS.values()}


def parse_numbers(cells: pa.Array, decimal: str, unit: str = "") -> pa.Array:
    """Null where a cell is no number with that decimal mark."""
    mark = MARKS[decimal]
    if unit:
        sign = re.escape(unit) if unit.isascii() else unit
        bare = rf"^([-−(]?){sign}{_GAP}?|{_GAP}?{sign}$"
        cells = pc.replace_substring_regex(cells, bare, r"\1", max_replacements=1)
    present = characters(cells)
    values = None
    # Arrow's own parser knows no thousands, and would take 0x1F for a number.
    if not any(sign in present for sign in (b"," if mark == "." else b".", b"x", b"X")):
        with suppress(pa.ArrowInvalid):
            values = _cast(cells if mark == "." else pc.replace_substring(cells, ",", "."))
    if values is None:
        cells = narrowed(cells)
        cells = blanked(cells, pc.invert(matches(cells, _GRAMMARS[mark])))
        if cells.null_count == len(cells):
            return pa.nulls(len(cells), pa.float64())
        cells = pc.replace_substring_regex(cells, rf"^(?:{_MINUS}(.*)|\((.*)\)|(.*)-)$", r"-\1\2\3")
        cells = pc.replace_substring_regex(cells, rf"[^-0-9a-zA-Z{mark}]", "")
        values = _cast(pc.replace_substring(cells, ",", "."))
    if unit == "%":  # as a spreadsheet holds it; dividing would round twice
        written = values.cast(pa.string())
        shifted = pc.replace_substring_regex(written, r"^([-\d.]+)$", r"\1e-2").cast(pa.float64())
        divided = pc.divide(values.cast(pa.float64(), safe=False), 100.0)
        return pc.if_else(pc.match_substring_regex(written, "[en]"), divided, shifted)
    return values


def _cast(cells: pa.Array) -> pa.Array:
    cells[:50].cast(pa.float64())  # a cast that fails is slow, so let it fail early
    values = cells.cast(pa.float64())
    extremes = pc.min_max(values).as_py()
    if max(-(extremes["min"] or 0), extremes["max"] or 0) >= LARGEST_EXACT:
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.int64())  # long ids, which floats would merge
    return values


def common_unit(sample: pa.Array) -> str:
    """The currency, percent sign or unit that stands beside most of the cells, if any does."""
    cells = [cell for cell in sample.to_pylist() if len(cell) < 40]
    units = Counter(m[m.lastindex or 0] for m in map(_UNIT.fullmatch, cells) if m)
    return next((unit for unit, count in units.items() if 2 * count > len(sample)), "")


def are_ids(cells: pa.Array) -> bool:
    """Whether reading whole numbers would lose leading zeros, or digits beyond int64's."""
    present = characters(cells)
    if b"." in present or b"," in present:
        return False
    lengths = pc.binary_length(cells)
    padded = pc.and_(pc.starts_with(cells, "0"), pc.greater(lengths, 1))
    suspects = cells.filter(pc.or_(padded, pc.greater(lengths, 18)))
    suspects = suspects.filter(matches(suspects, r"\d+")) if len(suspects) else suspects
    if pc.starts_with(suspects, "0").true_count:
        return True
    with suppress(pa.ArrowInvalid):
        suspects.cast(pa.int64())
        return False
    return True


def simplest(values: pa.Array) -> pa.Array:
    """NaN as null, and int64 where all are whole, since not every format tells 12 from 12.0."""
    if not pa.types.is_floating(values.type):
        return values
    values = blanked(values, pc.is_nan(values))
    filled = as_numpy(values.drop_null())
    if all(
        ((part == np.rint(part)) & (abs(part) < LARGEST_EXACT)).all()
        for part in (filled[:50], filled)
    ):
        return values.cast(pa.int64(), safe=False) if filled.size else values
    return values
