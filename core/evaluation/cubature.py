"""The sweep over draws × rows, for a long table, from far fewer points than there are draws.

A row that weighs little on the posterior has a log-likelihood that is nearly quadratic across it.
Its moments at a few draws, moved so that they have the mean and covariance of all the draws, are
then nearly its moments at all. How nearly is measured, and the other rows get every draw. Group
effects take part only where they can be averaged out exactly.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from core.arrays import Array
from core.criteria.criterion import series_error
from core.criteria.sweep import ByDraw, Loo, Sweep
from core.evaluation.reading import read_rows
from core.evaluation.walls import has_walls
from core.groups.leverage import has_closed_form
from core.sample.chains import Chains
from core.sample.run import CHAINS

_LIGHT = 0.025  # variance of a row's log ratios; on average it is d/n
_EVEN = 1.75  # a light row's largest importance ratio, over their mean
_SETS = 8  # of points, each with the draws' moments, so that their spread shows their error
_USUAL_SET = 24
_POINTS_BY_ROWS = 4000
_ALLOWED = 0.25  # of the draws' own Monte Carlo error, which it then raises by 3%
_LEAST_SAVING = 3  # draws for each point
_FEWEST_CELLS = 300_000


def sweep_by_cubature(chains: Chains, loo: Loo | None) -> Sweep | None:
    """None where that would save little, or would not be as exact as the draws are."""
    model, count, joint = chains.model, len(chains.flat), chains.sampler.integrated.joint
    long = 0 < model.fixed < _LIGHT * model.n and model.rows.rows * count > _FEWEST_CELLS
    if not long or has_walls(model) or (joint and not has_closed_form(joint)):
        return None
    # The error falls with the rows for each parameter, as it does with the points.
    size = max(min(_USUAL_SET, _POINTS_BY_ROWS * model.fixed // model.n), model.fixed + 4)
    size, draws = int(size), _Draws.of(chains)
    while _LEAST_SAVING * _SETS * size <= count:
        found, excess = _attempt(draws, size, loo)
        if excess <= 1:
            return found
        size = math.ceil(size * min(1.5 * excess**2, count))
    return None


@dataclass(frozen=True)
class _Draws:
    """The sampler's `points`, in the fixed coordinates, are `centre + standard @ root`."""

    chains: Chains
    points: Array
    standard: Array
    centre: Array
    root: Array
    totals: Array  # the log-likelihood of all rows, which the sampler has computed already

    @classmethod
    def of(cls, chains: Chains) -> "_Draws":
        points = chains.fixed_points
        totals = chains.warm.run.target.log_likelihood(points, chains.draws.log_prob.ravel())
        centre = points.mean(axis=0)
        turn, root = np.linalg.qr(points - centre)
        scale = math.sqrt(len(points))
        return cls(chains, points, turn * scale, centre, root / scale, totals)

    def matched(self, size: int) -> Array:
        """Evenly spaced draws, each set moved as little as gives it mean 0 and unit covariance."""
        places = np.linspace(0, len(self.standard) - 1, _SETS * size).astype(int)
        sets = self.standard[places.reshape(size, _SETS).T]
        left, _, right = np.linalg.svd(sets - sets.mean(axis=1, keepdims=True), False)
        return np.concatenate(left @ right) * math.sqrt(size)


@np.errstate(all="ignore")
def _attempt(draws: _Draws, size: int, loo: Loo | None) -> tuple[Sweep, float]:
    """Also gives its error as a multiple of what is allowed."""
    chains, standard, count = draws.chains, draws.matched(size), len(draws.points)
    points, weights = draws.centre + standard @ draws.root, chains.model.rows.weights
    read = partial(read_rows, chains.sampler.integrated)
    rough = read(points, np.arange(len(weights)), "plain")
    light = (rough.by_row.ratio_variance < _LIGHT) & (rough.by_row.largest_ratio < _EVEN)
    if light.mean() < 0.5 or not np.isfinite(rough.by_row.left_out).all():
        return rough, math.inf
    heavy = np.flatnonzero(~light)
    exact, apart = read(draws.points, heavy, loo), read(points, heavy, "plain")
    if chains.model.effects and loo and not np.isfinite(exact.by_row.left_out).all():
        return rough, math.inf

    # The light rows' total is known at every draw, which both corrects and tests their sums.
    marginal = chains.sampler.integrated.likelihood
    totals = marginal.value(points) if chains.model.effects else _totals(rough, weights)
    totals -= _totals(apart, weights[heavy])
    known = draws.totals - _totals(exact, weights[heavy]) - totals.mean()
    series, missed = _followed(
        rough.by_draw.stacked - apart.by_draw.stacked,
        np.column_stack([totals - totals.mean(), standard]),
        np.column_stack([known, draws.standard]),
    )
    variances = rough.by_row.ratio_variance
    shares = variances / (weights[light] @ variances[light])
    shifted = {
        name: getattr(rough.by_row, name) + shares * values.mean()
        for name, values in vars(series).items()
    }
    shifted["variance"] += variances * (1 / count - 1 / len(points))  # as over all the draws
    by_row = replace(rough.by_row, **shifted)
    for name, values in vars(exact.by_row).items():
        getattr(by_row, name)[heavy] = values

    spread = missed.left_out.reshape(_SETS, size).mean(axis=1).std(ddof=1) / math.sqrt(_SETS)
    error = max(spread, abs(series.mean.mean()))
    own = series_error(series.left_out.reshape(CHAINS, -1))
    if chains.model.effects:  # their draws would bring the error of as many parameters
        own = max(own, math.sqrt(2 * (weights @ by_row.variance) / count))
    by_draw = ByDraw(*series.stacked + exact.by_draw.stacked)
    found = Sweep(by_row, by_draw, math.hypot(error, missed.left_out.std() / math.sqrt(count)))
    return found, float(np.nan_to_num(np.divide(error, _ALLOWED * own), nan=math.inf))


def _followed(series: Array, controls: Array, everywhere: Array) -> tuple[ByDraw, ByDraw]:
    """The series at every draw, by their regression on centred controls at the points, and what
    that leaves at the points. They are measured from their means there."""
    centred = series - series.mean(axis=1, keepdims=True)
    slopes = np.linalg.lstsq(np.nan_to_num(controls), centred.T)[0].T
    return ByDraw(*slopes @ everywhere.T), ByDraw(*centred - slopes @ controls.T)


def _totals(found: Sweep, weights: Array) -> Array:
    """The rows' summed log-likelihood at each draw."""
    return found.by_draw.mean - found.by_draw.mean.mean() + weights @ found.by_row.mean
