"""The fit over the data."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from core.arrays import Array
from core.errors import InputError
from core.exhibits.fitted import Fitted
from core.exhibits.layout import MOST_SERIES, Layout, predictors_of, trials_of
from core.exhibits.rows import filled_at, replicated, response_of, some_rows
from core.kernel.rowsum import take_rows
from core.model import Model
from core.prediction.batches import Batch, read_new_rows
from core.prediction.groups import NewGroups
from core.prediction.levels import levels_of
from core.prediction.means import conditional_mean
from core.prediction.rows import Fields, Forecaster
from core.prediction.scale import scale_of
from core.table import Table

Against = Literal["number", "levels", "fitted"]

_GRID = 60
_MOST_POINTS = 400
_MOST_ROWS = 20_000  # to pool into shares; beyond, the data's own rows also serve as the grid
_BINS, _LEAST_IN_BIN = 12, 10
_DRAWS_FOR_A_MEAN = 50


@dataclass(frozen=True)
class Points:
    x: list[float]
    y: list[float]
    censored: list[bool] = field(default_factory=list)


@dataclass(frozen=True)
class Curve:
    x: list[float]
    centre: list[float | None]
    is_median: bool = False  # where there is no mean
    centre_band: list[tuple | None] = field(default_factory=list)
    band: list[tuple | None] = field(default_factory=list)  # of a new observation


@dataclass(frozen=True)
class Series:
    label: str | None
    points: Points
    curve: Curve | None = None


@dataclass(frozen=True)
class Fit:
    """`against` a numeric column, the levels of a factor (a series each), or the fitted value."""

    against: Against
    x: str
    y: str
    series: list[Series]
    pooled: bool  # whether the points are shares of many rows
    sampled: bool  # whether they come from only some of the rows
    weighted: bool  # whether some rows count more than once
    shrunk: bool = False  # whether the fitted values hold group effects


def fit_over_data(fitted: Fitted, layout: Layout | None) -> Fit | None:
    model, levels = fitted.model, levels_of(fitted.model)
    if layout and layout.constant:
        return None
    if levels and len(levels.codes) > 2:
        few = len(levels.codes) <= MOST_SERIES + 1
        return _by_level(fitted, layout) if few and layout and layout.x and not layout.by else None
    if layout is None:
        return _against_fitted(fitted)

    sample = _Sample(model, layout.trials)
    x = model.frame[layout.x].values if layout.x else np.zeros(model.frame.rows)
    labels, codes = model.frame[layout.by].levels if layout.by else ((None,), np.zeros(len(x)))
    anchors = [_anchors(x, np.flatnonzero(codes == code)) for code in range(len(labels))]
    series = []
    for code, (label, (at, trials, forecasts)) in enumerate(
        zip(labels, _forecasts(fitted, layout, x, anchors), strict=True)
    ):
        points = sample.points(x[sample.rows], codes[sample.rows] == code)
        label = f"{layout.by} = {label}" if layout.x and layout.by else label
        series.append(Series(label, points, _curve(fitted, at, trials, forecasts, layout)))
    return sample.fit("number" if layout.x else "levels", layout.x or layout.by or "", series)


class _Sample:
    """The rows to draw. Those of a response with levels are pooled into shares of one level."""

    def __init__(self, model: Model, trials: str | None = None, level: int = 1) -> None:
        levels, (self.name, y) = levels_of(model), response_of(model)
        self.pooled = levels is not None
        self.rows = rows = some_rows(model, _MOST_ROWS if levels else _MOST_POINTS)
        self.partial = len(rows) < model.frame.rows
        self.y, self.weights = y[rows], model.weights[rows]
        self.censored = model.censoring[rows] > 0
        self.trials = model.frame[trials].values[rows] if trials else 1
        if levels:
            self.name = f"Share with {self.name} = {levels.labels[level]}"
            self.y = 1.0 * (self.y == levels.codes[level])
        elif trials:
            self.name, self.y = f"{self.name} / {trials}", self.y / self.trials

    def fit(self, against: Against, x: str, series: list[Series]) -> Fit:
        weighted = bool((self.weights != 1).any())
        return Fit(against, x, self.name, series, self.pooled, self.partial, weighted)

    def points(self, x: Array, own: Array | slice = slice(None)) -> Points:
        x, y, weights = x[own], self.y[own], self.weights[own]
        if not self.pooled:
            return Points(x.tolist(), y.tolist(), self.censored[own].tolist())
        if len(edges := np.unique(x)) > _BINS:
            count = int(np.clip(weights.sum() // _LEAST_IN_BIN, 3, _BINS))
            edges = np.quantile(x, np.arange(count) / count)
        bins = np.unique(edges.searchsorted(x, "right"), return_inverse=True)[1]
        totals = np.bincount(bins, weights)
        return Points(*((np.bincount(bins, weights * each) / totals).tolist() for each in (x, y)))


def _against_fitted(fitted: Fitted) -> Fit:
    model, theta = fitted.model, fitted.theta
    assert theta is not None
    sample = _Sample(model, trials_of(fitted))
    filled = filled_at(model, theta[:_DRAWS_FOR_A_MEAN], sample.rows)
    scale, name = scale_of(model).take(sample.rows), "Fitted mean"
    formula = conditional_mean(filled.law, scale)
    centre = filled.at([formula], scale.data)[0].mean(axis=0) if formula else np.array(np.nan)
    if not np.isfinite(centre).any():
        centre, name = np.median(replicated(model, theta, sample.rows, 400), 0), "Fitted median"
    if sample.pooled or np.ndim(sample.trials):
        name = "Fitted probability"
    series = Series(None, sample.points(centre / sample.trials, np.isfinite(centre)))
    return replace(sample.fit("fitted", name, [series]), shrunk=bool(model.effects))


def _by_level(fitted: Fitted, layout: Layout) -> Fit:
    model, levels = fitted.model, levels_of(fitted.model)
    assert levels
    assert layout.x
    x = model.frame[layout.x].values
    ((at, _, forecasts),) = _forecasts(fitted, layout, x, [_anchors(x, np.arange(len(x)))])
    series = []
    for position, label in enumerate(levels.labels):
        sample = _Sample(model, level=position)
        shares = [each.get("probabilities", {}).get(label) for each in forecasts]
        series.append(Series(label, sample.points(x[sample.rows]), Curve(at.tolist(), shares)))
    name = f"Share of each level of {response_of(model)[0]}"
    return replace(sample.fit("number", layout.x, series), y=name)


def _anchors(x: Array, rows: Array) -> Array:
    """Some of the rows, with distinct values of x that are spread over its range."""
    ends = rows[[x[rows].argmin(), x[rows].argmax()]]
    rows = np.append(ends, rows[:: len(rows) // _MOST_ROWS + 1])  # sorting all would outlast a fit
    distinct, first = np.unique(x[rows], return_index=True)
    wanted = np.linspace(distinct[0], distinct[-1], _GRID)
    return rows[first[np.unique(distinct.searchsorted(wanted).clip(max=len(distinct) - 1))]]


def _forecasts(
    fitted: Fitted, layout: Layout, x: Array, anchors: list[Array]
) -> list[tuple[Array, Array, list[Fields]]]:
    """For each series: values of x, the trials at each, and what the model predicts there."""
    model, theta, batch = fitted.model, fitted.theta, None
    assert theta is not None
    if layout.x and model.frame.rows <= _MOST_ROWS and predictors_of(model).get(layout.x):
        grids = [np.linspace(x[rows[0]], x[rows[-1]], _GRID) for rows in anchors]
        rows = np.repeat([rows[0] for rows in anchors], _GRID)
        with suppress(InputError):  # the model may mean nothing between the values that x has
            batch = _new_rows(model, rows, layout.x, np.concatenate(grids))
    if batch is None:
        grids, rows = [x[rows] for rows in anchors], np.concatenate(anchors)
        batch = _own_rows(model, rows)
    forecaster = Forecaster(fitted.level, levels_of(model), whole=False)
    theta = theta if len(theta) > 1 else theta.repeat(2, axis=0)  # a mean is judged by two halves
    found = iter(forecaster.predict(batch, theta, np.random.default_rng(0)))
    trials = model.frame[layout.trials].values[rows] if layout.trials else np.ones(len(rows))
    parts = np.split(trials, np.cumsum([len(grid) for grid in grids]))
    return [(at, own, [next(found) for _ in at]) for at, own in zip(grids, parts, strict=False)]


def _new_rows(model: Model, like: Array, name: str, values: Array) -> Batch:
    """Copies of some rows, with other values in one column."""
    table, positions = model.frame.table, model.frame.positions[like].tolist()
    cells = {other: list(table.cells[other]) for other in predictors_of(model) if other != name}
    columns = {other: [each[row] for row in positions] for other, each in cells.items()}
    (batch,) = read_new_rows(model, Table(columns | {name: values}), draws=1).batches
    return batch


def _own_rows(model: Model, rows: Array) -> Batch:
    known = NewGroups(np.arange(len(model.names)), len(model.names), lambda theta, _: theta)
    inputs, scale = take_rows(model.inputs, rows), scale_of(model).take(rows)
    return Batch(rows, inputs, model.law, model.expression, scale, known, np.zeros(len(rows), bool))


def _curve(
    fitted: Fitted, at: Array, trials: Array, forecasts: list[Fields], layout: Layout
) -> Curve:
    def column(name: str, *shape: int) -> list:
        found = [each.get(name) for each in forecasts]
        values = np.array([np.full(shape, np.nan) if x is None else x for x in found], float)
        return list((values.T / trials).T.tolist())

    is_share = bool(layout.trials or levels_of(fitted.model))
    is_median = not is_share and any("mean" not in each for each in forecasts)
    is_certain = fitted.theta is None or len(fitted.theta) == 1
    return Curve(
        at.tolist(),
        column("median" if is_median else "mean"),
        is_median,
        [] if is_median or is_certain else column("mean_interval", 2),
        [] if is_share else column("interval", 2),
    )
