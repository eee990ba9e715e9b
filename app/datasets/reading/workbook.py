"""A sheet of an Excel or OpenDocument workbook becomes a grid."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice, repeat, zip_longest
from string import ascii_letters, digits
from typing import Any
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import python_calamine as calamine

from app.datasets.reading.archives import PIECE, ZIP, refusing_damage, workbook_format
from app.datasets.reading.grid import BATCH_CELLS, MARGIN, Block, Grid
from app.datasets.reading.options import ReadLimits, ReadOptions
from app.datasets.reading.strings import characters, quoted
from core.errors import InputError, listed, suggest

XLS = b"\xd0\xcf\x11\xe0"
_CELL_BYTES = 32  # what calamine takes for each cell of a sheet's rectangle, even an empty one
_FILLED_CELL = re.compile(rb"""r=(?<=\sr=)["']([A-Za-z]{1,9}\d{1,12})["'][^<>]{0,200}+(?<!/)>""")


def read_workbook(content: bytes, options: ReadOptions, limits: ReadLimits) -> Grid:
    with_numbers: set[int] = set()
    with refusing_damage("a workbook", calamine.CalamineError):
        form = _require_size(content, limits) if content.startswith(ZIP) else "xls"
        try:
            book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
            sheet = _choose_sheet(book, options.sheet, with_merges=form != "ods")
            limits.require_shape(sheet.height, sheet.width, 2 * MARGIN)
            grid = Grid.of(list(_blocks(sheet, with_numbers, limits)))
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
                        names = pa.array(cells, pa.binary()).view(pa.string())  # such as B12
                        numbers = pc.ascii_ltrim(names, ascii_letters).cast(pa.int64())
                        letters = pc.ascii_rtrim(names, digits).unique().to_pylist()
                        rows = max(rows, pc.max(numbers).as_py())
                        columns = max(columns, *map(_column_number, letters))
                        limits.require_expanded(rows * columns * _CELL_BYTES)
                    overlap = piece[-256:]
        if form := workbook_format(archive):
            return form
    raise InputError("unreadable_file", "The archive holds another one. Send the file inside.")


def _column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(letters.upper()[::-1]))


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


def _blocks(
    sheet: calamine.CalamineSheet, with_numbers: set[int], limits: ReadLimits
) -> Iterator[Block]:
    """Each cell as a CSV file would have it."""
    rows, done, size = _rows(sheet), 0, 0
    while batch := list(islice(rows, max(BATCH_CELLS // max(sheet.width, 1), 1))):
        width = max(map(len, batch))
        limits.require_shape(done + len(batch), width, 2 * MARGIN)
        columns = []
        for position, cells in enumerate(zip_longest(*batch, fillvalue="")):
            objects = np.fromiter(cells, object, len(cells))
            is_float = np.fromiter(map(isinstance, cells, repeat(float)), bool, len(cells))
            numbers = np.where(is_float, objects, 0.0).astype(float)
            if (numbers != np.rint(numbers)).any():
                with_numbers.add(position)
            # In this range Arrow writes a number as Python does, and five times as fast.
            is_other = ~(
                is_float & (abs(numbers) < 1e9) & ((abs(numbers) >= 1e-4) | (numbers == 0))
            )
            others = list(map(_written, objects[is_other]))
            text = pa.array(numbers).cast(pa.string())
            size += len(characters(text)) + sum(map(len, others))
            limits.require_expanded(size)
            columns.append([pc.replace_with_mask(text, is_other, pa.array(others, pa.string()))])
        yield Block(columns, np.arange(len(batch)) + done + 1, np.array(list(map(len, batch))))
        done += len(batch)


def _rows(sheet: calamine.CalamineSheet) -> Iterator[list[Any]]:
    """A cell that is merged down a column counts for all its rows."""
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
        yield cells


def _written(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell.value if isinstance(cell, calamine.CellError) else str(cell)
