"""CSV and its relatives become a grid."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from app.datasets.reading.encoding import as_utf8
from app.datasets.reading.grid import MARGIN, Block, Grid, Record, gather
from app.datasets.reading.options import SEPARATORS, ReadLimits, ReadOptions
from core.errors import InputError, Notice, TooLargeError

_LONGEST_ROW = 2**22  # characters
_DECLARATION = re.compile(rb'"?sep=([\t -~])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_OTHER_FORMAT = re.compile(rb'\s*(<[!?]|<html|<table|\{\s*"|\[\s*[{[]|%PDF)', re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?[\d.]*,?\d[\d.]*([eE][-+]?\d+)?")


def read_delimited(content: bytes, options: ReadOptions, limits: ReadLimits) -> Grid:
    text, encoding, notices = as_utf8(content, options.encoding)
    if _OTHER_FORMAT.match(text) or re.search(rb"[\x01-\x08]", text[:4096]):
        detail = "The file is not CSV, TSV, Excel, OpenDocument or Parquet. Save it as one of them."
        raise InputError("unreadable_file", detail)
    if 3 * text.count(b"\0", 0, 4096) > len(text[:4096]):
        detail = "The file is full of zero bytes. If it is text, try encoding=utf-16-le."
        raise InputError("unreadable_file", detail)
    lines = text.count(b"\n") or text.count(b"\r")
    limits.require_shape(lines, 1, 2 * MARGIN)
    declared = _DECLARATION.match(text)
    if declared:
        text = text[declared.end() :]
    if options.separator:
        separator = SEPARATORS[options.separator]
    elif declared and declared[1] != b'"':
        separator = declared[1].decode()
    else:
        separator = _find_separator(text)

    blocks = None
    with suppress(pa.ArrowInvalid, _OpenQuote):
        blocks = _read_regular(text, lines, separator, limits)
    grid = Grid.of(blocks or list(gather(_records(text, separator), limits)))
    name = next((name for name, mark in SEPARATORS.items() if mark == separator), separator)
    grid.how = {"format": "csv", "encoding": encoding, "separator": name if separator else "none"}
    grid.notices = notices
    if (spanning := np.flatnonzero(np.diff(grid.lines) > 1)).size:
        message = (
            f"Rows that span several lines inside quotes: {spanning.size:,}, the first on"
            f" {grid.place(spanning[0])}. If those lines are rows, remove the quotes."
        )
        notices.append(Notice("multiline_cells", message))
    return grid


class _OpenQuote(InputError):
    """A quote takes in the lines after it, and is not closed at the end of a cell."""


def _records(text: bytes, separator: str, line: int = 1) -> Iterator[Record]:
    """Rows of any width. Without a separator, each is one cell."""
    stream = io.TextIOWrapper(io.BytesIO(text), "utf-8")
    taken: list[str] = []  # the lines of the row being read
    size = 0

    def feed() -> Iterator[str]:
        nonlocal size
        while part := stream.readline(_LONGEST_ROW + 1):
            size = len(part) + (size if taken else 0)
            if size > _LONGEST_ROW:
                detail = f"Line {line} has more than {_LONGEST_ROW:,} characters, the limit."
                raise TooLargeError("dataset_too_large", detail)
            taken.append(part)
            yield part.strip(" \n") + "\n" if separator == " " else part
        taken.append("")  # so that a quote still open spans two lines
        yield ""

    dialect: dict = {"delimiter": separator or "\x1f", "skipinitialspace": True}
    try:
        for cells in csv.reader(feed(), **dialect):
            if len(taken) > 1:
                # Leniency about quotes is harmless within a line, but across lines it loses rows.
                list(csv.reader(taken, strict=True, **dialect))
            if taken != [""]:
                yield line, cells
            line += len(taken)
            taken.clear()
    except csv.Error:
        detail = (
            f"On line {line}, a quote opens a cell and is not closed at its end, or a cell has more"
            f' than {csv.field_size_limit():,} characters. Inside quotes, write a quote as "".'
        )
        raise _OpenQuote("bad_quote", detail) from None


def _find_separator(text: bytes) -> str:
    """The one that gives the most of the first rows the same width."""

    def first_rows(separator: str) -> list[list[str]]:
        rows: list[list[str]] = []
        with suppress(_OpenQuote):
            for _, cells in islice(_records(text, separator), MARGIN):
                if "".join(cells).strip():
                    rows.append(list(cells))
        return rows

    def agreement(separator: str) -> int:
        rows = first_rows(separator)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        # A header that lacks only a separator at its end, or R's row names, agrees too.
        short_header = bool(rows) and len(rows[0]) > 1 and separator != ","
        return max(
            (n + (short_header and len(rows[0]) == width - 1) for width, n in widths.items()),
            default=0,
        )

    best = max("\t;|,", key=agreement)  # the comma loses a tie, since it is also a decimal mark
    rows = first_rows(best)
    if best == "," and rows and len(rows[0]) == 1:
        numbers = sum(bool(_NUMBER.fullmatch(",".join(row).strip())) for row in rows[1:])
        if 2 * numbers >= len(rows) and all(_NUMBER.match(r[0]) for r in rows if len(r) > 1):
            return ""  # one column, with decimal commas
    if any(len(row) > 1 for row in rows[:1]) or agreement(best) > 1:
        return best
    rows = first_rows(" ")
    widths = {len(row) for row in rows[1:]}
    if len(widths) != 1 or len(rows[0]) < 2 or widths - {len(rows[0]), len(rows[0]) + 1}:
        return ""
    # Without a number after a space, it may be a name, or a number and its unit.
    return " " if any(map(_NUMBER.fullmatch, rows[1][1:])) else ""


def _read_regular(
    text: bytes, lines: int, separator: str, limits: ReadLimits
) -> list[Block] | None:
    """Arrow reads the middle of a long file ten times as fast, if each line there is a full row."""
    has_quotes = b'"' in text
    if lines < 3 * MARGIN or separator == " " or b"\n" not in text:
        return None
    if has_quotes and f'{separator} "'.encode() in text:  # which Arrow takes for no quote
        return None
    start, end = 0, len(text)
    for _ in range(MARGIN):
        start, end = text.index(b"\n", start) + 1, text.rindex(b"\n", 0, end)
    head = list(gather(_records(text[:start], separator), limits))
    width = int(np.bincount(np.concatenate([block.widths for block in head])[-20:]).argmax()) or 1
    limits.require_shape(lines, width, 2 * MARGIN)
    names = list(map(str, range(width)))
    # One line of the tail is read too, which a quote left open before it would take in.
    table = arrow_csv.read_csv(
        pa.BufferReader(pa.py_buffer(text)[start : text.index(b"\n", end + 1) + 1]),
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=2 * _LONGEST_ROW),
        arrow_csv.ParseOptions(
            delimiter=separator or "\x1f", newlines_in_values=has_quotes, ignore_empty_lines=False
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    rows = lines - 2 * MARGIN + 1
    if table.num_rows != rows + 1 or text.count(b"\r", 0, start) > text.count(b"\r\n", 0, start):
        return None
    columns = [column.chunks for column in table.slice(0, rows).columns]
    middle = Block(columns, np.arange(rows) + MARGIN + 1, np.full(rows, width))
    tail = gather(_records(text[end + 1 :], separator, MARGIN + rows + 1), limits)
    return [*head, middle, *tail]
