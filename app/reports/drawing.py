"""A `Chart` as SVG to set in a page.

Each is as wide as a phone, so its text is never shrunk; a wide page sets several side by side.
Margins are fixed, for Matplotlib's layout engines would draw everything twice, and ticks are plain
lines and text, for its own would double the time. Text stays text, in the reader's fonts, so its
width is estimated here and never measured.
"""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from io import StringIO
from typing import Any
from unicodedata import east_asian_width

import matplotlib
import numpy as np
from markupsafe import Markup, escape
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.markers import TICKDOWN
from matplotlib.ticker import MaxNLocator

from app.reports.content import GREY, Chart, Mark, clipped, printable
from app.reports.optional import plot_or_nothing

Limits = tuple[float, float]

# Okabe and Ito's, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_GREY, _INK, _FAINT = "#6b7480", "#1c2430", "#e6e9ee"
_WIDTH, _HEIGHT, _SHORT = 330, 215, 135  # points, each a CSS pixel on a phone
_FONT, _LINE, _ROW, _TICK = 11, 14, 24, 3.5
_MOST_LINES = 4
_STYLE: Any = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "text.color": _INK,
    "text.hinting": "none",
    "font.family": "DejaVu Sans",
    "font.size": _FONT,
    "axes.titley": 1,  # or it would be sought
    "path.simplify_threshold": 0.3,
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


def colour_of(index: int) -> str:
    return _GREY if index == GREY else _COLOURS[index % len(_COLOURS)]


