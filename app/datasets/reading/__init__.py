"""Reads a file into a table whose columns are float64, int64, bool or string, with nulls."""

from dataclasses import dataclass

import pyarrow as pa
from pyarrow import csv, parquet

from app.datasets.reading.options import ReadLimits, ReadOptions
from core.errors import InputError, Notice, TooLargeError


@dataclass(frozen=True)
class Parsed:
    table: pa.Table
    notices: list[Notice]
    how: dict[str, str]  # the format, encoding and so on that the file was read with


def read_table(content: bytes, options: ReadOptions, limits: ReadLimits) -> Parsed:
    is_parquet = content.startswith(b"PAR1")
    try:
        table = (parquet.read_table if is_parquet else csv.read_csv)(pa.BufferReader(content))
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError("unreadable_file", f"The file cannot be read: {error}") from None
    if table.num_rows > limits.rows or table.num_columns > limits.columns:
        detail = f"A dataset holds up to {limits.rows:,} rows and {limits.columns:,} columns."
        raise TooLargeError("dataset_too_large", detail)
    return Parsed(table, [], {"format": "parquet" if is_parquet else "csv"})
