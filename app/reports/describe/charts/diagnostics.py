"""What shows whether to trust a fit: marginals, traces, Pareto k and the optimizer's path."""

from collections.abc import Sequence

import numpy as np

from app.reports.content import GREY, Chart, Mark
from app.reports.describe.wording import Json, counted
from app.reports.optional import optional

_TRUSTED_K = 0.7


@optional
def marginal_charts(exhibits: Json) -> list[Chart]:
    charts = []
    for name, found in exhibits.get("marginals", {}).items():
        edges, density = found["edges"], found["density"]
        marks = [Mark("bars", edges, density, label="posterior")]
        if found["prior"]:
            marks.append(Mark("dashed", edges, found["prior"], colour=1, label="prior"))
        peak = max(density)
        top = 1.08 * min(max(peak, *filter(None, found["prior"] or [0]), 0), 2 * peak)
        caption = f"Density of {name}."
        charts.append(Chart(name, caption, marks, y_ticks=(), y_range=(-top / 50, top), short=True))
    return charts


@optional
def trace_charts(exhibits: Json) -> list[Chart]:
    return [
        Chart(
            name,
            f"Draws of {name}, a colour for each chain.",
            [Mark("trace", found["draws"], x, colour=i) for i, x in enumerate(found["traces"])],
            short=True,
        )
        for name, found in exhibits.get("marginals", {}).items()
    ]


@optional
def influence_charts(
    influence: Json | None, title: str = "Pareto k", limit: float = _TRUSTED_K
) -> list[Chart]:
    if not influence or not influence["k"]:
        return []
    unit, at, k = influence["unit"], np.array(influence["positions"]), np.array(influence["k"])
    high = k > limit
    marks = [
        Mark("across", y=[limit], colour=GREY),
        Mark("cloud", at[~high].tolist(), k[~high].tolist()),
        Mark("points", at[high].tolist(), k[high].tolist(), colour=1),
    ]
    caption = (
        f"Above {limit:.2g}, a {unit} sways the fit too much for LOO to do without a refit. The"
        f" highest drawn is {k.max():.2f}, in {unit} {at[k.argmax()]:,}."
    )
    if influence["infinite"]:
        caption += f" It is too high to estimate for {counted(influence['infinite'], unit)}."
    if influence["without"]:
        caption += f" No k is needed for {counted(influence['without'], unit)} of slight influence."
    if influence["count"] > len(k):
        caption += (
            f" Of {counted(influence['count'], unit)}, the highest and some others are drawn."
        )
    return [Chart(title, caption, marks, unit.capitalize(), "k", whole_x=True)]


@optional
def path_charts(steps: Sequence[Json]) -> list[Chart]:
    if len(steps) < 2:
        return []
    iterations = [each["iteration"] for each in steps]
    heights = [each["log_likelihood"] for each in steps]
    names = list(steps[0]["parameters"])[:2]
    values = [[each["parameters"][name] for each in steps] for name in names]

    def path(x: list, y: list) -> list[Mark]:
        return [
            Mark("line", x, y),
            Mark("cloud", x, y),
            Mark("rings", x[:1], y[:1], label="start"),
            Mark("points", x[-1:], y[-1:], colour=1, label="end"),
        ]

    caption = f"The log-likelihood over {counted(iterations[-1], 'iteration')}."
    charts = [
        Chart(
            "The climb",
            caption,
            path(iterations, heights),
            "Iteration",
            "Log-likelihood",
            whole_x=True,
        )
    ]
    if names:
        caption = f"The steps in {' and '.join(names)}."
        x, y = (names[0], names[1]) if len(names) > 1 else ("Iteration", names[0])
        marks = path(*[iterations, *values][-2:])
        charts.append(Chart("The path", caption, marks, x, y, whole_x=len(names) == 1))
    return charts
