"""The data beside data simulated from the fit."""

from collections.abc import Mapping

import numpy as np

from app.reports.content import GREY, Chart, Mark
from app.reports.describe.charts import SAMPLED
from app.reports.describe.wording import Json, percent
from app.reports.optional import optional

_MOST_LEVELS = 20


@optional
def replicate_charts(exhibits: Json, level: str, title: str = "Predictive check") -> list[Chart]:
    if not (found := exhibits.get("replicates")):
        return []
    x, observed, ends = found["x"], found["observed"], (found["lower"], found["upper"])
    shape = "bars" if found["kind"] == "levels" else "band"
    caption = f"At any one place, {level} of data sets simulated from the fit are in the {shape}."
    caption += SAMPLED * found["sampled"]
    if found["kind"] == "levels":
        rows = range(len(levels := found["levels"][:_MOST_LEVELS]))
        marks = [
            Mark("spans", ends[0][:_MOST_LEVELS], rows, ends[1][:_MOST_LEVELS], label="simulated"),
            Mark("rings", observed[:_MOST_LEVELS], rows, colour=GREY, label="data"),
        ]
        name = f"Share of each level of {found['name']}"
        return [Chart(title, caption, marks, name, rows=levels)]
    if found["kind"] == "survival":
        marks = [
            Mark("band", x, *ends),
            Mark("line", x, observed, colour=1, label="data (Kaplan–Meier)"),
            Mark("line", x, found["expected"], label="simulated, uncensored"),
        ]
        caption = (
            f"The band holds {level} of uncensored samples from the fit. Where much is censored,"
            " the data's curve is less sure than that." + SAMPLED * found["sampled"]
        )
        return [Chart(title, caption, marks, found["name"], "Share above", y_range=(0, 1.03))]
    marks = [
        Mark("bars", x, observed, colour=GREY, label="data"),
        Mark("band", _middles(x), *ends),
        Mark("line", _middles(x), found["expected"], label="simulated"),
    ]
    return [_histogram(title, caption, marks, found)]


@optional
def overlaid_replicates(exhibits: Mapping[str, Json], colours: Mapping[str, int]) -> list[Chart]:
    found = {name: each["replicates"] for name, each in exhibits.items() if "replicates" in each}
    first = next(iter(found.values()), None)
    if not first or any((x["x"], x["name"]) != (first["x"], first["name"]) for x in found.values()):
        return []
    title, x = "The data, and what each model expects", first["x"]
    caption = "A model that fits follows the data closely." + SAMPLED * first["sampled"]
    if first["kind"] == "levels":
        rows = np.arange(len(levels := first["levels"][:_MOST_LEVELS]))
        marks = [
            Mark(
                "blocks",
                [0] * len(rows),
                rows.tolist(),
                first["observed"][:_MOST_LEVELS],
                GREY,
                "data",
            )
        ]
        marks += [
            Mark(
                "points",
                each["expected"][:_MOST_LEVELS],
                list(rows + 0.3 * (i % 3 - 1)),
                (),
                colours[name],
                name,
            )
            for i, (name, each) in enumerate(found.items())
        ]
        label = f"Share of each level of {first['name']}"
        return [Chart(title, caption, marks, label, rows=levels)]
    is_survival = first["kind"] == "survival"
    at = x if is_survival else _middles(x)
    marks = [Mark("line" if is_survival else "bars", x, first["observed"], (), GREY, "data")]
    marks += [
        Mark("line", at, each["expected"], (), colours[name], name) for name, each in found.items()
    ]
    if is_survival:
        return [Chart(title, caption, marks, first["name"], "Share above", y_range=(0, 1.03))]
    return [_histogram(title, caption, marks, first)]


def _histogram(title: str, caption: str, marks: list[Mark], found: Json) -> Chart:
    if (beyond := 1 - sum(found["observed"])) > 1e-9:
        caption += f" Far outliers, {percent(beyond)} of the rows, are off the chart."
    whole = all(edge % 1 == 0.5 for edge in found["x"])
    return Chart(
        title, caption, marks, found["name"], "Share of rows", y_range=(0, None), whole_x=whole
    )


def _middles(edges: list[float]) -> list[float]:
    return list(np.convolve(edges, [0.5, 0.5], "valid").tolist())
