"""A file's cells as text, before anything is known of its header or its types."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np
import pyarrow as pa

from app.datasets.reading.options import ReadLimits
from app.datasets.reading.strings import trimmed
from core.arrays import Array
from core.errors import Notice

MARGIN = 200  # the rows at each end among which titles, the header and notes are sought
BATCH_CELLS = 200_000

Record = tuple[int, Sequence[str]]  # the line on which a row starts, and its cells


@dataclass(frozen=True)
class Block:
    """Consecutive rows."""

    columns: list[list[pa.Array]]  # each in chunks
    lines: Array  # where each row starts in the file, from 1
    widths: Array  # how many cells each row had there


@dataclass
class Grid:
    columns: list[pa.ChunkedArray]  # trimmed, and "" where a row has no such cell
    lines: Array
    widths: Array
    how: dict[str, str] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)
    unit: str = "line"  # what the file's own program calls a row
    with_numbers: set[int] = field(default_factory=set)  # columns that the file itself types so

    @classmethod
    def of(cls, blocks: list[Block]) -> "Grid":
        """Empties `blocks`, so that the grid alone holds the cells."""
        columns = []
        for position in range(max((len(block.columns) for block in blocks), default=0)):
            chunks: list[pa.Array] = []
            for block in blocks:
                if position < len(block.columns):
                    chunks += map(trimmed, block.columns[position])
                    block.columns[position] = []
                else:
                    chunks.append(pa.repeat("", len(block.lines)))
            columns.append(pa.chunked_array(chunks, pa.string()))
        none = np.empty(0, int)
        lines = np.concatenate([none, *(block.lines for block in blocks)])
        return cls(columns, lines, np.concatenate([none, *(block.widths for block in blocks)]))

    def cells(self, rows: Array) -> list[tuple[str, ...]]:
        """A few rows, as Python's strings."""
        return list(zip(*(pick(column, rows).to_pylist() for column in self.columns), strict=True))

    def place(self, row: int) -> str:
        return f"{self.unit} {self.lines[row]}"


def pick(column: pa.ChunkedArray, rows: Array) -> pa.ChunkedArray:
    """`rows` ascend. Slicing first spares Arrow from joining every chunk."""
    span = column.slice(rows[0], rows[-1] - rows[0] + 1)
    return span if len(span) == len(rows) else span.take(rows - rows[0])


def gather(records: Iterable[Record], limits: ReadLimits) -> Iterator[Block]:
    """Packs rows into columns a batch at a time, stopping at the limits."""
    batch: list[Record] = []
    width = size = 0
    for count, record in enumerate(records, 1):
        batch.append(record)
        size += sum(map(len, record[1]))
        if len(record[1]) > width or len(batch) * width >= BATCH_CELLS:
            width = max(width, len(record[1]))
            limits.require_shape(count, width, 2 * MARGIN)
            limits.require_expanded(size)
        if len(batch) * width >= BATCH_CELLS:
            yield _packed(batch)
            batch = []
    if batch:
        yield _packed(batch)


def _packed(batch: list[Record]) -> Block:
    lines, rows = zip(*batch, strict=True)
    columns = [[pa.array(cells, pa.string())] for cells in zip_longest(*rows, fillvalue="")]
    return Block(columns, np.array(lines), np.array(list(map(len, rows))))