@contextmanager
def drawing() -> Iterator[Callable[[Chart, int], Markup | None]]:
    """Gives a function of a chart and its number in the page. No matplotlibrc has a say."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(dpi=72, frameon=False)
        axes = figure.add_axes((0, 0, 1, 1))
        axes.set_axis_off()
        yield partial(_svg, FigureCanvasSVG(figure), axes)


def _wipe(axes: Axes) -> None:
    """A tenth of the time of `clear`, or of new axes."""
    for artist in (*axes.artists, *axes.lines, *axes.patches, *axes.collections, *axes.texts):
        artist.remove()
    axes.figure.texts.clear()
    axes.relim()
    axes.set_ylim(0, 1)  # upright again
    axes.set_autoscale_on(True)


@plot_or_nothing()
def _svg(canvas: FigureCanvasSVG, axes: Axes, chart: Chart, number: int) -> Markup:
    matplotlib.rcParams["svg.hashsalt"] = str(number)  # or two plots could share an id
    figure = canvas.figure
    _wipe(axes)
    axes.set_xscale("log" if chart.log_x else "linear")
    labels = [
        _wrapped(name, _WIDTH - 36 - _width(value))
        for name, value in zip(chart.rows, chart.values or [""] * len(chart.rows), strict=True)
    ]
    depths = np.cumsum([len(lines) * _LINE + _ROW for lines in labels]) - _ROW * 0.6
    for mark in chart.marks:
        _place(axes, mark, depths)

    below = _wrapped(chart.x, _WIDTH - 20)
    bottom = (6 if chart.x_ticks == () else 24) + _LINE * len(below)
    if labels:
        above, left, height = [], 12.0, depths[-1] + _ROW * 0.6
        _name_rows(axes, labels, depths, chart)
    else:
        above, height = _wrapped(chart.y, _WIDTH - 4), (_SHORT if chart.short else _HEIGHT) - 45
        left = _number_rows(axes, chart)
    right = _number_columns(axes, chart, _WIDTH - left)

    total = bottom + height + 8 + _LINE * len(above)
    figure.set_size_inches(_WIDTH / 72, total / 72)
    axes.set_position((left / _WIDTH, bottom / total, 1 - (left + right) / _WIDTH, height / total))
    for row, line in enumerate(above):
        figure.text(1 / _WIDTH, 1 - (_FONT + row * _LINE) / total, line)
    for row, line in enumerate(reversed(below)):
        figure.text(0.5, (4 + row * _LINE) / total, line, ha="center")

    canvas.print_svg(file := StringIO(), metadata=_NO_METADATA)
    inside = re.sub(r'<g id="[^"]*"', "<g", file.getvalue().partition("</defs>")[2])
    label = escape(printable(clipped(f"{chart.title}. {chart.caption}", 1000)))
    opening = f'<svg viewBox="0 0 {_WIDTH} {total:g}" role="img" aria-label="{label}">'
    return Markup(opening + _compact(inside))


def _compact(svg: str) -> str:
    """Without indentation, and to a hundredth of a pixel. Matplotlib escapes < and > in text."""

    def shorter(tag: re.Match[str]) -> str:
        return re.sub(r"\s+", " ", re.sub(r"(\d\.\d\d)\d+", r"\1", tag[0]))

    return re.sub(r"(?<=>)\n *(?=<)", "", re.sub(r"<[^>]+>", shorter, svg))


def _place(axes: Axes, mark: Mark, depths: np.ndarray) -> None:
    x, y, to = (np.array(each, float) for each in (mark.x, mark.y, mark.to))
    if len(depths):
        rows = y.round().astype(int)
        y = depths[rows] + (y - rows) * _ROW * 0.8
    colour = colour_of(mark.colour)
    match mark.kind:
        case "line" | "dashed":
            axes.plot(x, y, "--" if mark.kind == "dashed" else "-", color=colour, lw=1.8)
        case "trace":
            axes.plot(x, y, color=colour, lw=0.7, alpha=0.8)
        case "band":
            axes.fill_between(x, y, to, color=colour, alpha=0.17, lw=0)
        case "bars":
            axes.stairs(y, x, color=colour, alpha=0.35, fill=True, lw=0)
        case "points":
            axes.plot(x, y, "o", color=colour, ms=5.5, mew=0, zorder=3)
        case "cloud":
            axes.plot(x, y, "o", color=colour, ms=4.5 if len(x) < 100 else 3, mew=0, alpha=0.6)
        case "rings":
            axes.plot(
                x,
                y,
                "o",
                color=colour,
                ms=8 if len(depths) else 5,
                mfc="white",
                mew=1.1,
                zorder=2.5,
            )
        case "spans" | "blocks":
            width = 9 if mark.kind == "blocks" else 2
            axes.plot(_gapped(x, to), _gapped(y, y), color=colour, lw=width, solid_capstyle="butt")
        case "whiskers":
            axes.plot(_gapped(x, x), _gapped(y, to), color=colour, lw=1.2, alpha=0.7)
        case "across":
            for each in y:
                axes.axhline(each, color=colour, lw=1, ls="--")
        case "upright" if len(depths):  # in pieces, which pass behind no name
            for each in x:
                ends = _gapped(depths - 7, depths + 7)
                axes.plot(np.full(len(ends), each), ends, color=colour, lw=1)
        case "upright":
            for each in x:
                axes.axvline(each, color=colour, lw=1, ls="--")


def _gapped(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Many segments as one line."""
    return np.column_stack([starts, ends, np.full(len(starts), np.nan)]).ravel()


def _name_rows(axes: Axes, labels: list[list[str]], depths: np.ndarray, chart: Chart) -> None:
    """Each name goes above its row, where it has the whole width."""
    axes.set_ylim(depths[-1] + _ROW * 0.6, 0)
    _rule(axes, depths, lw=1, zorder=1)
    place = axes.get_yaxis_transform()
    for row, (lines, depth) in enumerate(zip(labels, depths - 11, strict=True)):
        for rise, line in enumerate(lines, 1 - len(lines)):
            axes.text(0, depth + rise * _LINE, line, transform=place)
        if chart.values:
            axes.text(1, depth, chart.values[row], transform=place, ha="right", color=_GREY)


