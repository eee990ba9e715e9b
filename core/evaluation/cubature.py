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
from core.criteria.sweep import ByDraw, ByRow, Loo, Sweep
from core.evaluation.reading import at_draws, at_points
from core.evaluation.walls import has_walls
from core.groups.leverage import has_closed_form
from core.groups.nodes import NODES, guided_density
from core.sample.chains import Chains
from core.sample.propriety import logged_coordinates
from core.sample.run import CHAINS

_LIGHT = 0.025  # variance of a row's log ratios; on average it is d/n
_EVEN = 1.75  # a light row's largest importance ratio, over their mean
# Above this sd of a scale's log, the posterior is a funnel. Small sets all miss its shape alike, so
# their spread would hide that error. They must be so many times larger, which nodes cannot afford.
_FIRM, _FOR_A_FUNNEL = 0.25, 5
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
    fewest, draws = model.fixed + 4, _Draws.of(chains)
    size = int(max(min(_USUAL_SET, _POINTS_BY_ROWS * model.fixed // model.n) // nodes, fewest))
    if joint and (draws.points[:, draws.scales].std(axis=0) > _FIRM).any():
        if nodes > 1:
            return None
        size = max(size, _FOR_A_FUNNEL * fewest)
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
        return logged_coordinates(self.chains.model)

    def locate(self, standard: Array) -> Array:
        return self.centre + standard @ self.root

    def controls(self, standard: Array, totals: Array) -> tuple[Array, Array]:
        """The log-likelihood at those points and at the draws, which both corrects and tests the
        light rows' sums. Without group effects, the rows' `totals` are the first."""
        chains = self.chains
        if guided_density(chains.draws):
            return self._curves(standard), self._curves(self.standard)
        if chains.model.effects:
            totals = chains.sampler.integrated.likelihood.value(self.locate(standard))
        target = chains.warm.run.target
        return totals, target.log_likelihood(self.points, chains.draws.log_prob.ravel())

    def _curves(self, standard: Array) -> Array:
        """In place of a log-likelihood that is not known: its parabola, and powers of the scales,
        in whose logs the rows are far from parabolas."""
        scales = np.exp(standard @ self.root[:, self.scales])
        return np.column_stack([np.vecdot(standard, standard), scales, scales**2])


@np.errstate(all="ignore")
def _attempt(draws: _Draws, size: int, loo: Loo | None) -> tuple[Sweep, Array, float]:
    """Also gives the light rows, and its error as a multiple of what is allowed."""
    chains, standard, count = draws.chains, draws.matched(size), len(draws.points)
    weights, read = chains.model.rows.weights, at_points(chains, draws.locate(standard), _SETS)
    rough = read(np.arange(len(weights)), "plain")
    light = (rough.by_row.ratio_variance < _LIGHT) & (rough.by_row.largest_ratio < _EVEN)
    if light.mean() < 0.5 or not np.isfinite(rough.by_draw.stacked).all():
        return rough, light, math.inf
    heavy = np.flatnonzero(~light)
    exact, apart = at_draws(chains)(heavy, loo), read(heavy, "plain")
    if chains.model.effects and loo and not np.isfinite(exact.by_row.left_out).all():
        return rough, light, math.inf

    here, known = draws.controls(standard, _totals(rough, weights))
    if not guided_density(chains.draws):
        here, known = here - _totals(apart, weights[heavy]), known - _totals(exact, weights[heavy])
    series, missed = _followed(
        rough.by_draw.stacked - apart.by_draw.stacked,
        np.column_stack([here, standard]),
        np.column_stack([known, draws.standard]),
    )
    by_row = _corrected(rough.by_row, series, weights * light, len(standard))
    for name, values in vars(exact.by_row).items():
        getattr(by_row, name)[heavy] = values

    spread = missed.left_out.reshape(_SETS, size).mean(axis=1).std(ddof=1) / math.sqrt(_SETS)
    error = max(spread, abs(series.mean.mean()))
    whole = ByDraw(*series.stacked + _as_squares(missed, standard, draws.standard))
    own = series_error(whole.left_out.reshape(CHAINS, -1))
    if chains.model.effects:
        # The controls only resemble these sums, so a correction may be wrong by all its size.
        error = max(error, abs(series.left_out.mean()), 2 * abs(series.mean.mean()))
        # The effects' draws would bring the error of as many parameters.
        own = max(own, math.sqrt(2 * (weights @ by_row.variance) / count))
    found = Sweep(by_row, ByDraw(*whole.stacked + exact.by_draw.stacked), error)
    return found, light, float(np.nan_to_num(np.divide(error, _ALLOWED * own), nan=math.inf))


def _followed(series: Array, controls: Array, everywhere: Array) -> tuple[ByDraw, ByDraw]:
    """The series at every draw, by their regression on the controls at the points, and what that
    leaves at the points. They are measured from their means there."""
    centre, centred = controls.mean(axis=0), series - series.mean(axis=1, keepdims=True)
    slopes = np.linalg.lstsq(np.nan_to_num(controls - centre), centred.T)[0].T
    missed = centred - slopes @ (controls - centre).T
    missed /= math.sqrt(1 - slopes.shape[1] / len(controls))  # the fit absorbs that share
    return ByDraw(*slopes @ (everywhere - centre).T), ByDraw(*missed)


def _as_squares(missed: ByDraw, points: Array, everywhere: Array) -> Array:
    """What the controls miss is mostly quadratic. Only error bars rest on it, so a rough form
    will do, scaled to the right spread."""
    forms = (missed.stacked[:, None] * points.T) @ points
    squares = np.vecdot(everywhere @ forms, everywhere)
    return squares * (missed.stacked.std(axis=1) / (squares.std(axis=1) + 1e-300))[:, None]


def _corrected(rough: ByRow, series: ByDraw, weights: Array, points: int) -> ByRow:
    """What the sums gain from the points to the draws is shared among the rows by variance."""
    variances = rough.ratio_variance
    shares = variances / (weights @ np.nan_to_num(variances))
    shifted = {
        name: getattr(rough, name) + shares * values.mean() for name, values in vars(series).items()
    }
    shifted["variance"] += variances * (1 / len(series.mean) - 1 / points)  # both divide by n − 1
    return replace(rough, **shifted)


def _totals(found: Sweep, weights: Array) -> Array:
    """The rows' summed log-likelihood at each draw."""
    return found.by_draw.mean - found.by_draw.mean.mean() + weights @ found.by_row.mean
