"""Charts of a fitted model, from its exhibits."""

from collections.abc import Mapping, Sequence

import numpy as np

from app.reports.content import GREY, Chart, Mark, MarkKind
from app.reports.describe.wording import Json, counted, percent
from app.reports.optional import optional

_TRUSTED_K = 0.7
_MOST_LEVELS = 20
_SAMPLED = " Only a random sample of the rows is drawn."


@optional
def fit_charts(exhibits: Json, level: str, title: str = "The fit over the data") -> list[Chart]:
    if not (fit := exhibits.get("fit")):
        return []
    draw = {"number": _curves, "levels": _levels, "fitted": _diagonal}[fit["against"]]
    return [draw(fit, level, title)]


@optional
def overlaid_fits(exhibits: Mapping[str, Json], colours: Mapping[str, int]) -> list[Chart]:
    """Several models on one chart, where each is one curve over the same points."""
    fits = {name: each.get("fit") for name, each in exhibits.items()}
    if not all(x and x["against"] == "number" and len(x["series"]) == 1 for x in fits.values()):
        return []
    first = next(iter(exhibits.values()))["fit"]
    if any(x and (x["x"], x["y"]) != (first["x"], first["y"]) for x in fits.values()):
        return []
    marks = _points(first["series"][0]["points"], first["pooled"], GREY)
    curves = {name: fit["series"][0]["curve"] for name, fit in fits.items() if fit}
    marks += [
        Mark("line", curve["x"], curve["centre"], colour=colours[name], label=name)
        for name, curve in curves.items()
    ]
    centre = "mean or median" if any(x["is_median"] for x in curves.values()) else "mean"
    centre = "probability" if first["pooled"] else centre
    caption = f"Each line is a model's fitted {centre}. {_about_points(first)}"
    title = "The fits over the data"
    return [Chart(title, caption, marks, first["x"], first["y"], y_range=_room(marks))]


@optional
def replicate_charts(exhibits: Json, level: str, title: str = "Predictive check") -> list[Chart]:
    if not (found := exhibits.get("replicates")):
        return []
    x, observed, ends = found["x"], found["observed"], (found["lower"], found["upper"])
    shape = "bars" if found["kind"] == "levels" else "band"
    caption = f"At any one place, {level} of data sets simulated from the fit are in the {shape}."
    caption += _SAMPLED * found["sampled"]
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
            " the data's curve is less sure than that." + _SAMPLED * found["sampled"]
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
    caption = "A model that fits follows the data closely." + _SAMPLED * first["sampled"]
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


def _curves(fit: Json, level: str, title: str) -> Chart:
    marks, single = [], len(fit["series"]) == 1
    for colour, series in enumerate(fit["series"]):
        curve = series["curve"]
        centre = "probability" if fit["pooled"] else "median" if curve["is_median"] else "mean"
        # The wide bands of several series would hide one another.
        bands = [key for key in ("band", "centre_band")[not single :] if curve[key]]
        for key in bands:
            lower, upper = zip(*curve[key], strict=True)
            marks.append(Mark("band", curve["x"], lower, upper, colour))
        marks += _points(series["points"], fit["pooled"], GREY if single else colour)
        marks.append(Mark("line", curve["x"], curve["centre"], (), colour, series["label"]))
    held = {"band": "of new observations", "centre_band": f"of the {centre}"}
    caption = f"{'The' if single else 'Each'} line is the fitted {centre}"
    if bands:
        caption += f", shaded with the {level} interval {' and '.join(held[key] for key in bands)}"
    caption += f". {_about_points(fit)}"
    return Chart(title, caption, marks, fit["x"], fit["y"], y_range=_room(marks))


def _levels(fit: Json, level: str, title: str) -> Chart:
    series = fit["series"]
    curves, rows = [each["curve"] for each in series], range(len(series))
    x = [value for each in series for value in each["points"]["y"]]
    y = np.repeat(rows, [len(each["points"]["y"]) for each in series])
    if fit["pooled"]:
        marks = [Mark("rings", x, y.tolist(), colour=GREY, label="data")]
    else:
        jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(y))
        marks = [Mark("cloud", x, (y + jitter).tolist(), colour=GREY, label="data")]
    centre = "median" if any(each["is_median"] for each in curves) else "mean"
    centre = "probability" if fit["pooled"] else centre
    caption = f"The fitted {centre} for each level of {fit['x']}"
    for key, what in (("centre_band", f"that {centre}"), ("band", "a new observation")):
        if all(each[key] for each in curves):
            lower, upper = zip(*(each[key][0] for each in curves), strict=True)
            marks.append(Mark("spans", lower, rows, upper, colour=1))
            caption += f", with the {level} interval of {what}"
            break
    marks.append(Mark("points", [x["centre"][0] for x in curves], rows, colour=1, label="fit"))
    caption += "." + _SAMPLED * fit["sampled"]
    return Chart(title, caption, marks, fit["y"], rows=[each["label"] for each in series])


def _diagonal(fit: Json, level: str, title: str) -> Chart:
    points = fit["series"][0]["points"]
    ends = [min(points["x"], default=0), max(points["x"], default=1)]
    marks = [Mark("dashed", ends, ends, colour=GREY), *_points(points, fit["pooled"], 0)]
    caption = "A good fit scatters about the dashed line"
    caption += ", or more steeply where group effects are shrunk" * fit["shrunk"]
    caption += f". {_about_points(fit)}"
    return Chart(title, caption, marks, fit["x"], fit["y"])


def _points(points: Json, pooled: bool, colour: int) -> list[Mark]:
    x, y = np.array([points["x"], points["y"]], float)
    censored = np.array(points["censored"] or [False] * len(x), bool)
    kinds: dict[MarkKind, np.ndarray] = {
        "points" if pooled else "cloud": ~censored,
        "rings": censored,
    }
    return [
        Mark(k, x[at].tolist(), y[at].tolist(), colour=colour)
        for k, at in kinds.items()
        if at.any()
    ]


def _about_points(fit: Json) -> str:
    text = "Each point pools neighbouring rows." if fit["pooled"] else "Each point is a row."
    if fit["weighted"] and not fit["pooled"]:
        text = "Each point is a row, whatever its weight."
    if any(any(each["points"]["censored"]) for each in fit["series"]):
        text += " Hollow ones are censored."
    return text + _SAMPLED * fit["sampled"]


def _room(marks: list[Mark]) -> tuple[float | None, float | None]:
    """A band or a curve that shoots far past the data is cut off, lest it flatten them."""

    def values(some: list[Mark]) -> list[float]:
        return [x for mark in some for x in (*mark.y, *mark.to) if x is not None and x == x]

    data = values([each for each in marks if each.kind in ("cloud", "points", "rings")])
    if not data or not (reach := max(data) - min(data)):
        return None, None
    lower, upper, everything = min(data) - reach, max(data) + reach, values(marks)
    if min(everything) >= lower and max(everything) <= upper:
        return None, None
    return max(lower, min(everything) - reach / 20), min(upper, max(everything) + reach / 20)


def _histogram(title: str, caption: str, marks: list[Mark], found: Json) -> Chart:
    if (beyond := 1 - sum(found["observed"])) > 1e-9:
        caption += f" Far outliers, {percent(beyond)} of the rows, are off the chart."
    whole = all(edge % 1 == 0.5 for edge in found["x"])
    return Chart(
        title, caption, marks, found["name"], "Share of rows", y_range=(0, None), whole_x=whole
    )


def _middles(edges: list[float]) -> list[float]:
    return list(np.convolve(edges, [0.5, 0.5], "valid").tolist())
