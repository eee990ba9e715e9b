"""A sheet of an Excel or OpenDocument workbook becomes a grid."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any
from zipfile import ZipFile

import python_calamine as calamine

from app.datasets.reading.archives import PIECE, ZIP, refusing_damage, workbook_format
from app.datasets.reading.grid import MARGIN, Grid, Record, gather
from app.datasets.reading.options import ReadLimits, ReadOptions
from app.datasets.reading.strings import listed, quoted
from core.errors import InputError, suggest

XLS = b"\xd0\xcf\x11\xe0"
_CELL_BYTES = 32  # what calamine takes for each cell of a sheet's rectangle, even an empty one
_FILLED_CELL = re.compile(rb"""\sr=["']([A-Za-z]{1,9})(\d{1,12})["'][^<>]{0,200}(?<!/)>""")


def read_workbook(content: bytes, options: ReadOptions, limits: ReadLimits) -> Grid:
    with_numbers: set[int] = set()
    with refusing_damage("a workbook", calamine.CalamineError):
        form = _require_size(content, limits) if content.startswith(ZIP) else "xls"
        try:
            book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
            sheet = _choose_sheet(book, options.sheet, with_merges=form != "ods")
            limits.require_shape(sheet.height, sheet.width, 2 * MARGIN)
            grid = Grid.of(list(gather(_records(sheet, with_numbers), limits)))
        except BaseException as error:
            if type(error).__name__ == "PanicException":  # Rust's, which cannot be imported
                raise ValueError(str(error)) from None
            raise
    grid.how = {"format": form, "sheet": sheet.name}
    grid.unit, grid.with_numbers = "sheet row", with_numbers
    return grid


def _require_size(content: bytes, limits: ReadLimits) -> str:
    """Calamine lays out a whole sheet at once, so its size is first read from the XML."""
    with ZipFile(io.BytesIO(content)) as archive:
        limits.require_expanded(sum(file.file_size for file in archive.infolist()))
        for file in archive.infolist():
            rows = columns = 0
            with archive.open(file) as member:  # which also refuses a size that was understated
                overlap = b""
                while piece := member.read(PIECE):
                    if cells := _FILLED_CELL.findall(overlap + piece):
                        letters, digits = zip(*cells, strict=True)
                        rows = max(rows, *map(int, set(digits)))
                        columns = max(columns, *map(_column_number, set(letters)))
                        limits.require_expanded(rows * columns * _CELL_BYTES)
                    overlap = piece[-256:]
        if form := workbook_format(archive):
            return form
    raise InputError("unreadable_file", "The archive holds another one. Send the file inside.")


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters.upper()[::-1]))


def _choose_sheet(
    book: calamine.CalamineWorkbook, name: str | None, with_merges: bool
) -> calamine.CalamineSheet:
    load = partial(book.get_sheet_by_name, load_merged_cells=with_merges)
    sheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if name is not None:
        if name not in names:
            detail = f"There is no sheet {quoted(name)} among {listed(list(map(quoted, names)))}."
            raise InputError("bad_option", detail + suggest(name, names), ("sheet",))
        return load(name)
    visible = [s.name for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible]
    filled = (sheet for sheet in map(load, visible) if sheet.height)
    if (first := next(filled, None)) is None:
        raise InputError("no_data", "The workbook has no visible sheet with anything in it.")
    if next(filled, None) is not None:
        detail = (
            f"The workbook has several sheets: {listed(list(map(quoted, visible)), 20)}."
            f" Name the one with the data, as in sheet={first.name}."
        )
        raise InputError("ambiguous_sheet", detail, ("sheet",))
    return first


def _records(sheet: calamine.CalamineSheet, with_numbers: set[int]) -> Iterator[Record]:
    """Each cell as a CSV file would have it. One merged down a column counts for all its rows."""
    if sheet.start is None:
        return
    merged: dict[int, list[tuple[int, int]]] = {}
    with suppress(calamine.MergedCellsNotSupported, calamine.MergedCellsNotLoaded):
        for (top, left), (bottom, _) in sheet.merged_cell_ranges:
            merged.setdefault(top, []).append((left - sheet.start[1], bottom))
    carried: dict[int, tuple[Any, int]] = {}
    rows: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
    for row, cells in enumerate(rows):
        for column, bottom in merged.get(row, ()):
            if 0 <= column < len(cells):
                carried[column] = cells[column], bottom
        carried = {column: held for column, held in carried.items() if row <= held[1]}
        for column, (cell, _) in carried.items():
            cells[column] = cell
        with_numbers.update(
            column for column, cell in enumerate(cells) if type(cell) is float and cell % 1
        )
        yield row + 1, list(map(_written, cells))


def _written(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell.value if isinstance(cell, calamine.CellError) else str(cell)
