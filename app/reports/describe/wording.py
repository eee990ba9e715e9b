"""How reports write numbers, lists and tables."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, TypeVar

from app.reports.content import Table, clipped

T = TypeVar("T")
Json = Mapping[str, Any]

ABSENT = "—"
MOST_ROWS = 200
_DIGITS = 4
_LONGEST_CELL = 400


def number(value: float | None, error: float | None = None) -> str:
    """Four significant digits, or as many more as show two of its error."""
    if value is None:
        return ABSENT
    if not value:
        return "0"
    size, digits = math.floor(math.log10(abs(value))), _DIGITS
    if error and 0 < error < math.inf:
        digits = min(max(digits, size - math.floor(math.log10(error)) + 2), 12)
    if -4 <= size < 9:
        return f"{value:.{max(digits - 1 - size, 0)}f}"
    return f"{value:.{digits - 1}e}"


def fixed(value: float | None, decimals: int = 2) -> str:
    """For a column whose differences matter, such as deviances."""
    return f"{value:z.{decimals}f}" if value is not None and abs(value) < 1e12 else number(value)


def probability(value: float | None) -> str:
    """One that is short of 1 does not read as 1."""
    return number(value, None if value is None else 1 - value)


def percent(share: float) -> str:
    if 0 < share < 0.001:
        return "under 0.1%"
    return "over 99.9%" if share > 0.999 else f"{share:.1%}"


def span(ends: Sequence[float | None] | None, error: float | None = None) -> str:
    if ends is None:
        return ABSENT
    lower, upper = ends
    return (
        f"{'-∞' if lower is None else number(lower, error)} to "
        f"{'∞' if upper is None else number(upper, error)}"
    )


def moments(summary: Json) -> list[str]:
    """A distribution's mean, interval and SD."""
    sd = summary["sd"]
    return [number(summary["mean"], sd), span(summary["interval"], sd), number(sd)]


def level_of(request: Json) -> str:
    return f"{100 * request.get('level', 0.95):.10g}%"


def foremost(values: Mapping[str, float]) -> list[str]:
    """The name of the highest, and of any that differ from it by rounding alone."""
    highest = max(values.values())
    return [name for name, value in values.items() if math.isclose(value, highest, rel_tol=1e-6)]


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def quoted(name: str) -> str:
    return f"'{clipped(name, _LONGEST_CELL)}'"


def listed(words: Collection[str], most: int = 7) -> str:
    shown = [*islice(words, most), *([f"{len(words) - most:,} more"] * (len(words) > most))]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def criterion_name(key: str) -> str:
    if key == "rlct":
        return "λ"
    return key.replace("_", " ").capitalize() if "_" in key else key.upper()


def yes_no(holds: bool | None) -> str:
    return ABSENT if holds is None else "yes" if holds else "no"


def table(
    title: str,
    columns: list[str],
    items: Collection[T],
    row: Callable[[T], Iterable[str]],
    *,
    text: tuple[int, ...] = (0,),
    note: str = "",
    detail: bool = False,
    always: int = 2,
) -> list[Table]:
    """Of bounded size, and none without items. Past the first `always`, no column is empty."""
    rows = [[clipped(x, _LONGEST_CELL) for x in row(each)] for each in islice(items, MOST_ROWS)]
    if len(items) > MOST_ROWS:
        note += f" These are the first {MOST_ROWS} rows of {len(items):,}; the JSON answer has all."
    used = [i for i in range(len(columns)) if i < always or any(each[i] != ABSENT for each in rows)]
    found = Table(
        title,
        [clipped(columns[i], _LONGEST_CELL) for i in used],
        [[each[i] for i in used] for each in rows],
        tuple(used.index(i) for i in text if i in used),
        note.strip(),
        detail,
    )
    return [found] if rows else []
