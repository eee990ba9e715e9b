"""Notes and totals, below the data or among it."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.datasets.reading.grid import MARGIN, Grid, pick
from app.datasets.reading.looks import NOTE, is_word, value_columns
from app.datasets.reading.strings import as_numpy, quoted
from core.arrays import Array
from core.errors import InputError, Notice

_TOTAL = (
    r"(?i)^((grand |sub-?)?totals?|sum|summe|gesamt(summe|ergebnis)?|insgesamt|totaal|totale"
    r"|total général|合計|総計|小計|計) ?[:：]?$"
)
_AVERAGE = r"(?i)^(mean|average|avg|median|mittelwert|moyenne|平均) ?[:：]?$"


def find_end(grid: Grid, rows: Array) -> int:
    """How many of the rows come before the notes and totals."""
    bottom = grid.cells(rows[-MARGIN:])
    start = len(rows) - len(bottom)
    body = bottom[: (len(bottom) + 1) // 2][-20:]
    valued = value_columns(body)
    used = sum(map(any, zip(*body, strict=True)))
    width = grid.widths[rows[0]]
    end = unsure = len(rows)
    # An unsure row is left out only with a sure one above it.
    for at in range(len(rows) - 1, start, -1):
        (column, first), *rest = ((c, cell) for c, cell in enumerate(bottom[at - start]) if cell)
        is_apart = rows[at] > rows[at - 1] + 1
        is_label = any(row[column] == first for row in bottom[: at - start])
        if is_label or not is_word(first):
            break
        if valued and (used > 1 or is_apart) and re.match(_TOTAL, first):
            end = at
        elif valued and used > 1 and re.match(_AVERAGE, first):
            end, unsure = (at, unsure) if is_apart or column in valued else (end, at)
        elif len(rest) > 1 or (rest and rest[0][0] in valued and not first.endswith(":")):
            break
        elif NOTE.match(first) and (used > 1 or valued):
            end = at
        elif used > 1 and (not rest or first.endswith(":")):
            signs = (is_apart, " " in first, column in valued, grid.widths[rows[at]] < width)
            end = at if sum(signs) > 1 else end
    if unsure < end:
        raise ambiguous_total(grid, rows[unsure], "may be a summary of the rows above")
    return end


def ambiguous_total(grid: Grid, row: int, why: str) -> InputError:
    line = grid.lines[row]
    detail = (
        f"{grid.place(row).capitalize()} {why}. Set last_row={line - 1} to leave it out, or"
        f" last_row={line} to keep it as data."
    )
    return InputError("ambiguous_total", detail, ("last_row",))


def tell_of_subtotals(grid: Grid, rows: Array) -> None:
    for column in grid.columns[:2]:
        cells = pick(column, rows)
        if (at := pc.index(pc.match_substring_regex(cells, _TOTAL), True).as_py()) >= 0:
            message = (
                f"{grid.place(rows[at]).capitalize()} says {quoted(cells[at].as_py())}, and was"
                " kept as data. List any rows of totals in skip_rows."
            )
            grid.notices.append(Notice("totals_kept", message))


def ends_in_sums(table: pa.Table) -> bool:
    """Whether the last row is a total, with no label or an unknown one."""
    sums = gaps = 0
    for column in table.columns:
        if not column[-1].is_valid:
            gaps += column.null_count == 1
        elif column.type in (pa.int64(), pa.float64()):
            last = float(column[-1].as_py())
            values = as_numpy(column[:-1].drop_null()).astype(float)
            with np.errstate(all="ignore"):
                if not (last and np.isclose(values.sum(), last, rtol=1e-9, atol=0)):
                    return False
            sums += int(np.count_nonzero(values) > 2)
    return sums > 1 or (sums == 1 and gaps > 0)