def _number_rows(axes: Axes, chart: Chart) -> float:
    """Draws the vertical axis, and gives the margin that it needs."""
    limits, most = axes.set_ylim(*chart.y_range), 4 if chart.short else 6
    ticks = _ticks(limits, _round(limits, most) if chart.y_ticks is None else chart.y_ticks)
    _rule(axes, np.array(list(ticks)), lw=0.8, zorder=0.5)
    place = axes.get_yaxis_text1_transform(_TICK)[0]
    for at, label in ticks.items():
        axes.text(0, at, label, transform=place, ha="right", va="center_baseline")
    return max(16, 7 + max(map(_width, ticks.values()), default=0))


def _number_columns(axes: Axes, chart: Chart, room: float) -> float:
    """Draws the horizontal axis, and gives the margin that its last label needs."""
    limits = axes.set_xlim(axes.get_xlim())
    for most in (6, 4, 2):
        given = _round(limits, most, chart.whole_x) if chart.x_ticks is None else chart.x_ticks
        ticks = _ticks(limits, given)
        widths = list(map(_width, ticks.values()))
        if (max(widths, default=0) + 12) * (len(widths) + 1) < room:
            break
    base = axes.get_xaxis_transform()
    style: Any = {"color": _GREY, "lw": 0.8, "mew": 0.8, "transform": base, "clip_on": False}
    if chart.x_ticks is None or chart.x_ticks:
        axes.add_artist(Line2D(limits, (0, 0), **style))
    style |= {"ls": "", "marker": TICKDOWN, "ms": _TICK}
    axes.add_artist(Line2D([*ticks], [0] * len(ticks), **style))
    place = axes.get_xaxis_text1_transform(2 * _TICK)[0]
    for at, label in ticks.items():
        axes.text(at, 0, label, transform=place, ha="center", va="top")
    return max(14, sum(widths[-1:]) / 2)


def _rule(axes: Axes, heights: np.ndarray, **style: Any) -> None:
    """Faint lines across the whole width."""
    ends = _gapped(np.zeros(len(heights)), np.ones(len(heights)))
    place = axes.get_yaxis_transform()
    axes.add_artist(Line2D(ends, _gapped(heights, heights), color=_FAINT, transform=place, **style))


def _round(limits: Limits, most: int, whole: bool = False) -> Sequence[float]:
    return MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole).tick_values(*limits)


def _ticks(limits: Limits, places: Sequence[float]) -> dict[float, str]:
    """Those in view. Each label is in full, with no offset or factor for the reader to apply."""
    ticks = [each for each in places if limits[0] <= each <= limits[1]]
    step = min(np.diff(ticks), default=0)
    exact = [0 if abs(each) < step * 1e-6 else each for each in ticks]
    digits = next((n for n in range(6, 17) if len({f"{x:.{n}g}" for x in exact}) == len(exact)), 17)
    return {at: f"{x:.{digits}g}".replace("-", "−") for at, x in zip(ticks, exact, strict=True)}


def _width(text: str) -> float:
    """On the generous side, for any common sans-serif font."""

    def ems(letter: str) -> float:
        if letter in "MWmw@%" or (not letter.isascii() and east_asian_width(letter) in "WF"):
            return 1.05
        return 0.38 if letter in " .,:;'|ijlt()[]" else 0.78 if letter.isupper() else 0.64

    return _FONT * sum(map(ems, text))


def _wrapped(text: str, room: float) -> list[str]:
    """Lines that fit, broken after a space where one is near. Joined, they are the text."""
    rest, lines = printable(text[:1000]), list[str]()
    while rest and len(lines) < _MOST_LINES:
        fits = max(int((np.cumsum([_width(letter) for letter in rest[:120]]) <= room).sum()), 1)
        if fits < len(rest) and (space := rest.rfind(" ", fits // 2, fits)) > 0:
            fits = space + 1
        lines.append(rest[:fits])
        rest = rest[fits:]
    return [*lines[:-1], f"{lines[-1][:-2]}…"] if rest else lines
