"""Where the table is in a grid: its header, its rows, and what is written around them."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.datasets.reading.grid import MARGIN, Grid, pick
from app.datasets.reading.looks import NOTE, VALUE, Row, is_word, value_columns
from app.datasets.reading.names import name_columns
from app.datasets.reading.options import ReadOptions
from app.datasets.reading.strings import as_numpy, quoted
from app.datasets.reading.totals import find_end, tell_of_subtotals
from core.arrays import Array
from core.errors import InputError, Notice

_DASHES = re.compile(r"[-–—－−=]*|[(\[][-–—－−][)\]]")


@dataclass(frozen=True)
class Layout:
    names: dict[int, str]  # by position in the grid
    rows: Array


def find_table(grid: Grid, options: ReadOptions) -> Layout:
    """Whatever is left out is told in the grid's notices."""
    empty = _empty_rows(grid)
    skipped = np.isin(grid.lines, [line for line in options.skip_rows if 0 < line < 2**31])
    rows = np.flatnonzero(~empty & ~skipped & (grid.lines <= (options.last_row or np.inf)))
    if not rows.size:
        raise InputError("no_data", "The file has no rows.")
    header = None
    if options.header_row != 0:
        at = _given_header(grid, rows, options) if options.header_row else _find_header(grid, rows)
        _leave_out(grid, rows[:at], "above the header", "header_row")
        header, rows = int(rows[at]), rows[at + 1 :]
        grid.how["header_row"] = str(grid.lines[header])
        rows = _without_dashes(grid, _without_repeats(grid, header, rows), options)
    if not rows.size:
        detail = (
            "The file has a header, but no rows below it. If curl sends it, use --data-binary"
            " @FILE or -F file=@FILE: -d drops the line ends, and without the @ only the name is"
            " sent."
        )
        raise InputError("no_data", detail)
    if options.last_row is None:
        end = find_end(grid, rows)
        _leave_out(grid, rows[end:], "as notes or totals below the data", "last_row")
        rows = rows[:end]
    if (gaps := np.flatnonzero(empty[rows[0] : rows[-1]]) + rows[0]).size:
        message = f"Empty rows left out: {gaps.size:,}, the first on {grid.place(gaps[0])}."
        grid.notices.append(Notice("empty_rows", message))
    tell_of_subtotals(grid, rows)

    headings = _headings(grid, header, rows, options)
    used = [at for at, name in enumerate(headings) if name or _is_filled(grid.columns[at], rows)]
    if header is None:
        names = [f"column_{number}" for number in range(1, len(used) + 1)]
    else:
        names = name_columns([headings[at] for at in used], grid.notices)
    return Layout(dict(zip(used, names, strict=True)), rows)


def _empty_rows(grid: Grid) -> Array:
    empty = np.ones(len(grid.lines), bool)
    for column in grid.columns:
        if empty.any():
            empty &= as_numpy(pc.binary_length(column)) == 0
    return empty


def _is_filled(column: pa.ChunkedArray, rows: Array) -> bool:
    return bool(pc.max(pc.binary_length(pick(column, rows))).as_py())


def _given_header(grid: Grid, rows: Array, options: ReadOptions) -> int:
    if not (found := np.flatnonzero(grid.lines[rows] == options.header_row)).size:
        detail = f"There is no header on {grid.unit} {options.header_row}: it is empty or left out."
        raise InputError("bad_option", detail, ("header_row",))
    return int(found[0])


