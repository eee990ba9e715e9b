"""The sweep over draws × rows, for a long table, from far fewer points than there are draws.

A row that weighs little on the posterior has a log-likelihood that is nearly quadratic across it.
Its moments at a few draws, moved so that they have the mean and covariance of all the draws, are
then nearly its moments at all. How nearly is measured, and the other rows get every draw.
"""

import math
from dataclasses import astuple, dataclass, replace

import numpy as np

from core.arrays import Array
from core.criteria.criterion import series_error
from core.criteria.sweep import ByDraw, Loo, Sweep, sweep
from core.evaluation.walls import has_walls
from core.kernel.pointwise import pointwise_blocks
from core.kernel.rowsum import RowSum
from core.sample.chains import Chains
from core.sample.run import CHAINS

_LIGHT = 0.025  # variance of a row's log-likelihood; on average it is d/n
_EVEN = 1.75  # a light row's largest importance ratio, over their mean
_SETS = 8  # of points, each with the draws' moments, so that their spread shows their error
_USUAL_SET = 24
_POINTS_BY_ROWS = 8000
_ALLOWED = 0.25  # of the draws' own Monte Carlo error, which it then raises by 3%
_LEAST_SAVING = 3  # draws for each point
_FEWEST_CELLS = 300_000
_ROWS_FOR_SERIES = 1000
_GOLDEN = (math.sqrt(5) - 1) / 2


def sweep_by_cubature(chains: Chains, loo: Loo | None) -> Sweep | None:
    """None where that would save little, or would not be as exact as the draws are."""
    model, count = chains.model, len(chains.flat)
    long = 0 < model.fixed < _LIGHT * model.n and model.rows.rows * count > _FEWEST_CELLS
    if not long or model.effects or has_walls(model):
        return None
    # The error falls with the rows for each parameter, as it does with the points.
    size = max(min(_USUAL_SET, _POINTS_BY_ROWS * model.fixed // model.n), model.fixed * 5 // 4 + 4)
    size, draws = int(size), _Draws.of(chains)
    while _LEAST_SAVING * _SETS * size <= count:
        found, excess = _attempt(draws, size, loo)
        if excess <= 1:
            return found
        size = math.ceil(size * min(1.5 * excess**2, count))
    return None


@dataclass(frozen=True)
class _Draws:
    """The sampler's points are `centre + standard @ root`."""

    chains: Chains
    standard: Array
    centre: Array
    root: Array
    totals: Array  # the log-likelihood of all rows, which the sampler has computed already

    @classmethod
    def of(cls, chains: Chains) -> "_Draws":
        points = np.concatenate(chains.draws.points)
        totals = chains.warm.run.target.log_likelihood(points, chains.draws.log_prob.ravel())
        centre = points.mean(axis=0)
        turn, root = np.linalg.qr(points - centre)
        scale = math.sqrt(len(points))
        return cls(chains, turn * scale, centre, root / scale, totals)

    def matched(self, size: int) -> Array:
        """Evenly spaced draws, each set moved as little as gives it mean 0 and unit covariance."""
        places = np.linspace(0, len(self.standard) - 1, _SETS * size).astype(int)
        sets = self.standard[places.reshape(size, _SETS).T]
        left, _, right = np.linalg.svd(sets - sets.mean(axis=1, keepdims=True), False)
        return np.concatenate(left @ right) * math.sqrt(size)

    def theta(self, standard: Array) -> Array:
        return self.chains.model.space.constrain(self.centre + standard @ self.root)


@np.errstate(all="ignore")
def _attempt(draws: _Draws, size: int, loo: Loo | None) -> tuple[Sweep, float]:
    """Also gives its error as a multiple of what is allowed."""
    rows, standard = draws.chains.model.rows, draws.matched(size)
    theta = draws.theta(standard)
    rough = _sweep(rows, theta, "plain")
    light = (rough.by_row.variance < _LIGHT) & (rough.by_row.largest_ratio < _EVEN)
    if light.mean() < 0.5:
        return rough, math.inf
    heavy = _some(rows, np.flatnonzero(~light))
    exact = _sweep(heavy, draws.chains.flat, loo)

    # The light rows' total is known at every draw, which both corrects and tests their means.
    weights = rows.weights[light]
    gap = draws.totals.mean() - heavy.weights @ exact.by_row.mean
    gap -= weights @ rough.by_row.mean[light]
    shift = gap * rough.by_row.variance / (weights @ rough.by_row.variance[light])
    by_row = replace(
        rough.by_row,
        mean=rough.by_row.mean + shift,
        log_density=rough.by_row.log_density + shift,
        left_out=rough.by_row.left_out + shift,
        variance=rough.by_row.variance * (1 - 1 / len(theta)) / (1 - 1 / len(draws.totals)),
    )
    for name, values in vars(exact.by_row).items():
        getattr(by_row, name)[~light] = values

    mean = draws.totals - draws.totals.mean() - exact.by_draw.mean
    variance = _squares(draws, rows, np.flatnonzero(light), standard[:size], theta[:size])
    series = (mean, variance, mean + variance / 2, mean - variance / 2)
    by_draw = ByDraw(*np.add(series, astuple(exact.by_draw)))

    halves = (rough.by_draw.variance - _sweep(heavy, theta, None).by_draw.variance) / 2
    error = max(halves.reshape(_SETS, size).mean(axis=1).std(ddof=1) / math.sqrt(_SETS), abs(gap))
    allowed = _ALLOWED * series_error(series[3].reshape(CHAINS, -1))
    return Sweep(by_row, by_draw, error), float(np.nan_to_num(error / allowed, nan=math.inf))


def _squares(draws: _Draws, rows: RowSum, light: Array, standard: Array, theta: Array) -> Array:
    """Σ (log p − its mean)² over the light rows at every draw, from the slopes of some of them.
    Only an error bar rests on it, so one set of points will do."""
    edges = rows.weights[light].cumsum()
    places = edges[-1] * (np.arange(_ROWS_FOR_SERIES) * _GOLDEN % 1)  # which no design cycles with
    some = _some(rows, light[np.searchsorted(edges, np.sort(places))])
    slopes = standard.T @ some.pointwise(theta) / len(theta)
    form = slopes @ slopes.T * (edges[-1] / some.rows)
    return np.vecdot(draws.standard @ form, draws.standard)


def _some(rows: RowSum, chosen: Array) -> RowSum:
    return rows.take(chosen, rows.weights[chosen])


def _sweep(rows: RowSum, theta: Array, loo: Loo | None) -> Sweep:
    return sweep(pointwise_blocks(rows, theta), len(theta), rows.weights, loo)
