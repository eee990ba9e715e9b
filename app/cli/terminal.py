"""A report and a progress bar in a terminal. Only `Text` reaches Rich, which so reads no markup."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import StringIO
from threading import Timer
from typing import TYPE_CHECKING

from app.reports.content import Report, Table, printable
from core import progress

if TYPE_CHECKING:
    from rich.console import Console

_PATIENCE = 0.5  # seconds of work before a bar appears
_WIDEST_PROSE = 100
_GAP = 2


@contextmanager
def progress_bar() -> Iterator[None]:
    """On standard error, if that is a terminal, and wiped away afterwards."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = ("Working", BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task("", total=None)  # it pulses until some share is known to be done
    timer = Timer(_PATIENCE, bar.start)
    try:
        timer.start()
        with progress.reporting(lambda done: bar.update(task, total=1, completed=done)):
            yield
    finally:
        timer.cancel()
        timer.join()
        if bar.live.is_started:
            bar.stop()


def summary(report: Report) -> str:
    """The conclusion, the warnings and the main tables, laid out for standard output."""
    from rich.console import Console

    console = Console(file=(text := StringIO()), force_terminal=sys.stdout.isatty() or None)
    _prose(console, " · ".join([report.title, *report.facts]), "dim")
    for finding in report.findings:
        console.line()
        _prose(console, finding.headline, "bold green" if finding.sure else "bold")
        _prose(console, finding.detail)
    for caution in report.warnings:
        if not caution.aside:
            console.line()
            _prose(console, f"Warning: {caution.message}", "yellow")
    for table in report.tables:
        if not table.detail:
            console.line()
            _prose(console, table.title, "bold")
            _table(console, table)
            _prose(console, table.note, "dim")
    if asides := [caution for caution in report.warnings if caution.aside]:
        console.line()
        _prose(console, "Warnings about criteria that the conclusion does not use", "bold")
        for caution in asides:
            _prose(console, f"- {caution.message}")
    return text.getvalue()


def _prose(console: "Console", text: str, style: str = "") -> None:
    from rich.text import Text

    if text:
        for line in Text(printable(text), style).wrap(console, min(console.width, _WIDEST_PROSE)):
            line.rstrip()
            console.print(line)


def _table(console: "Console", table: Table) -> None:
    """A terminal gets as many columns at a time as fit, so that no number is cut or broken."""
    from rich.cells import cell_len
    from rich.text import Text

    rows = [list(map(printable, row)) for row in (table.columns, *table.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    room = console.width if sys.stdout.isatty() else sys.maxsize
    if sum(widths) + _GAP * (len(widths) - 1) > room:
        for position in table.text_columns:
            widths[position] = min(widths[position], max((room - _GAP) // 2, 2))

    for count, part in enumerate(_parts(widths, room)):
        console.line(min(count, 1))
        for number, row in enumerate(rows):
            cells = [
                Text(row[at], "" if number else "underline").wrap(console, widths[at] or 1)
                for at in part
            ]
            for depth in range(max(map(len, cells))):
                pieces = [cell[depth] if depth < len(cell) else Text() for cell in cells]
                for at, piece in zip(part, pieces, strict=True):
                    piece.rstrip()
                    piece.align("left" if at in table.text_columns else "right", widths[at])
                line = Text(" " * _GAP).join(pieces)
                line.rstrip()
                console.print(line, soft_wrap=True)


def _parts(widths: list[int], room: int) -> Iterator[list[int]]:
    """Runs of columns that fit side by side, each led by the first, which names the rows."""
    part = [0]
    for position in range(1, len(widths)):
        if len(part) > 1 and sum(widths[at] + _GAP for at in part) + widths[position] > room:
            yield part
            part = [0]
        part.append(position)
    yield part
