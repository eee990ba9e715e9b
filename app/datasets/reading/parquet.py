"""A Parquet file's columns. Those of strings are then read as any file's text is."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet, types

from app.datasets.reading.archives import refusing_damage
from app.datasets.reading.columns import Source
from app.datasets.reading.dates import MICROSECONDS_A_DAY
from app.datasets.reading.names import name_columns
from app.datasets.reading.options import ReadLimits, ReadOptions
from app.datasets.reading.strings import quoted, trimmed
from core.errors import InputError, Notice, listed

PARQUET = b"PAR1"


def read_parquet(
    content: bytes, options: ReadOptions, limits: ReadLimits, notices: list[Notice]
) -> list[Source]:
    with refusing_damage("Parquet", pa.ArrowException):
        file = parquet.ParquetFile(pa.BufferReader(content))
        limits.require_shape(file.metadata.num_rows, file.metadata.num_columns)
        fields = list(file.schema_arrow)
        usable = [position for position, field in enumerate(fields) if _is_usable(field.type)]
        if not (usable and file.metadata.num_rows):
            raise InputError("no_data", "The file has no rows of numbers, text or dates.")
        if others := [quoted(field.name) for field in fields if not _is_usable(field.type)]:
            message = f"Left out, as neither numbers, text nor dates: columns {listed(others)}."
            notices.append(Notice("columns_left_out", message))
        # Pandas writes an index without a name last, under this one.
        usable.sort(key=lambda position: fields[position].name != "__index_level_0__")
        headings = [fields[at].name.replace("__index_level_0__", "") for at in usable]
        names = name_columns(headings, notices)
        columns = _read_columns(content, file, usable, limits)
        return [
            _source(name, fields[position].type, cells, name in options.text)
            for name, position, cells in zip(names, usable, columns, strict=True)
        ]


def _is_usable(kind: pa.DataType) -> bool:
    opaque = isinstance(kind, pa.BaseExtensionType) or types.is_fixed_size_binary(kind)
    return types.is_decimal(kind) or not (types.is_nested(kind) or opaque)


def _read_columns(
    content: bytes, file: parquet.ParquetFile, positions: list[int], limits: ReadLimits
) -> Iterator[pa.ChunkedArray]:
    """Strings stay in their dictionaries until the size that they come to is known."""
    metadata, schema = file.metadata, file.schema_arrow
    groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
    limits.require_shape(sum(group.num_rows for group in groups), len(positions))
    limits.require_expanded(sum(group.total_byte_size for group in groups))
    packed = parquet.ParquetFile(
        pa.BufferReader(content), metadata=metadata, read_dictionary=range(metadata.num_columns)
    )
    size = 0
    for position in positions:
        name = schema.field(position).name
        try:
            table = packed.read([name], use_threads=False)
        except OSError:  # Arrow cannot read delta-encoded strings into a dictionary
            table = file.read([name], use_threads=False)
        cells = table.column(table.schema.get_all_field_indices(name)[_repeat(schema, position)])
        cells.validate(full=True)
        if len(cells) != metadata.num_rows:
            raise ValueError("a column lacks some rows")
        for chunk in cells.chunks:
            size += chunk.nbytes
            if types.is_dictionary(chunk.type) and not types.is_primitive(chunk.type.value_type):
                size += pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0
        limits.require_expanded(size)
        yield cells


def _repeat(schema: pa.Schema, position: int) -> int:
    """How many earlier columns have the same name."""
    return int(sorted(schema.get_all_field_indices(schema.field(position).name)).index(position))


def _source(name: str, kind: pa.DataType, column: pa.ChunkedArray, as_text: bool) -> Source:
    is_factor = types.is_dictionary(kind)
    if types.is_dictionary(column.type):
        inner = column.type.value_type
        if not types.is_primitive(inner):  # one chunk of short strings may expand past 2 GiB
            column = column.cast(pa.dictionary(pa.int32(), inner := pa.large_string()))
        column = column.cast(kind := inner)
    cells = column.combine_chunks()
    if not as_text:
        if types.is_date(kind) or types.is_timestamp(kind):
            moments = cells.cast(pa.timestamp("us", getattr(kind, "tz", None)), safe=False)
            days = pc.divide(_floats(moments.cast(pa.int64())), float(MICROSECONDS_A_DAY))
            return Source(name, days, holds="dates")
        if types.is_duration(kind):
            per_second = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}[kind.unit]
            return Source(name, pc.divide(_floats(cells.cast(pa.int64())), per_second))
        if types.is_floating(kind):
            return Source(name, _floats(cells))
        if types.is_boolean(kind):
            return Source(name, cells)
        if types.is_integer(kind) and kind != pa.uint64():
            return Source(name, cells.cast(pa.int64()))
    text = trimmed(cells.cast(pa.large_string()))
    holds_numbers = types.is_decimal(kind) or types.is_integer(kind)
    return Source(name, text, "labels" if is_factor else "numbers" if holds_numbers else None)


def _floats(values: pa.Array) -> pa.Array:
    return values.cast(pa.float64(), safe=False)
