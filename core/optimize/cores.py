"""Rows that lie much closer together than a fit expects, about one value or along one line.

A mixture's component can shrink onto them, and so can heavy-tailed errors, which then give up the
other rows. Such a peak is too narrow for scattered starts or annealing to meet.
"""

from typing import NamedTuple

import numpy as np

from core.arrays import Array
from core.deadline import Deadline
from core.distributions.law import Mixture, Single
from core.kernel.predictor import Predictor
from core.model import Model
from core.model.domains import positions_of
from core.model.shape import is_log_concave
from core.optimize.climb import climb
from core.optimize.components import Components
from core.optimize.leads import best_stretches, by_chance
from core.optimize.problem import Problem

_ROWS = 1_000  # to which a mixture is fitted around its cores
_FEWEST_ROWS = 3  # beyond the coefficients; fewer leave no width to fit
_MOST_COEFFICIENTS = 8
_LINES, _LINE_ROWS = 192, 256
_SHARES = np.array([0.1, 0.2, 0.4])  # of the rows, which a line may hold
_PLACING = ("location", "log_location", "scale", "log_scale")


class Core(NamedTuple):
    rows: Array  # among the frame's
    plain: bool  # whether it is more than chance explains


def may_have_cores(model: Model) -> bool:
    law = model.law
    if not law or not model.response or model.effects or model.censored:
        return False
    return isinstance(law, Mixture) or not (law.discrete or is_log_concave(model))


@np.errstate(all="ignore")
def find_cores(
    model: Model, theta: Array, rng: np.random.Generator, most: int = 2, faint: bool = False
) -> list[Core]:
    """The tightest first. Only the plain ones, unless the `faint` are wanted too."""
    assert model.law
    assert model.response
    (rows,) = model.weights.nonzero()
    weights, axis, size = model.weights[rows], model.response.values[rows], 1
    log_density = model.all_rows.by_row(theta)[rows]
    if location := _location(model, next(model.law.singles())):
        predictor, logged = location
        if logged:
            axis = np.log(axis)
            log_density = log_density + axis
        design, size = predictor.design(slice(None))[:, rows], len(predictor.reads)
        axis = axis if predictor.offset is None else axis - predictor.offset[rows]
        if len(rows) < 10 * size or not np.isfinite(axis).all():
            return []
        axis = axis - _tightest_line(design, axis, log_density, rng) @ design
    values, places = np.unique(axis, return_inverse=True)
    if len(values) < 2 or not np.isfinite(log_density).all():
        return []
    padded = np.pad(values, 1, "reflect", reflect_type="odd")
    edges = (padded[1:] + padded[:-1]) / 2
    counts, sums = (
        np.append(0, np.bincount(places, each).cumsum())
        for each in (weights, weights * log_density)
    )

    def gain(firsts: Array, ends: Array) -> Array:
        held, total = counts[ends] - counts[firsts], sums[ends] - sums[firsts]
        gains = _gain(held, total, model.n * (edges[ends] - edges[firsts]))
        return np.where(ends - firsts >= size + _FEWEST_ROWS - 1, gains, 0)

    chance = by_chance(len(rows)) + 4 * (size - 1)
    return [
        Core(rows[(places >= first) & (places < end)], gained > chance)
        for first, end, gained in best_stretches(len(values), gain, most, 0 if faint else chance)
    ]


@np.errstate(all="ignore")
def core_starts(problem: Problem, point: Array, cores: list[Core], deadline: Deadline) -> Array:
    """The point with its errors, or each component in turn, fitted to each core, and the rest to
    suit that."""
    model, law, held = problem.model, problem.model.law, [core.rows for core in cores]
    if not cores or deadline.passed:
        return np.empty((0, problem.size))
    if not isinstance(law, Single):
        components = Components.sampled(problem, point, held, _ROWS)
        return components.fitted(components.onto(point, held))
    placing = [a for i, a in enumerate(law.arguments) if law.family.argument(i).role in _PLACING]
    own = np.isin(problem.positions, positions_of(placing, model.inputs))
    starts, axes = [], np.eye(problem.size)
    for rows in held if own.any() else []:
        alone = problem.of_points(model.all_rows.take(rows, model.weights[rows]))
        starts.append(climb(alone, point, axes[:, own], 20, 0.1).point)
        if not own.all():
            starts[-1] = climb(problem.coarse().surface, starts[-1], axes[:, ~own], 10, 1).point
    return np.reshape(starts, (-1, problem.size))


def _location(model: Model, law: Single) -> tuple[Predictor, bool] | None:
    """Its location, if that is a line in a few columns, and whether of the response's log."""
    for position, argument in enumerate(law.arguments):
        role = law.family.argument(position).role
        line = model.inputs.predictor(argument) if role in _PLACING[:2] else None
        if line and not line.lookups and 1 < len(line.reads) <= _MOST_COEFFICIENTS:
            return line, role == "log_location"
    return None


def _gain(held: Array, log_density: Array, room: Array) -> Array:
    """Half the Poisson deviance of so many rows in so much `room`, a length times the number of all
    rows, where their `log_density` in sum expects fewer."""
    log_excess = np.maximum(np.log(held / room) - log_density / held, 0)
    return held * (log_excess + np.expm1(-log_excess))


def _tightest_line(design: Array, y: Array, log_density: Array, rng: np.random.Generator) -> Array:
    """The best of many lines through a few rows each, refitted to the rows nearest it."""
    some = rng.choice(len(y), min(len(y), _LINE_ROWS), replace=False)
    design, y, log_density, size = design[:, some], y[some], log_density[some], len(design)
    lengths = np.linalg.norm(design, axis=1, keepdims=True) + 1e-300
    design, through = design / lengths, rng.integers(len(y), size=(_LINES, size))
    squares = design.T[through] + 1e-12 * rng.random((size, size))  # rows may be alike
    lines = np.linalg.solve(squares, y[through][..., None])[..., 0]
    distances = np.abs(y - lines @ design)
    counts = size + np.ceil(_SHARES * (len(y) - size)).astype(int)
    widths = np.sort(distances, axis=1)[:, counts].T
    near = distances < widths[..., None]
    gains = _gain(near.sum(axis=2), near @ log_density, 2 * len(y) * widths)
    share, best = np.unravel_index(np.nan_to_num(gains).argmax(), gains.shape)
    line = lines[best]
    for _ in range(3):
        nearest = np.abs(y - line @ design).argsort()[: counts[share]]
        line = np.linalg.lstsq(design.T[nearest], y[nearest])[0]
    return line / lengths[:, 0]
