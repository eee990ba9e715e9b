"""Estimates and posterior summaries, in words, tables and charts."""

import re
from dataclasses import dataclass

import numpy as np

from app.reports.content import GREY, Chart, Mark, Table
from app.reports.describe.wording import ABSENT, Json, clipped, fixed, moments, number, span, table
from app.reports.optional import optional

_MOST_SAID, _MOST_DRAWN = 4, 16
_MOST_TERMS, _MOST_NAMED, _MOST_EFFECTS = 3, 10, 150
_METHODS = {"wald": "Wald", "student_t": "Student's t", "chi_square": "χ²"}


@dataclass(frozen=True)
class Quantity:
    name: str
    centre: float | None
    error: float | None
    interval: list[float | None] | None

    @property
    def ends(self) -> list[float]:
        """Of its centre and interval, those that are finite."""
        return [each for each in (self.centre, *(self.interval or ())) if each is not None]


def quantities(found: Json) -> list[Quantity]:
    """From the estimates of an MLE, or the summaries of a posterior."""

    def centre(each: Json) -> float | None:
        given = (each.get(key) for key in ("estimate", "mean", "median"))
        return next((value for value in given if value is not None), None)

    return [
        Quantity(name, centre(each), each.get("se", each.get("sd")), each.get("interval"))
        for name, each in found.items()
    ]


def split_effects(parameters: Json, terms: list[str]) -> tuple[Json, dict[str, Json]]:
    """The parameters that are no group effects, and the effects by term: `Intercept|site[A]` or
    `a[A]` is of the term before its bracket."""
    own, effects = {}, dict[str, dict]()
    for name, each in parameters.items():
        if (term := _term(name, terms)) is None:
            own[name] = each
        else:
            effects.setdefault(term, {})[name] = each
    return own, dict(effects)


def in_words(own: Json, derived: Json, level: str) -> str:
    known = [each for each in quantities({**derived, **own}) if each.centre is not None]
    said = [
        f"{clipped(each.name, 200)} is {number(each.centre, each.error)}"
        + (f" ({span(each.interval, each.error)})" if each.interval else "")
        for each in known[:_MOST_SAID]
    ]
    rest = f" The other {len(known) - len(said):,} are below." * (len(known) > len(said) + 1)
    rest = rest or " One more is below." * (len(known) > len(said))
    has_intervals = any(each.interval for each in known[:_MOST_SAID])
    opening = f"With {level} intervals" if has_intervals else "Without intervals"
    return f"{opening}: {'; '.join(said)}.{rest}" if said else ""


def estimate_table(title: str, found: Json, level: str, detail: bool = False) -> list[Table]:
    def row(name: str) -> list[str]:
        each = found[name]
        error = each.get("se", each.get("sd"))
        method = _METHODS.get(method := each.get("interval_method"), method or ABSENT)
        return [
            name,
            number(each["estimate"], error),
            span(each.get("interval"), error),
            number(error),
            method,
        ]

    is_effects = any("sd" in each for each in found.values())
    columns = ["Name", "Estimate", f"{level} interval", "SD" if is_effects else "SE", "Method"]
    return table(title, columns, found, row, text=(0, 4), detail=detail)


def summary_table(title: str, found: Json, level: str, detail: bool = False) -> list[Table]:
    def row(name: str) -> list[str]:
        each, sd = found[name], found[name]["sd"]
        return [
            name,
            *moments(each),
            number(each["median"], sd),
            fixed(each["ess_bulk"], 0),
            fixed(each["ess_tail"], 0),
            fixed(each["r_hat"], 3),
        ]

    columns = ["Name", "Mean", f"{level} interval", "SD", "Median", "Bulk ESS", "Tail ESS", "R-hat"]
    return table(title, columns, found, row, detail=detail)


@optional
def interval_charts(found: Json, level: str) -> list[Chart]:
    """Units differ, so each row is scaled to fill the width, about a zero that all share."""
    known = [x for x in quantities(found) if x.centre is not None and x.interval is not None]
    charts: list[Chart] = []
    for some in np.array_split(np.arange(len(known[:_MOST_DRAWN])), 1 + (len(known) > 8)):
        if not (shown := [known[i] for i in some]):
            break
        scaled = np.array([[each.centre, *(each.interval or ())] for each in shown], float)
        scaled /= np.array([[max(map(abs, each.ends)) or 1] for each in shown])
        rows = range(len(shown))
        lower, upper = np.nan_to_num(scaled[:, 1], nan=-1.2), np.nan_to_num(scaled[:, 2], nan=1.2)
        marks = [
            Mark("upright", [0], colour=GREY),
            Mark("spans", lower.tolist(), rows, upper.tolist()),
            Mark("points", scaled[:, 0].tolist(), rows),
        ]
        caption = f"{level} intervals, each on its own scale. The upright line is zero."
        if len(known) > _MOST_DRAWN:
            caption += f" The first {_MOST_DRAWN} of {len(known):,} are drawn."
        charts.append(
            Chart(
                "Intervals, continued" if charts else "Intervals",
                caption,
                marks,
                rows=[each.name for each in shown],
                values=[number(each.centre, each.error) for each in shown],
                x_ticks=[0],
            )
        )
    return charts


@optional
def effect_charts(effects: dict[str, Json], level: str) -> list[Chart]:
    charts = []
    for term, found in list(effects.items())[:_MOST_TERMS]:
        known = sorted(
            (x for x in quantities(found) if x.centre is not None), key=lambda x: x.ends[0]
        )
        if not known:
            continue
        ranks = np.unique(np.linspace(0, len(known) - 1, _MOST_EFFECTS).round().astype(int))
        shown, x = [known[rank] for rank in ranks], (ranks + 1).tolist()
        centres, errors = np.array([[each.centre, each.error] for each in shown], float).T
        ends, bars = [centres - errors, centres + errors], "one conditional SD either way"
        if all(each.interval for each in shown):
            ends, bars = (
                list(np.array([each.interval for each in shown], float).T),
                f"{level} intervals",
            )
        if len(known) <= _MOST_NAMED:
            rows, names = range(len(known)), [each.name for each in known]
            marks = [
                Mark("spans", ends[0].tolist(), rows, ends[1].tolist()),
                Mark("points", centres.tolist(), rows),
            ]
            charts.append(
                Chart(term, f"From the lowest up, with {bars}.", marks, "Effect", rows=names)
            )
            continue
        marks = [
            Mark("whiskers", x, ends[0].tolist(), ends[1].tolist()),
            Mark("cloud", x, centres.tolist()),
        ]
        caption = (
            f"From the lowest, {known[0].name}, to the highest, {known[-1].name}, with {bars}."
        )
        charts.append(Chart(term, clipped(caption, 600), marks, "Rank", "Effect", whole_x=True))
    return charts


def _term(name: str, terms: list[str]) -> str | None:
    """`x|g[A][2]`, of a mixture's second component, is one of `Intercept+x|g[2]`."""
    for term in terms if name.endswith("]") else ():
        if name.startswith(f"{term}["):
            return term
        group = term.rpartition("|")[2]
        component = found[0] if (found := re.search(r"\[\d+\]$", group)) else ""
        before, bar, _ = name.partition(f"|{group.removesuffix(component)}[")
        if bar and name.endswith(component):
            return f"{before}|{group}"
    return None
