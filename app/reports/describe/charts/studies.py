"""How a study's picks and losses change with the size of its samples."""

from collections.abc import Iterator
from itertools import islice
from math import inf

from app.reports.content import Chart, Mark, Numbers
from app.reports.describe.wording import Json, criterion_name, number
from app.reports.optional import optional
from core.criteria.names import EVIDENCE, PREDICTION

Averages = dict[str, list[Json | None]]  # by model
_MOST_LINES = 7
LOSS = "generalization_loss"


@optional
def pick_charts(sizes: list[Json]) -> list[Chart]:
    names, picks = list(sizes[0]["models"]), sizes[-1]["picks"]
    titles = {key: _title(key) for key in (LOSS, *PREDICTION, *EVIDENCE) if key in picks}
    if len(names) < 2 or not titles:
        return []

    def shares(found: list[Json]) -> dict[str, list[Json | None]]:
        return {name: [each["shares"][name] for each in found] for name in names}

    label, caption = "Share of replications", "How often each model is the lowest."
    if len(sizes) == 1:
        found, marks = shares([picks[key] for key in titles]), []
        for colour, (name, means, lower, upper) in enumerate(_series(found, 0, 1)):
            y = [row + 0.25 * (colour % 3 - 1) for row in range(len(titles))]
            marks += [
                Mark("spans", lower, y, upper, colour),
                Mark("points", means, y, (), colour, name),
            ]
        caption += _about(found)
        return [Chart("Picks", caption, marks, label, rows=list(titles.values()))]
    return [
        _by_size(title, caption, label, sizes, shares([x["picks"][key] for x in sizes]), True)
        for key, title in titles.items()
    ]


@optional
def loss_charts(sizes: list[Json]) -> list[Chart]:
    def chart(title: str, caption: str, label: str, key: str, field: str) -> Chart:
        found = {
            name: [(size["models"][name][key] or {}).get(field) for size in sizes]
            for name in sizes[0]["models"]
        }
        if len(sizes) > 1:
            return _by_size(title, caption, label, sizes, found)
        series, marks = list(_series(found)), []
        for row, (_, means, lower, upper) in enumerate(series):
            marks += [
                Mark("spans", lower, [row], upper, row),
                Mark("points", means, [row], (), row),
            ]
        rows, values = [x[0] for x in series], [number(x[1][0]) for x in series]
        return Chart(title, caption + _about(found), marks, label, rows=rows, values=values)

    charts = [
        chart(
            "Generalization loss",
            "On new rows, above the truth's.",
            "Excess per row",
            LOSS,
            "excess",
        ),
        chart("Learning coefficient", "In a regular model it tends to d/2.", "λ", "rlct", "value"),
    ]
    return [x for x in charts if any(v is not None for mark in x.marks for v in mark.to)]


def _by_size(
    title: str, caption: str, label: str, sizes: list[Json], found: Averages, is_share: bool = False
) -> Chart:
    n, marks = [size["n"] for size in sizes], []
    for colour, (name, means, lower, upper) in enumerate(_series(found, *(0, 1) * is_share)):
        marks += [Mark("whiskers", n, lower, upper, colour), Mark("points", n, means, (), colour)]
        marks.append(Mark("line", n, means, (), colour, name))
    ticks, apart = n[:1], (n[-1] / n[0]) ** 0.17
    for each in n[1:]:
        ticks += [each] * (each > ticks[-1] * apart)
    return Chart(
        title,
        caption + _about(found),
        marks,
        "Rows in a sample",
        label,
        x_ticks=ticks,
        y_range=(-0.04, 1.04) if is_share else (None, None),
        log_x=True,
    )


def _series(
    found: Averages, least: float = -inf, most: float = inf
) -> Iterator[tuple[str, Numbers, Numbers, Numbers]]:
    """For each of the first few models: its name, its means, and the ends of their bars."""

    def end(average: Json | None, errors: int) -> float | None:
        if not average or average["mean"] is None:
            return None
        return float(min(max(average["mean"] + errors * (average["se"] or 0), least), most))

    for name, averages in islice(found.items(), _MOST_LINES):
        means, lower, upper = ([end(x, errors) for x in averages] for errors in (0, -2, 2))
        yield name, means, lower, upper


def _about(found: Averages) -> str:
    some = f" The first {_MOST_LINES} models are drawn." * (len(found) > _MOST_LINES)
    return f" Bars reach two standard errors.{some}"


def _title(key: str) -> str:
    return "G, the real loss" if key == LOSS else criterion_name(key)
