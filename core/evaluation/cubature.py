"""The sweep over draws × rows, for a long table, from far fewer points than there are draws.

A row that weighs little on the posterior has a log-likelihood that is nearly quadratic across it.
Its moments at a few draws, moved so that they have the mean and covariance of all the draws, are
then nearly its moments at all. How nearly is measured, and the other rows get every draw. Group
effects take part only where they can be averaged out: exactly, or by a rule with a measured error.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from core.arrays import Array
from core.criteria.criterion import series_error
from core.criteria.sweep import ByDraw, Loo, Sweep
from core.evaluation.reading import at_draws, at_points
from core.evaluation.walls import has_walls
from core.groups.leverage import has_closed_form
from core.groups.nodes import NODES, guided_density
from core.sample.chains import Chains
from core.sample.propriety import is_logged
from core.sample.run import CHAINS

_LIGHT = 0.025  # variance of a row's log ratios; on average it is d/n
_EVEN = 1.75  # a light row's largest importance ratio, over their mean
_FIRM = 0.25  # the sd of a scale's log, above which nodes would need too many points
_SETS = 8  # of points, each with the draws' moments, so that their spread shows their error
_USUAL_SET = 24
_POINTS_BY_ROWS = 4000
_ALLOWED = 0.25  # of the draws' own Monte Carlo error, which it then raises by 3%
_LEAST_SAVING = 3  # draws for each point
_FEWEST_CELLS = 300_000


def sweep_by_cubature(chains: Chains, loo: Loo | None) -> tuple[Sweep, Array] | None:
    """With which rows were light. None where that would save little, or would not be as exact as
    the draws are."""
    model, count, joint = chains.model, len(chains.flat), chains.sampler.integrated.joint
    long = 0 < model.fixed < _LIGHT * model.n and model.rows.rows * count > _FEWEST_CELLS
    nodes = NODES if guided_density(chains.draws) else 1
    if not long or has_walls(model) or (joint and not (nodes > 1 or has_closed_form(joint))):
        return None
    # The error falls with the rows for each parameter, as it does with the points.
    size = max(min(_USUAL_SET, _POINTS_BY_ROWS * model.fixed // model.n) // nodes, model.fixed + 4)
    size, draws = int(size), _Draws.of(chains)
    if nodes > 1 and (draws.points[:, draws.scales].std(axis=0) > _FIRM).any():
        return None
    while _LEAST_SAVING * _SETS * size * nodes <= count:
        found, light, excess = _attempt(draws, size, loo)
        if excess <= 1:
            return found, light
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

    @classmethod
    def of(cls, chains: Chains) -> "_Draws":
        points = chains.fixed_points
        centre = points.mean(axis=0)
        turn, root = np.linalg.qr(points - centre)
        scale = math.sqrt(len(points))
        return cls(chains, points, turn * scale, centre, root / scale)

    def matched(self, size: int) -> Array:
        """Evenly spaced draws, each set moved as little as gives it mean 0 and unit covariance."""
        places = np.linspace(0, len(self.standard) - 1, _SETS * size).astype(int)
        sets = self.standard[places.reshape(size, _SETS).T]
        left, _, right = np.linalg.svd(sets - sets.mean(axis=1, keepdims=True), False)
        return np.concatenate(left @ right) * math.sqrt(size)

    @property
    def scales(self) -> Array:
        return np.flatnonzero(is_logged(self.chains.model, np.arange(len(self.centre))))

    def curves(self, standard: Array) -> Array:
        """In place of a log-likelihood that is not known: its parabola, and powers of the scales,
        in whose logs the rows are far from parabolas."""
        scales = np.exp(standard @ self.root[:, self.scales])
        return np.column_stack([np.vecdot(standard, standard), scales, scales**2])


@np.errstate(all="ignore")
def _attempt(draws: _Draws, size: int, loo: Loo | None) -> tuple[Sweep, Array, float]:
    """Also gives the light rows, and its error as a multiple of what is allowed."""
    chains, standard, count = draws.chains, draws.matched(size), len(draws.points)
    points, weights = draws.centre + standard @ draws.root, chains.model.rows.weights
    read = at_points(chains, points, _SETS)
    rough = read(np.arange(len(weights)), "plain")
    light = (rough.by_row.ratio_variance < _LIGHT) & (rough.by_row.largest_ratio < _EVEN)
    if light.mean() < 0.5 or not np.isfinite(rough.by_draw.stacked).all():
        return rough, light, math.inf
    heavy = np.flatnonzero(~light)
    exact, apart = at_draws(chains)(heavy, loo), read(heavy, "plain")
    if chains.model.effects and loo and not np.isfinite(exact.by_row.left_out).all():
        return rough, light, math.inf

    # These are known at every draw, which both corrects and tests the light rows' sums.
    if guided_density(chains.draws):
        here, known = draws.curves(standard), draws.curves(draws.standard)
    else:
        marginal, target = chains.sampler.integrated.likelihood, chains.warm.run.target
        here = marginal.value(points) if chains.model.effects else _totals(rough, weights)
        here -= _totals(apart, weights[heavy])
        known = target.log_likelihood(draws.points, chains.draws.log_prob.ravel())
        known -= _totals(exact, weights[heavy])
    series, missed = _followed(
        rough.by_draw.stacked - apart.by_draw.stacked,
        np.column_stack([here - here.mean(axis=0), standard]),
        np.column_stack([known - here.mean(axis=0), draws.standard]),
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
    return found, light, float(np.nan_to_num(np.divide(error, _ALLOWED * own), nan=math.inf))


def _followed(series: Array, controls: Array, everywhere: Array) -> tuple[ByDraw, ByDraw]:
    """The series at every draw, by their regression on centred controls at the points, and what
    that leaves at the points. They are measured from their means there."""
    centred = series - series.mean(axis=1, keepdims=True)
    slopes = np.linalg.lstsq(np.nan_to_num(controls), centred.T)[0].T
    return ByDraw(*slopes @ everywhere.T), ByDraw(*centred - slopes @ controls.T)


def _totals(found: Sweep, weights: Array) -> Array:
    """The rows' summed log-likelihood at each draw."""
    return found.by_draw.mean - found.by_draw.mean.mean() + weights @ found.by_row.mean
