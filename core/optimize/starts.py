"""Proposes starting points on the scales that the data suggests, and keeps the promising ones."""

import numpy as np

from core.algebra.expression import nodes
from core.arrays import Array
from core.deadline import Deadline
from core.distributions.law import Mixture
from core.kernel.predictor import Predictor
from core.kernel.rowsum import RowSum
from core.optimize.probes import reach
from core.optimize.problem import Problem
from core.optimize.regression import Regression

_LINEAGES = 16
_CHILDREN = 12
_POOL = 2048


def propose_starts(
    problem: Problem, count: int, rng: np.random.Generator, deadline: Deadline
) -> Array:
    """Up to `count` points where the likelihood exists, the most promising first."""
    model, coarse = problem.model, problem.coarse()
    if not (model.spec.formula or model.effects or isinstance(model.law, Mixture)):
        return evolve(coarse, None, count, rng, deadline)
    points = around_start(coarse, (2 if model.effects else 6) * count, rng)
    return best(points, problem.height(points), count)  # a subsample is blind to a rare level


def best(points: Array, scores: Array, count: int) -> Array:
    """Equal scores are one start found twice, or a plateau."""
    order = np.unique(-scores, return_index=True)[1]
    return points[order[np.isfinite(scores[order])][:count]]


def around_start(problem: Problem, count: int, rng: np.random.Generator) -> Array:
    """Scattered about as widely as single rows are, or else on the way to draws from the prior."""
    spread = reach(problem, problem.start, problem.basis, problem.model.n / 4)
    points = problem.start + 0.6 * rng.standard_normal((count, spread.shape[1])) @ spread.T
    towards = rng.random((count // 3, 1)) * (_from_prior(problem, count // 3, rng) - problem.start)
    points[: count // 3] = np.where(np.isfinite(towards), problem.start + towards, points[0])
    return points


def _from_prior(problem: Problem, count: int, rng: np.random.Generator) -> Array:
    model = problem.model
    return problem.locate(model.priors.draw(rng, np.tile(model.start, (count, 1))))


@np.errstate(all="ignore")
def evolve(
    problem: Problem,
    regression: Regression | None,
    count: int,
    rng: np.random.Generator,
    deadline: Deadline,
) -> Array:
    """The best of some lineages. Each tries new values for a few coordinates at a time, and keeps
    what helps."""
    lineages = max(count, _LINEAGES)
    searched = regression.curved if regression else np.arange(problem.size)
    rows = regression.mean if regression else problem.model.rows
    generations = 14 if is_periodic(rows) else min(1 + 2 * len(searched), 14)
    pool = guesses(problem, rows, min(generations * lineages * _CHILDREN, _POOL), rng)
    parents, scores = np.tile(problem.start, (lineages, 1)), np.full(lineages, -np.inf)
    shape, each = (lineages * _CHILDREN, len(searched)), np.arange(lineages)
    for generation in range(generations):
        children = np.repeat(parents, _CHILDREN, axis=0)
        own = children[:, searched]
        fresh = pool[rng.integers(len(pool), size=shape), searched]
        nudged = own + (fresh - own) * 10 ** rng.uniform(-3, 0, shape)
        chance = rng.random(shape)
        changed = (chance <= chance.min(axis=1, keepdims=True, initial=1)) | (chance < 0.15)
        own = np.where(changed, np.where(rng.random(shape) < 0.7, fresh, nudged), own)
        lost = np.repeat(np.isinf(scores), _CHILDREN)[:, None] & (generation % 3 < 2)
        children[:, searched] = np.where(lost, fresh, own)
        children, tried = (
            regression.solve(children) if regression else (children, problem.height(children))
        )
        fittest = each * _CHILDREN + tried.reshape(lineages, -1).argmax(axis=1)
        # Some lineages stop early: the first hill that a greedy search meets can hide a higher one.
        better = (tried[fittest] > scores) & (np.isinf(scores) | (generation <= 2 * each))
        parents[better], scores[better] = children[fittest[better]], tried[fittest[better]]
        if deadline.passed and np.isfinite(scores).any():
            break
    return best(parents, scores, count)


def is_periodic(rows: RowSum) -> bool:
    return any(node.op in ("sin", "cos") for node in nodes([rows.expression]))


@np.errstate(all="ignore")
def guesses(problem: Problem, rows: RowSum, count: int, rng: np.random.Generator) -> Array:
    """Points whose coordinates are separate guesses. A parameter may be a place on a column's
    axis, a length or a rate on it, a pure number, or as its start, its prior or its range says."""
    model, shape = problem.model, (count, len(problem.model.names))
    columns, own = [], dict[int, int]()
    for source in rows.inputs.values():
        if isinstance(source, np.ndarray):
            columns.append(source)
        elif isinstance(source, Predictor) and source.matrix is not None:
            own |= {at: len(columns) + i for i, at in enumerate(source.columns)}
            columns += list(source.matrix)
    some = rng.integers(rows.rows, size=count)
    table = np.array([column[some] for column in columns] or [np.ones(count)])
    which = rng.integers(len(table), size=shape)
    for position, column in own.items():
        which[: 3 * count // 4, position] = column
    places = table[which, rng.integers(count, size=shape)]
    lengths = np.where(rng.random(shape) < 0.7, table.std(axis=1)[which], np.abs(places))
    factors = 10 ** rng.normal(0, 0.7, shape) * rng.choice([1, 1, -1], shape)
    kinds = [
        places,
        lengths * factors,
        factors / lengths,
        factors,
        model.start * np.abs(factors) ** 2,
        model.lower + (model.upper - model.lower) * rng.random(shape),
    ]
    if is_periodic(rows):  # peaks in frequency are narrow and evenly spaced, up to a cycle a row
        frequencies = rng.random(shape) ** 2 * rows.rows / table.std(axis=1)[which]
        kinds += [frequencies, frequencies, 2 * np.pi / frequencies, 2 * np.pi / frequencies]
    kinds.append(model.priors.draw(rng, np.tile(model.start, (count, 1))))
    points = problem.locate(np.concatenate(kinds)).reshape(len(kinds), count, -1)
    usable = np.isfinite(points) & (points != problem.start)
    chosen = (usable * rng.random(points.shape)).argmax(axis=0)
    points = np.take_along_axis(points, chosen[None], axis=0)[0]
    return np.where(usable.any(axis=0), points, problem.start + rng.normal(0, 2, points.shape))
