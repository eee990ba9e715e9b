"""Reads a file into a table whose columns are float64, int64, bool or string, with nulls.

A text file or a sheet becomes a grid of strings, `layout` finds the table in it, and `columns`
gives each column its type. Parquet has a table already, and joins at the last step.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from app.datasets.reading.archives import ZIP, unpack
from app.datasets.reading.columns import ColumnReader, Source
from app.datasets.reading.delimited import read_delimited
from app.datasets.reading.grid import Grid, pick
from app.datasets.reading.layout import find_table
from app.datasets.reading.names import ROW_NAMES
from app.datasets.reading.options import ReadLimits, ReadOptions
from app.datasets.reading.parquet import PARQUET, read_parquet
from app.datasets.reading.strings import as_numpy
from app.datasets.reading.totals import ambiguous_total, ends_in_sums
from app.datasets.reading.workbook import XLS, read_workbook
from core.errors import Notice

__all__ = ["Parsed", "ReadLimits", "ReadOptions", "read_table"]


@dataclass(frozen=True)
class Parsed:
    table: pa.Table
    notices: list[Notice]
    how: dict[str, str]  # the format, encoding and so on that the file was read with


def read_table(content: bytes, options: ReadOptions, limits: ReadLimits) -> Parsed:
    content = unpack(content, limits)
    if content.startswith(PARQUET):
        parsed = _from_parquet(content, options, limits)
    else:
        read = read_workbook if content.startswith((ZIP, XLS)) else read_delimited
        parsed = _from_grid(read(content, options, limits), options, limits)
    return _without_row_numbers(parsed)


def _from_parquet(content: bytes, options: ReadOptions, limits: ReadLimits) -> Parsed:
    notices: list[Notice] = []
    sources = read_parquet(content, options, limits, notices)
    reader = ColumnReader(options, lambda row: f"row {row + 1}", plain_csv=True)
    reader.require_named([source.name for source in sources])
    while sources:
        reader.add(sources.pop(0))
    table, remarks, how = reader.finish()
    return Parsed(table, notices + remarks, {"format": "parquet"} | how)


def _from_grid(grid: Grid, options: ReadOptions, limits: ReadLimits) -> Parsed:
    layout = find_table(grid, options)
    rows = layout.rows
    limits.require_shape(len(rows), len(layout.names))
    reader = ColumnReader(
        options,
        lambda row: f"{grid.place(rows[row])} (row {row + 1} of the data)",
        plain_csv=grid.how.get("separator") in ("comma", "space", "none"),
    )
    reader.require_named(list(layout.names.values()))
    for position, name in layout.names.items():
        # The text is let go as its column is read, so that the two are never whole together.
        cells, grid.columns[position] = pick(grid.columns[position], rows), None
        reader.add(Source(name, cells, "numbers" if position in grid.with_numbers else None))
    table, remarks, how = reader.finish()
    if options.last_row is None and ends_in_sums(table):
        raise ambiguous_total(grid, rows[-1], "holds the sums of the rows above")
    return Parsed(table, grid.notices + remarks, grid.how | how)


def _without_row_numbers(parsed: Parsed) -> Parsed:
    """R and pandas write them unasked, and `y ~ .` would take them for a predictor."""
    table = parsed.table
    if table.column_names[0] != ROW_NAMES or table.num_columns == 1:
        return parsed
    first = table.column(0)
    if first.type != pa.int64() or first[0].as_py() not in (0, 1) or first.null_count:
        return parsed
    if (np.diff(as_numpy(first)) != 1).any():
        return parsed
    notice = Notice("columns_left_out", "The first column only numbers the rows, and was left out.")
    return Parsed(table.remove_column(0), [*parsed.notices, notice], parsed.how)
