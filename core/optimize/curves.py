"""The search for a curve's other fits, which serves the MLE and the posterior alike.

A short scan settles a curve that has one broad basin and leaves only noise. Any other gets a long
search, and is then moved to whatever its best fit leaves unexplained.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, permutations

import numpy as np

from core.algebra import evaluate
from core.algebra.expression import nodes
from core.arrays import Array
from core.deadline import Deadline
from core.kernel.predictor import Predictor
from core.optimize.leads import Lead, by_chance, stretches, waves
from core.optimize.regression import Regression
from core.optimize.starts import best, evolve, guesses, is_periodic

_SCAN = 96
_FEW_CURVED = 3  # coordinates, which so short a scan can cover
_LEADING = 12  # of the scan, whose way to the summit is looked at
_WAY = np.array([1 / 3, 2 / 3])[:, None, None]
_MOST_DOUBTED, _MOST_MIRRORED = 8, 8
_DIP, _TIE, _HOPELESS = 1, 0.05, 40  # nats
_SPLITS, _SPLIT_ROUNDS = 400, 5
_MOST_AXES, _MOST_LEADS, _MOST_TRIES = 4, 8, 1024
_HOPS, _HOP_FITS = 4, 3
_SEEN = 100  # nats, which a lead should gain on the rows that its fits use
_MOST_SEEN = 20_000  # rows
_EMPHASIS = 9


@dataclass(frozen=True)
class Fits:
    points: Array  # least-squares fits
    settled: bool  # whether the short scan sufficed


class CurveSearch:
    def __init__(self, regression: Regression, rng: np.random.Generator) -> None:
        self.regression, self.problem, self.rng = regression, regression.problem, rng
        self._screen, self._periodic = regression.screen(), is_periodic(regression.mean)

    @cached_property
    def scan(self) -> tuple[Array, Array]:
        """The start and some guesses, with their linear parameters solved for, and their scores.
        The best come first."""
        problem, curved = self.problem, self.regression.curved
        points = np.tile(problem.start, (_SCAN if len(curved) else 1, 1))
        if len(curved):
            fresh = guesses(problem, self.regression.mean, _SCAN - 1, self.rng)
            points[1:, curved] = fresh[:, curved]
        points, scores = self._screen.solve(points)
        order = np.argsort(-scores, kind="stable")
        return points[order], scores[order]

    @np.errstate(all="ignore")
    def rivals(self, summit: Array | None, count: int, deadline: Deadline) -> Fits:
        """Fits that may match or beat a `summit`. A long search sets out from `count` starts."""
        regression, problem = self.regression, self.problem
        if not len(regression.curved):
            return Fits(self.scan[0], True)
        simple = len(regression.curved) <= _FEW_CURVED and problem.model.smooth
        simple &= not (self._periodic or problem.model.exchangeable)
        starts = problem.start[None]
        if simple and summit is not None:
            fits, alone = self._beyond_dips(summit)
            if alone and not self._leads(summit, by_chance(regression.whole.rows)):
                return Fits(fits, True)
            starts = np.vstack([starts, summit, fits])
        evolved = evolve(problem.coarse(), self._screen, count, self.rng, deadline)
        fits = self._split(regression.refine(np.vstack([starts, evolved])), deadline)
        fits = self._distinct(fits, max(4, count // 4))
        return Fits(self._hopped(fits, deadline) if len(fits) else fits, False)

    @np.errstate(all="ignore")
    def images(self, point: Array) -> Array:
        """Fits that are just as good, with a sign changed or two parameters exchanged, and the
        linear ones to suit: a sigmoid that falls by a negative amount, or rates that swap."""
        problem = self.problem
        positions = problem.positions[self.regression.curved[:_MOST_MIRRORED]].tolist()
        pairs = list(combinations(positions, 2))
        theta = np.repeat(problem.theta(point[None]), 1 + len(positions) + 2 * len(pairs), axis=0)
        for row, flipped in zip(theta[1:], [*positions, *pairs], strict=False):
            row[np.array(flipped)] *= -1
        for row, (a, b) in zip(theta[::-1], pairs, strict=False):
            row[[a, b]] = row[[b, a]]
        points, scores = self._screen.solve(problem.locate(theta))
        return points[1:][np.isclose(scores[1:], scores[0], 1e-8, 0) & np.isfinite(scores[0])]

    def _beyond_dips(self, summit: Array) -> tuple[Array, bool]:
        """The fits from the good points of the scan that a dip parts from the summit, and whether
        each is only its mirror image or else hopeless."""
        regression = self.regression
        points, scores = (each[:_LEADING] for each in self.scan)
        if not np.isfinite(scores).all():
            return points[:0], False
        way = (points + _WAY * (summit - points)).reshape(-1, len(summit))
        *between, top = self._screen.solve(np.vstack([way, summit]))[1]
        scores = np.concatenate([scores, between, np.full(_LEADING, top)]).reshape(-1, _LEADING)
        heights = self._screen.nats(scores)
        slight = _DIP + 0.1 * np.maximum(heights[-1] - heights[0], 0)  # a straight way cuts corners
        rises = (np.diff(heights, axis=0) > -slight).all(axis=0)
        if rises.all():
            return points[:0], True
        fits = regression.refine(np.vstack([summit, points[~rises][:_MOST_DOUBTED]]))
        heights = regression.nats(regression.solve(fits)[1])
        gaps = heights[0] - heights[1:]
        alone = ((np.abs(gaps) < _TIE) | (gaps > _HOPELESS)).all()
        return fits[1:][gaps < _HOPELESS], bool(alone)

    def _distinct(self, fits: Array, count: int) -> Array:
        """The best first. Of equal fits, the one nearest the start is kept."""
        fits = fits[self.problem.distance(fits).argsort(kind="stable")]
        return best(fits, self.problem.height(fits).round(4), count)

    def _split(self, fits: Array, deadline: Deadline) -> Array:
        """With the fits that splitting like units leads to."""
        split = set[float]()
        for _ in range(_SPLIT_ROUNDS if self.problem.model.exchangeable else 0):
            heights = self.problem.height(fits).round(1)
            leaders = np.unique(-heights, return_index=True)[1][:2]
            fresh = [each for each in leaders if heights[each] not in split]
            if not fresh or deadline.passed:
                break
            split.add(heights[fresh[0]])
            fits = np.vstack([fits, self.regression.refine(self._splits(fits[fresh[0]]))])
        return fits

    def _splits(self, point: Array) -> Array:
        """The most promising ways to move a unit beside a like one, which may cover for two."""
        problem, rng = self.problem, self.rng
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
        return best(*self._screen.solve(problem.locate(np.vstack(splits))), 4)

    def _hopped(self, fits: Array, deadline: Deadline) -> Array:
        """With the best fits that follow the first one's leads, and so on while that gains."""
        height, rows = self.problem.height, self.regression.whole.rows
        # Where fits vie, a rival may be as faint as noise, but among many rows that is too dear.
        faint = rows == self.regression.mean.rows and len(fits) > 1
        least = by_chance(rows) / (2 if faint and np.ptp(height(fits[:2])) < by_chance(rows) else 1)
        for _ in range(_HOPS):
            leads = [] if deadline.passed else self._leads(fits[0], least)
            tries = [self._followed(fits[0], lead) for lead in leads if not deadline.passed]
            if not tries or deadline.passed:
                break
            followed = np.vstack(tries)
            hops = self._distinct(self._focused(leads).refine(followed), _HOP_FITS + 1)
            before = height(fits[:1])[0]
            fits = self._distinct(np.vstack([fits, hops]), len(fits) + _HOP_FITS)
            if not height(fits[:1])[0] > before + _DIP:
                break
        return fits

    def _leads(self, point: Array, least: float) -> list[Lead]:
        residuals, weights = self.regression.whole_residuals(point), self.regression.whole.weights
        residuals = residuals / np.sqrt(weights @ residuals**2 / weights.sum())
        if not np.isfinite(residuals).all():
            return []
        kinds = (waves, stretches) if self._periodic else (stretches,)
        found = [
            sorted(
                (lead for axis in self._axes for lead in kind(axis, residuals, weights, least)),
                key=lambda lead: -lead.gain,
            )[:_MOST_LEADS]
            for kind in kinds
        ]
        return [lead for each in found for lead in each]

    @cached_property
    def _axes(self) -> list[Array]:
        """The data that meets a curved parameter, as it is there and as it was given."""
        whole, inputs = self.regression.whole, self.problem.model.inputs
        curved = set(self.problem.positions[self.regression.curved].tolist())
        names, axes = set[str](), list[Array]()
        for name, source in whole.variables.items():
            if curved & ({source} if isinstance(source, int) else {*source.parameters.tolist()}):
                names.add(name)
                if isinstance(source, Predictor):
                    axes += [each for each in source.arrays if each.dtype == float]
        met = [
            arg
            for node in nodes([whole.expression])
            for arg in node.args
            if node.symbols & names and arg.symbols and inputs.is_data(arg)
        ]
        met += [node for node in nodes(met) if node.op == "symbol"]
        axes += evaluate([*dict.fromkeys(met)], whole.inputs) if met else []
        usable = (each for each in axes if 0 < np.ptp(each) < np.inf)
        return [*{each.tobytes(): each for each in usable}.values()][:_MOST_AXES]

    def _followed(self, point: Array, lead: Lead) -> Array:
        """The best ways to take up a lead. Which parameter says where, and which how wide, is not
        known, so each pair is tried."""
        problem, rng = self.problem, self.rng
        positions = problem.positions[self.regression.curved]
        row = lead.rows[np.abs(self.regression.whole_residuals(point)[lead.rows]).argmax()]
        across = [axis[row] for axis in self._axes] if len(self._axes) > 1 else []
        sizes = np.array([np.nan, *lead.sizes, *across])
        shape = len(positions), len(lead.places), len(positions), len(sizes)
        chosen = rng.choice(math.prod(shape), min(math.prod(shape), _MOST_TRIES), replace=False)
        first, place, second, size = np.unravel_index(chosen, shape)
        each, theta = np.arange(len(chosen)), np.repeat(problem.theta(point[None]), len(chosen), 0)
        theta[each, positions[second]] = np.where(size, sizes[size], theta[0, positions[second]])
        theta[each, positions[first]] = lead.places[place]
        tries = problem.locate(theta[(first == second) == (size == 0)])
        tries = tries[np.isfinite(tries).all(axis=1)]
        if not len(tries):
            return tries
        focused = self._focused([lead], self._screen.mean.rows)
        tries, scores = focused.solve(tries)
        # What is left of the lead counts extra, or tries that merely keep the old fit would win.
        pattern = np.zeros(self.regression.whole.rows, lead.pattern.dtype)
        pattern[lead.rows] = lead.pattern
        pattern = pattern[focused.rows] * focused.roots
        left = np.abs(focused.residuals(tries) @ pattern) ** 2 / np.vdot(pattern, pattern).real
        return best(tries, scores - _EMPHASIS * left / focused.mean.weights.sum(), 3)

    def _focused(self, leads: list[Lead], most: int = 0) -> Regression:
        """On about so many rows, and enough of each lead's to see it."""
        rows = self.regression.whole.rows
        chances = np.full(rows, (most or self.regression.mean.rows) / rows)
        for lead in leads:
            wanted = min(max(_SEEN / lead.gain, 16 / len(lead.rows)), _MOST_SEEN / len(lead.rows))
            chances[lead.rows] = np.maximum(chances[lead.rows], wanted)
        return self.regression.sampled(np.minimum(chances, 1), self.rng)
