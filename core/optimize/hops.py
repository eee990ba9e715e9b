"""Moves a curve to what its best fit leaves unexplained."""

import math
from functools import cached_property

import numpy as np

from core.algebra import evaluate
from core.algebra.expression import nodes
from core.arrays import Array
from core.deadline import Deadline
from core.kernel.predictor import Predictor
from core.optimize.leads import Lead, stretches, waves
from core.optimize.regression import Regression
from core.optimize.starts import best, is_periodic

_MOST_AXES, _MOST_LEADS, _MOST_TRIES = 4, 8, 1024
_MOST_CURVED = 40  # coordinates; among more, the tries would seldom meet the right pair
_KEPT = 3  # tries for each lead
_SEEN = 100  # nats, which a lead should gain on the rows that its fits use
_FEWEST_SEEN, _MOST_SEEN = 16, 20_000  # of its rows
_EMPHASIS = 9


class Hops:
    def __init__(self, regression: Regression, rng: np.random.Generator) -> None:
        self.regression, self.problem, self.rng = regression, regression.problem, rng

    def leads(self, point: Array, least: float) -> list[Lead]:
        """The best that gain at least so many nats."""
        whole, residuals = self.regression.whole, self.regression.standard_residuals(point)
        if len(self.regression.curved) > _MOST_CURVED or not np.isfinite(residuals).all():
            return []
        leads = list[Lead]()
        for kind in (waves, stretches) if is_periodic(whole) else (stretches,):
            found = (each for x in self._axes for each in kind(x, residuals, whole.weights, least))
            leads += sorted(found, key=lambda lead: -lead.gain)[:_MOST_LEADS]
        return leads

    def fits(self, point: Array, leads: list[Lead], deadline: Deadline) -> Array:
        """The least-squares fits that take up the point's leads."""
        tries = [self._followed(point, lead) for lead in leads if not deadline.passed]
        if not tries or deadline.passed:
            return np.empty((0, len(point)))
        focused = self._focused(leads, self.regression.mean.rows)
        fits = focused.refine(np.vstack(tries), rough=True)
        if focused.mean is focused.whole:
            return fits
        # Other rows give other digits, so those that fell back are known by what they leave.
        left = np.array([_left(focused, lead, np.vstack([point, fits])) for lead in leads])
        return fits[(left[:, 1:] < left[:, :1] / 2).any(axis=0)]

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
        across = []
        if len(self._axes) > 1:  # where it is on the other axes
            row = lead.rows[np.abs(self.regression.standard_residuals(point)[lead.rows]).argmax()]
            across = [axis[row] for axis in self._axes]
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
        focused = self._focused([lead], self.regression.screen().mean.rows)
        tries, scores = focused.solve(tries)
        # What is left of the lead counts extra, or tries that merely keep the old fit would win.
        return best(tries, scores - _EMPHASIS * _left(focused, lead, tries), _KEPT)

    def _focused(self, leads: list[Lead], most: int) -> Regression:
        """On about so many rows, and enough of each lead's to see it."""
        rows = self.regression.whole.rows
        chances = np.full(rows, most / rows)
        for lead in leads:
            wanted = np.clip(len(lead.rows) * _SEEN / lead.gain, _FEWEST_SEEN, _MOST_SEEN)
            chances[lead.rows] = np.maximum(chances[lead.rows], wanted / len(lead.rows))
        return self.regression.sampled(np.minimum(chances, 1), self.rng)


def _left(regression: Regression, lead: Lead, points: Array) -> Array:
    """The part of each point's mean square that follows the lead's pattern."""
    pattern = np.zeros(regression.whole.rows, lead.pattern.dtype)
    pattern[lead.rows] = lead.pattern
    pattern = pattern[regression.rows] * regression.roots
    squares = np.abs(regression.residuals(points) @ pattern) ** 2 / np.vdot(pattern, pattern).real
    return squares / regression.mean.weights.sum()
