"""The response's distribution, beside those of data simulated from the fit."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from core.arrays import Array
from core.exhibits.fitted import Fitted
from core.exhibits.rows import replicated, response_of, some_observations
from core.prediction.levels import levels_of

_MOST_OBSERVATIONS, _COPIES = 1000, 200
_MOST_BINS = 32


@dataclass(frozen=True)
class Replicates:
    """Shares of the observations: between the edges `x`, at each level, or beyond each `x`."""

    kind: Literal["bins", "levels", "survival"]
    name: str
    x: list[float]
    levels: list[str]
    sampled: bool
    observed: list[float]
    expected: list[float]
    lower: list[float]
    upper: list[float]


def replicates_of(fitted: Fitted) -> Replicates | None:
    model, theta = fitted.model, fitted.theta
    assert model.law
    assert theta is not None
    kinds = model.censored or {}
    if kinds.get("left"):
        return None
    rows, (name, y) = some_observations(model, _MOST_OBSERVATIONS), response_of(model)
    y, copies, levels = y[rows], replicated(model, theta, rows, _COPIES), levels_of(model)
    if np.isnan(copies).all():
        return None
    kind: Literal["bins", "levels", "survival"]
    if kinds.get("right"):
        kind, x = "survival", np.linspace(y.min(), y.max(), 120)
        observed = _kaplan_meier(y, model.censoring[rows] == 0, x)
        shares = 1 - _shares(copies, np.append(-np.inf, np.nextafter(x, np.inf))).cumsum(axis=1)
    else:
        kind = "levels" if levels else "bins"
        x = np.append(levels.codes, levels.codes[-1] + 1) - 0.5 if levels else _edges(y)
        observed, shares = _shares(y[None], x)[0], _shares(copies, x)
    ends = np.quantile(shares, [(1 - fitted.level) / 2, (1 + fitted.level) / 2], axis=0)
    labels = levels.labels if levels else []
    columns = np.array([observed, shares.mean(axis=0), *ends]).tolist()
    return Replicates(kind, name, x.tolist(), labels, len(rows) < model.n, *columns)


def _edges(y: Array) -> Array:
    """Past the data on either side, to show what the model puts there; far outliers apart."""
    lower, upper = np.quantile(y, [0.05, 0.95])
    reach = 2 * (upper - lower) or np.inf
    lower, upper = max(y.min(), lower - reach), min(y.max(), upper + reach)
    count = int(np.clip(2.5 * len(y) ** (1 / 3), 5, _MOST_BINS))
    width = (upper - lower) / count or abs(lower) / 10 or 1
    if (y == y.round()).all():  # each bin must hold equally many whole numbers
        width, lower = (
            1 if upper - lower < min(2 * count, _MOST_BINS) else np.ceil(width),
            np.floor(lower) - 0.5,
        )
    steps = np.arange(0 if lower == -0.5 else -1, (upper - lower) // width + 3)
    return np.asarray(lower + width * steps)


def _shares(copies: Array, edges: Array) -> Array:
    """Copies × bins."""
    below = [np.searchsorted(each, edges) for each in np.sort(copies, axis=1)]
    return np.asarray(np.diff(below, axis=1) / copies.shape[1])


def _kaplan_meier(times: Array, ended: Array, at: Array) -> Array:
    order = np.lexsort((~ended, times))  # one censored at a time was still at risk then
    surviving = np.cumprod(1 - ended[order] / np.arange(len(times), 0, -1))
    return np.append(1, surviving)[times[order].searchsorted(at, "right")]
