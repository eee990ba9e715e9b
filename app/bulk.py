"""Reads the long arrays in a JSON body, of numbers or of row objects, without Python's objects.

Making a Python float of each number takes three times as long, and four times the memory. So each
such array is cut out and a random token left in its place. Pydantic parses what remains, and a
field that can take an array swaps its token back. The parse counts only if it succeeds and claims
every token, so no answer and no refusal depends on the guess at where arrays lie.
"""

import re
import secrets
from functools import partial
from typing import Any, TypeVar

import numpy as np
import simdjson
from pydantic import AfterValidator, BaseModel, ValidationError, ValidationInfo
from pydantic_core import from_json

from core.arrays import LARGEST_EXACT, Array

Schema = TypeVar("Schema", bound=BaseModel)

SHORTEST = 1024  # bytes of an innermost array; Pydantic is as quick with shorter ones
_SHORTEST_ROWS = 2**15
_OPENING = re.compile(rb":\s*+(\[)(?:[\s\[]*+[-\dn]|[ \t\r\n]*+(\{))")
_LAST_ROW = re.compile(rb"\}[ \t\r\n]*+\]")
_NULL = b" 1e99 "  # spaced, so that it cannot join a sign or a digit


def takes_array(most_axes: int = 1, nulls: bool = False) -> AfterValidator:
    """Marks a list of numbers, or of such lists, that may arrive as floats, with NaN for null."""
    return AfterValidator(partial(_claim, most_axes, nulls))


def takes_columns() -> AfterValidator:
    """Marks a list of row objects that may arrive as columns."""
    return AfterValidator(_claim_columns)


def parse_in_bulk(schema: type[Schema], body: bytes) -> Schema | None:
    """None if the body has to be parsed whole."""
    rest, arrays = _cut_out(body)
    if not arrays:
        return None
    try:
        request = schema.model_validate_json(rest, context=arrays)
    except ValidationError:
        return None
    return None if arrays else request


def _claim(most_axes: int, nulls: bool, values: list[Any], info: ValidationInfo) -> Any:
    token: Any = values
    for _ in range(most_axes):
        token = token[0] if isinstance(token, list) and len(token) == 1 else token
    arrays = info.context or {}
    array = arrays.get(token) if isinstance(token, int | float) else None
    if array is None or (not nulls and np.isnan(array).any()):
        return values
    return arrays.pop(token)


def _claim_columns(rows: list[dict[str, Any]], info: ValidationInfo) -> Any:
    token = rows[0].get("") if len(rows) == 1 else None
    return info.context.pop(token, rows) if info.context and isinstance(token, int) else rows


def _cut_out(body: bytes) -> tuple[bytes, dict[int, Any]]:
    parser, view, first = simdjson.Parser(), memoryview(body), 2**52 + secrets.randbits(51)
    pieces: list[bytes | memoryview] = []
    arrays: dict[int, Any] = {}
    copied = searched = 0
    while opening := _OPENING.search(body, searched):
        start, token = opening.start(1), first + len(arrays)
        if opening[2]:
            array, searched = _columns(body, start, opening.start(2))
            end, mark = searched, b'[{"":%d}]' % token
        else:
            # An array of numbers is over before the next key, or the end of its object.
            searched = _find(body, b"}", start, _find(body, b'"', start, len(body)))
            end = body.rfind(b"]", start, searched) + 1
            array = _read(parser, body, start, end) if end - start >= SHORTEST else None
            axes = 0 if array is None else array.ndim
            mark = b"%b%d%b" % (b"[" * axes, token, b"]" * axes)
        if array is not None:
            arrays[token] = array
            pieces += view[copied:start], mark
            copied = end
        searched = _find(body, b'"', searched, len(body))
    return b"".join([*pieces, view[copied:]]) if arrays else body, arrays


def _columns(body: bytes, start: int, first_row: int) -> tuple[Any, int]:
    """Those of a table's row objects, if they can be had, and where the search is to go on."""
    if b'data"' not in body[max(start - 16, 0) : start]:
        return None, first_row
    # Most often the first closing bracket ends them, and that is found ten times as fast.
    near = max(body.rfind(b"}", start, _find(body, b"]", start, len(body))), start)
    if not (last := _LAST_ROW.search(body, near)):
        return None, len(body)
    if last.start() - first_row < _SHORTEST_ROWS:
        return None, last.end()
    from app.row_objects import read_columns  # Arrow is slow to import

    return read_columns(body, first_row, last.start() + 1), last.end()


def _find(body: bytes, sign: bytes, start: int, end: int) -> int:
    found = body.find(sign, start, end)
    return end if found < 0 else found


def _read(parser: simdjson.Parser, body: bytes, start: int, end: int) -> Array | None:
    """None unless the text is a rectangular array of long rows, whose numbers floats hold.

    simdjson would flatten any nesting, so it is given the innermost arrays one by one, and the
    brackets around those give the shape.
    """
    rows, frame = list[Array](), list[bytes]()
    try:
        while start < end:
            close = body.index(b"]", start) + 1
            opening = body.rfind(b"[", start, close)
            if opening >= 0 and close - opening >= SHORTEST:
                frame += body[start:opening], b'""'
                rows.append(_row(parser, body, opening, close))
            elif opening < 0 and len(frame) <= 4 * len(rows):  # closes an outer array
                frame.append(body[start:close])
            else:
                return None
            start = close
        outer = np.array(from_json(b"".join(frame)), str).shape
        return np.array(rows).reshape(*outer, len(rows[0])) if outer else rows[0]
    except (ValueError, TypeError, RuntimeError):
        return None


def _row(parser: simdjson.Parser, body: bytes, start: int, end: int) -> Array:
    has_nulls = body.find(b"n", start, end) >= 0
    text = body[start:end].replace(b"null", _NULL) if has_nulls else memoryview(body)[start:end]
    parsed: Any = parser.parse(text)
    row = np.frombuffer(parsed.as_buffer(of_type="d"))
    if not -LARGEST_EXACT < row.min() <= row.max() < LARGEST_EXACT:
        is_large = abs(row) >= LARGEST_EXACT
        if np.count_nonzero(is_large) > body.count(b"null", start, end):
            raise ValueError("These may be long ids, which floats would merge.")
        row[is_large] = np.nan
    return row
