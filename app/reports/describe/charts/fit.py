"""The fit over the data."""

from collections.abc import Mapping

import numpy as np

from app.reports.content import GREY, Chart, Mark, MarkKind
from app.reports.describe.charts import SAMPLED
from app.reports.describe.wording import Json
from app.reports.optional import optional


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
    caption += "." + SAMPLED * fit["sampled"]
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
    return text + SAMPLED * fit["sampled"]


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
