"""Proposes starting points on the scales that the data suggests, and keeps the promising ones."""

from itertools import permutations

import numpy as np

from core.algebra.expression import nodes
from core.arrays import Array
from core.distributions.law import Mixture
from core.kernel.predictor import Predictor
from core.kernel.rowsum import RowSum
from core.optimize.probes import reach
from core.optimize.problem import Problem
from core.optimize.regression import Regression

_LINEAGES = 16
_CHILDREN = 12
_POOL = 2048
_SPLITS, _SPLIT_ROUNDS = 400, 5


def propose_starts(
    problem: Problem, count: int, rng: np.random.Generator, regression: Regression | None = None
) -> Array:
    """Up to `count` points where the likelihood exists, the most promising first."""
    model, coarse, mixture = problem.model, problem.coarse(), isinstance(problem.model.law, Mixture)
    if model.spec.formula or model.effects or mixture:
        points = _around_start(coarse, (2 if model.effects else 6) * count, rng)
        # A subsample is blind to a wild value for a rare level, but a mixture has too many points.
        scores = (coarse if mixture else problem).height(points)
    else:
        regression = regression or Regression.of(coarse)
        screen = regression.screen() if regression else None
        points, scores = _evolve(coarse, screen, max(count, _LINEAGES), rng)
    return _best(points, scores, count)


def least_squares_starts(
    regression: Regression, starts: Array, count: int, rng: np.random.Generator
) -> Array:
    """The distinct fits from `starts`, best first, and those that splitting like units leads to."""
    problem, screen = regression.problem, regression.screen()
    fits, split = regression.refine(starts), set[float]()
    for _ in range(_SPLIT_ROUNDS if problem.model.exchangeable else 0):
        heights = problem.height(fits).round(1)
        leaders = np.unique(-heights, return_index=True)[1][:2]
        if not (fresh := [each for each in leaders if heights[each] not in split]):
            break
        split.add(heights[fresh[0]])
        splits = _split_units(screen, fits[fresh[0]], 4, rng)
        fits = np.vstack([fits, regression.refine(splits)])
    fits = fits[problem.distance(fits).argsort(kind="stable")]  # of equal fits, the first is kept
    return _best(fits, problem.height(fits).round(4), count)


def _split_units(
    regression: Regression, point: Array, count: int, rng: np.random.Generator
) -> Array:
    """The most promising ways to move one unit beside a like one, which may be covering for two."""
    problem = regression.problem
    theta, splits = problem.theta(point[None]), []
    for units in problem.model.exchangeable:
        pairs = list(permutations(units[:5], 2))
        for kept, moved in pairs:
            tries = np.repeat(theta, _SPLITS // len(pairs), axis=0)
            shape = len(tries), len(kept)
            apart = rng.choice([-1, 1], shape) * 10 ** rng.uniform(-1.5, -0.2, shape)
            together = theta[0, kept] * np.exp(
                rng.normal(0, 0.4, shape) * (rng.random(shape) < 0.5)
            )
            tries[:, kept], tries[:, moved] = together * (1 + apart), together * (1 - apart)
            splits.append(tries)
    points, scores = regression.solve(problem.locate(np.vstack(splits)))
    return _best(points, scores, count)


def _best(points: Array, scores: Array, count: int) -> Array:
    """Equal scores are one start found twice, or a plateau."""
    order = np.unique(-scores, return_index=True)[1]
    return points[order[np.isfinite(scores[order])][:count]]


def _around_start(problem: Problem, count: int, rng: np.random.Generator) -> Array:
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
def _evolve(
    problem: Problem, regression: Regression | None, lineages: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Each lineage tries new values for a few coordinates at a time, and keeps what helps."""
    searched = regression.curved if regression else np.arange(problem.size)
    rows = regression.mean if regression else problem.model.rows
    periodic = any(node.op in ("sin", "cos") for node in nodes([rows.expression]))
    generations = 14 if periodic else min(1 + 2 * len(searched), 14)
    pool = _guesses(problem, rows, periodic, min(generations * lineages * _CHILDREN, _POOL), rng)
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
        best = each * _CHILDREN + tried.reshape(lineages, -1).argmax(axis=1)
        # Some lineages stop early: the first hill that a greedy search meets can hide a higher one.
        better = (tried[best] > scores) & (np.isinf(scores) | (generation <= 2 * each))
        parents[better], scores[better] = children[best[better]], tried[best[better]]
    return parents, scores


def _guesses(
    problem: Problem, rows: RowSum, periodic: bool, count: int, rng: np.random.Generator
) -> Array:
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
    if periodic:  # peaks in frequency are narrow and evenly spaced, up to about one cycle a row
        frequencies = rng.random(shape) ** 2 * rows.rows / table.std(axis=1)[which]
        kinds += [frequencies, frequencies, 2 * np.pi / frequencies, 2 * np.pi / frequencies]
    guesses = np.array([*map(problem.locate, kinds), _from_prior(problem, count, rng)])
    usable = np.isfinite(guesses) & (guesses != problem.start)
    chosen = (usable * rng.random(guesses.shape)).argmax(axis=0)
    guesses = np.take_along_axis(guesses, chosen[None], axis=0)[0]
    return np.where(usable.any(axis=0), guesses, problem.start + rng.normal(0, 2, guesses.shape))
