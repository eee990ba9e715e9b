"""The search for a curve's other fits, which serves the MLE and the posterior alike.

A short scan settles a curve that has one broad, deep basin and leaves only noise. Any other gets a
long search, and is then moved to whatever its best fit leaves unexplained.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, permutations

import numpy as np

from core.arrays import Array
from core.deadline import Deadline
from core.model.shape import is_log_concave
from core.optimize.hops import Hops
from core.optimize.leads import by_chance
from core.optimize.regression import Regression
from core.optimize.starts import best, evolve, guesses, is_periodic

_SCAN = 96
_FEW_CURVED = 3  # coordinates, which so short a scan can cover
_OPENING, _LEADING = 3, 12  # of the scan: that are fitted first; whose way to the summit is seen
_WAY = np.array([1 / 3, 2 / 3])[:, None, None]
_MOST_DOUBTED, _MOST_MIRRORED = 8, 8
_SAME, _TIE, _DIP, _CLEAR, _HOPELESS = 1e-3, 0.05, 1, 20, 40  # nats
_SPLITS, _SPLIT_ROUNDS = 400, 5
_HOPS, _HOP_FITS = 4, 3
_AFRESH = 2  # further long searches


@dataclass(frozen=True)
class Fits:
    points: Array  # least-squares fits
    settled: bool  # whether the short scan sufficed


class CurveSearch:
    def __init__(self, regression: Regression, rng: np.random.Generator) -> None:
        self.regression, self.problem, self.rng = regression, regression.problem, rng
        self._screen, self._hops = regression.screen(), Hops(regression, rng)
        self._sampled = regression.mean is not regression.whole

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
    def opening(self) -> Array:
        """The best fit that the start and the scan's best few lead to; of its images, the one
        nearest the start."""
        starts = np.vstack([self.problem.start, self.scan[0][:_OPENING]])
        if not len(fits := self._distinct(self.regression.refine(starts, rough=True), 1)):
            return self.problem.start
        fits = np.vstack([fits, self.images(fits[0])])
        return fits[self.problem.distance(fits).argmin()]

    @np.errstate(all="ignore")
    def finished(self, fits: Array, known: Array) -> Array:
        """Rough fits to their last digits, but for those that are as good as a known one and no
        nearer the start."""
        if self._sampled:  # a narrow feature would be lost between its rows
            return fits
        if len(fits := self._unlike(fits, known)):
            fits = self._unlike(self._distinct(self.regression.refine(fits), len(fits)), known)
        return fits

    @np.errstate(all="ignore")
    def rivals(self, summit: Array | None, count: int, deadline: Deadline) -> Fits:
        """Fits that may match or beat a `summit`. A long search sets out from `count` starts."""
        found = self._rivals(summit, count, deadline)
        # Heavy tails give up an outlier that leads every least-squares fit astray.
        if is_log_concave(self.problem.model) or not (clipped := self.regression.clipped()):
            return found
        robust = CurveSearch(clipped, self.rng)._rivals(summit, count, deadline)
        return Fits(np.vstack([found.points, robust.points]), found.settled and robust.settled)

    def _rivals(self, summit: Array | None, count: int, deadline: Deadline) -> Fits:
        regression, problem = self.regression, self.problem
        if not len(regression.curved):
            return Fits(self.scan[0], True)
        simple = len(regression.curved) <= _FEW_CURVED and problem.model.smooth
        simple &= not (is_periodic(regression.mean) or problem.model.exchangeable)
        starts = problem.start[None]
        if simple and summit is not None:
            fits, alone = self._beyond_dips(summit)
            if alone and not self._unexplained(summit):
                return Fits(fits, True)
            starts = np.vstack([starts, summit, fits])
        fits = self._searched(starts, count, deadline)
        # Like units often settle with two on one feature and none on another.
        for _ in range(_AFRESH if problem.model.exchangeable and len(fits) else 0):
            if deadline.passed or not self._unexplained(fits[0]):
                break
            fresh = self._searched(starts[:0], count, deadline)
            fits = self._distinct(np.vstack([fits, fresh]), len(fits))
        return Fits(fits, False)

    def _searched(self, starts: Array, count: int, deadline: Deadline) -> Array:
        """The best fits of a long search, the best first."""
        evolved = evolve(self.problem.coarse(), self._screen, count, self.rng, deadline)
        fits = self.regression.refine(np.vstack([starts, evolved]), rough=True)
        fits = self._distinct(self._split(fits, deadline), max(4, count // 4))
        return self._hopped(fits, deadline) if len(fits) else fits

    def _unexplained(self, fit: Array) -> bool:
        return bool(self._hops.leads(fit, by_chance(self.regression.whole.rows)))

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

    def _stands_out(self, top: float) -> bool:
        """Whether so many nats are far above the scan's median, or further still above its poor
        guesses. Where any guess fits nearly as well, noise makes rival peaks."""
        scores = self.scan[1][np.isfinite(self.scan[1])]
        heights = self._screen.nats(scores[[len(scores) // 2, len(scores) * 5 // 6]])
        return bool((top - heights > [_CLEAR, 2 * _CLEAR]).any())

    def _beyond_dips(self, summit: Array) -> tuple[Array, bool]:
        """The fits from the good points of the scan that a dip parts from the summit, and whether
        the summit stands out, with each of those only its mirror image or else hopeless."""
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
        if not self._stands_out(heights[-1, 0]):
            return points[~rises][:_MOST_DOUBTED], False
        if rises.all():
            return points[:0], True
        fits = regression.refine(np.vstack([summit, points[~rises][:_MOST_DOUBTED]]), rough=True)
        heights = self._nats(fits)
        gaps = heights[0] - heights[1:]
        alone = ((np.abs(gaps) < _TIE) | (gaps > _HOPELESS)).all()
        return fits[1:][gaps < _HOPELESS], bool(alone)

    def _nats(self, points: Array) -> Array:
        return self.regression.nats(self.regression.solve(points)[1])

    def _unlike(self, fits: Array, known: Array) -> Array:
        if not len(fits):
            return fits
        points = np.vstack([known, fits])
        nats, distances = self._nats(points), self.problem.distance(points)
        return fits[(~(np.abs(nats - nats[0]) < _SAME) | (distances < distances[0]))[1:]]

    def _distinct(self, fits: Array, count: int) -> Array:
        """The best first. Of equal fits, the one nearest the start is kept."""
        heights = self.problem.height(fits)
        nats = heights if self._sampled else self._nats(fits)
        order = np.argsort(-nats)
        ranks = (np.diff(nats[order], prepend=np.inf) < -_SAME).cumsum()
        order = order[np.lexsort([self.problem.distance(fits[order]), ranks])]
        kept = order[np.unique(ranks, return_index=True)[1]]
        return best(fits[kept], heights[kept], count)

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
            fits = np.vstack(
                [fits, self.regression.refine(self._splits(fits[fresh[0]]), rough=True)]
            )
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
        faint = not self._sampled and len(fits) > 1
        least = by_chance(rows) / (2 if faint and np.ptp(height(fits[:2])) < by_chance(rows) else 1)
        # No slope moves a jump, so the best fit may hold half a feature that the next sees whole.
        point, detours = fits[0], 0 if self.problem.model.smooth else 1
        for _ in range(_HOPS):
            leads = [] if deadline.passed else self._hops.leads(point, least)
            if not len(hops := self._hops.fits(point, leads, deadline)):
                break
            before, hops = height(fits[:1])[0], self._distinct(hops, _HOP_FITS + 1)
            fits = self._distinct(np.vstack([fits, hops]), len(fits) + _HOP_FITS)
            if height(fits[:1])[0] > before + _DIP:
                point = fits[0]
            elif detours and len(hops):
                point, detours = hops[0], detours - 1
            else:
                break
        return fits
