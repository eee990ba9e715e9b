"""What a report says, for a page or a terminal to lay out. All text is raw, and never markup."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

Numbers = Sequence[float | None]  # None leaves a gap
MarkKind = Literal[
    "line",  # through x and y
    "dashed",
    "trace",  # a thin line
    "band",  # over x, from y up to `to`
    "bars",  # between the edges x, of heights y
    "points",
    "cloud",  # small points, of which there may be many
    "rings",  # hollow points
    "spans",  # at heights y, from x across to `to`
    "blocks",  # the same, as thick bars
    "whiskers",  # at x, from y up to `to`
    "across",  # a rule at each y
    "upright",  # a rule at each x
]
GREY = -1  # the colour of data and of references; those of series count from 0

# Control characters, line separators, bidirectional overrides, and what UTF-8 or XML cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Finding:
    headline: str
    detail: str = ""
    sure: bool = True  # False where the answer is open, or in doubt


@dataclass(frozen=True)
class Caution:
    code: str
    message: str
    aside: bool = False  # whether it is only about criteria that the conclusion does not use


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    rows: list[list[str]]
    text_columns: tuple[int, ...] = (0,)  # the others hold numbers
    note: str = ""
    detail: bool = False  # whether a short summary may leave it out


@dataclass(frozen=True)
class Mark:
    kind: MarkKind
    x: Numbers = ()
    y: Numbers = ()
    to: Numbers = ()
    colour: int = 0
    label: str | None = None  # in the legend


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str  # how to read it, and the alternative to seeing it
    marks: list[Mark]
    x: str = ""
    y: str = ""
    rows: Sequence[str] = ()  # names for y = 0, 1, ..., from the top, in place of an axis
    values: Sequence[str] = ()  # written at the right of each row
    x_ticks: Sequence[float] | None = None
    y_ticks: Sequence[float] | None = None
    y_range: tuple[float | None, float | None] = (None, None)
    whole_x: bool = False
    log_x: bool = False
    short: bool = False


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Table | Chart]


@dataclass(frozen=True)
class Report:
    title: str
    findings: list[Finding]
    warnings: list[Caution] = field(default_factory=list)
    facts: list[str] = field(default_factory=list)  # short, such as "50 rows"
    sections: list[Section] = field(default_factory=list)

    @property
    def tables(self) -> list[Table]:
        return [each for part in self.sections for each in part.blocks if isinstance(each, Table)]


def printable(text: str) -> str:
    """With JSON's escape for each character that would not show, or would act on its neighbours."""
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"
