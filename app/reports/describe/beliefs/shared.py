"""The charts, tables and phrases that reports of beliefs have in common."""

import numpy as np

from app.reports.content import Chart, Mark, Table
from app.reports.describe.wording import ABSENT, Json, listed, moments, percent, quoted, table

MOST_LINES, MOST_BARS = 6, 12
SURE = 0.95
MEANINGS = {"p": "success probability", "rate": "rate", "mu": "mean"}


def shares_chart(names: list[str], before: list[float], after: list[float], count: int) -> Chart:
    rows = range(len(names))
    marks = [
        Mark("blocks", [0] * len(rows), rows, after, label="posterior"),
        Mark("rings", before, rows, colour=1, label="prior"),
    ]
    caption = f"Each probability before and after the data.{if_some(len(names), count)}"
    values = list(map(percent, after))
    return Chart(
        "Prior against posterior", caption, marks, "Probability", rows=names, values=values
    )


def density_charts(
    title: str, caption: str, marks: list[Mark], name: str, curves: list
) -> list[Chart]:
    """A density may be infinite at an end of its range, so the top ignores the ends."""
    if not (peak := np.nan_to_num(curves)[:, 1:-1].max(initial=0)):
        return []  # too narrow or too wide for floating point
    return [Chart(title, caption, marks, name, "Density", y_ticks=(), y_range=(0, 1.08 * peak))]


def summary_tables(
    found: Json, level: str, note: str = "", title: str = "Posterior"
) -> list[Table]:
    def row(name: str) -> list[str]:
        return [name, *moments(found[name]), found[name].get("distribution", ABSENT)]

    columns = ["Name", "Mean", f"{level} interval", "SD", "Distribution"]
    return table(title, columns, [x for x in found if found[x]], row, text=(0, 4), note=note)


def all_of(names: list[str]) -> str:
    return listed(list(map(quoted, names)))


def if_some(shown: int, count: int) -> str:
    return f" The {shown} most probable of {count:,} are drawn." if shown < count else ""