def _find_header(grid: Grid, rows: Array) -> int:
    """The first row that is as wide as a table's, unless it may be data."""
    top = grid.cells(rows[:MARGIN])
    filled = np.array([[bool(cell) for cell in row] for row in top])
    used = np.flatnonzero(2 * filled[len(top) // 2 :].sum(axis=0) >= (len(top) + 1) // 2)
    width = np.median(grid.widths[rows[len(top) // 2 : MARGIN]])

    def is_title(at: int) -> bool:
        first, count = next(filter(None, top[at])), filled[at].sum()
        if used.size > 1 and filled[at, used[1:]].all() and not filled[at, used[0]]:
            return False  # all but the row names
        if count < max(used.size, 2) and NOTE.match(first):
            return True
        is_detail = count == 2 and first.endswith((":", "："))
        is_narrow = grid.widths[rows[at]] < width - 1 or 2 * count <= used.size
        return bool(is_narrow or (is_detail and used.size > 2))

    at = next((at for at in range(len(top) - 1) if not is_title(at)), 0)
    # A title as wide as the table shows itself by a gap, with the columns' names below it.
    after_gaps = np.flatnonzero(np.diff(rows[:MARGIN]) > 1) + 1
    for below in after_gaps[after_gaps > at][:1]:
        valued = value_columns(top[below + 1 : below + 21])
        has_names = valued and all(is_word(top[below][column]) for column in valued)
        is_wider = filled[below].sum() > filled[:below].sum(axis=1).max()
        if has_names and (is_wider or used.size == 1):
            at = below
    names = [top[at][column] for column in value_columns(top[at + 1 : at + 21])]
    if any(map(VALUE.fullmatch, names)) and not any(map(is_word, names)):
        line = grid.lines[rows[at]]
        detail = (
            f"The header should be {grid.place(rows[at])}, but {_quoted_row(top[at])} looks like"
            f" data. Set header_row={line} if these are the names, header_row=0 if the file has"
            " none, or header_row to the line that has them."
        )
        raise InputError("ambiguous_header", detail, ("header_row",))
    return at


def _without_repeats(grid: Grid, header: int, rows: Array) -> Array:
    """Files that were joined end to end have the header again at each seam."""
    names = grid.cells(np.array([header]))[0]
    if sum(map(is_word, names)) < 2:  # a row of data may match so few by chance
        return rows
    repeats = rows
    for column, name in zip(grid.columns, names, strict=True):
        if repeats.size:
            same = pc.is_in(pick(column, repeats), pa.array([name, f"\ufeff{name}"]))
            repeats = repeats[as_numpy(same)]
    if not repeats.size:
        return rows
    message = (
        f"Repeats of the header left out: {repeats.size:,}, the first on {grid.place(repeats[0])}."
    )
    grid.notices.append(Notice("rows_left_out", message))
    return np.setdiff1d(rows, repeats, assume_unique=True)


def _without_dashes(grid: Grid, rows: Array, options: ReadOptions) -> Array:
    """Right below the header, a row of nothing but dashes is a rule, or says "no unit"."""
    if rows.size < 2 or len(grid.columns) < 2:
        return rows
    (first,) = grid.cells(rows[:1])
    if not all(_DASHES.fullmatch(cell) and cell not in options.missing for cell in first):
        return rows
    below = grid.cells(rows[1:MARGIN])
    dashed, valued = {at for at, cell in enumerate(first) if cell}, set(value_columns(below))
    if not dashed & valued or any(row[at] == first[at] for row in below for at in dashed - valued):
        return rows  # they may be labels, as beside +
    _leave_out(grid, rows[:1], "as units or a rule", f"missing={first[min(dashed)]}")
    return rows[1:]


def _headings(grid: Grid, header: int | None, rows: Array, options: ReadOptions) -> list[str]:
    """One for each column of the grid, once every row is known to line up with them."""
    widths = grid.widths[rows]
    usual = int(np.bincount(widths).argmax())
    headings = [""] * len(grid.columns)
    needed = allowed = usual
    if header is not None:
        headings = list(grid.cells(np.array([header]))[0])
        needed = max(at for at, heading in enumerate(headings, 1) if heading)
        allowed = int(grid.widths[header])
        if usual == allowed + 1 and (widths == usual).all():
            if not _is_filled(grid.columns[allowed], rows):
                allowed = usual  # each row ends with a separator
            elif grid.how.get("separator") != "comma":  # where it may be a decimal comma
                headings, allowed = ["", *headings[:-1]], usual  # R's write.table
    wrong = (widths > allowed) | ((widths < needed) & (not options.pad_rows))
    if wrong.any():
        at = int(wrong.argmax())
        cure = (
            "Put quotes around any cell that holds the separator"
            if widths[at] > allowed
            else "Set pad_rows=true if the cells at its end are missing values"
        )
        detail = (
            f"Line {grid.lines[rows[at]]}, {_quoted_row(grid.cells(rows[at : at + 1])[0])}, has"
            f" {widths[at]} cells where the table has {allowed}. {cure}, or set"
            f" skip_rows={grid.lines[rows[at]]} to leave it out. If the separator or the header"
            " was mistaken, set separator or header_row."
        )
        raise InputError("ragged_data", detail, row=at + 1)
    return headings


def _leave_out(grid: Grid, rows: Array, where: str, option: str) -> None:
    if rows.size:
        shown = zip(rows, grid.cells(rows[:3]), strict=False)
        lines = ", ".join(f"{grid.place(row)} ({_quoted_row(cells)})" for row, cells in shown)
        more = f" and {rows.size - 3:,} more" if rows.size > 3 else ""
        message = f"Left out {where}: {lines}{more}. To change that, set {option}."
        grid.notices.append(Notice("rows_left_out", message))


def _quoted_row(row: Row) -> str:
    return quoted(" | ".join(filter(None, row)))
