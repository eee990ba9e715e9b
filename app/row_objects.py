"""Reads a long JSON array of row objects straight into columns, with Arrow.

It takes only valid JSON whose columns each hold one plain type, and so have no fault to name.
"""

import re
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json
from pydantic_core import from_json

from app.datasets.cells import Cells, cells_of
from core.arrays import LARGEST_EXACT

_BETWEEN = re.compile(rb"\}[ \t\r\n]*+,[ \t\r\n]*+\{")
_SAMPLE = 2**13  # bytes, whose rows give the names and types
_BLOCK = 2**19  # bytes; their copies stay in cache
_TYPES = {str: pa.string(), bool: pa.bool_()}


def read_columns(body: bytes, start: int, end: int) -> dict[str, Cells] | None:
    """From the text of the objects, without the brackets around them."""
    if not (between := _BETWEEN.search(body, start + _SAMPLE, end)):
        return None
    blocks = []
    try:
        schema = _schema(from_json(b"[%b}]" % body[start : between.start()]))
        while start < end:
            cut = body.find(between[0], start + _BLOCK, end)
            stop = end if cut < 0 else cut + 1
            blocks.append(_read(body[start:stop], between[0], schema))
            start = stop + len(between[0]) - 2
    except (ValueError, TypeError, AttributeError, pa.ArrowException):
        return None
    table = pa.concat_tables(blocks)
    return None if any(map(_is_inexact, table.columns)) else cells_of(table)


def _read(rows: bytes, between: bytes, schema: pa.Schema) -> pa.Table:
    # Arrow wants no commas. A line end is invalid inside a string, and each swap adds one byte.
    lines = rows.replace(between, b"}%b{" % (b"\n" * (len(between) - 1)))
    count = len(lines) - len(rows) + 1
    if not 0 < count * len(schema) < len(rows):
        raise ValueError("Absent cells would fill the memory.")
    table = arrow_json.read_json(
        pa.BufferReader(lines),
        arrow_json.ReadOptions(use_threads=False, block_size=len(lines) + 1),
        arrow_json.ParseOptions(schema, unexpected_field_behavior="error"),
    )
    table.validate(full=True)
    if len(table) != count:
        raise ValueError("Some rows have no comma between them.")
    return table


def _schema(rows: list[dict[str, Any]]) -> pa.Schema:
    """Left to itself, Arrow would take some labels for times, and names without end."""
    cells = dict.fromkeys(chain(*rows))
    cells |= {name: cell for row in rows for name, cell in row.items() if cell is not None}
    return pa.schema({name: _TYPES.get(type(cell), pa.float64()) for name, cell in cells.items()})


def _is_inexact(column: pa.ChunkedArray) -> bool:
    """Whether it has numbers that are not finite, or may be long ids, which floats would merge."""
    if column.type != pa.float64():
        return False
    return not pc.all(pc.less(pc.abs(column), float(LARGEST_EXACT)), min_count=0).as_py()
