"""The search for a mixture's other maxima, by dealing out its rows anew.

A move takes a component or two off their rows, which fall to the others, and seats them on new
ones. So it merges two components and splits a third, or spends one on a cluster or on outliers.
"""

from collections.abc import Callable

import numpy as np

from core.arrays import Array
from core.deadline import Deadline
from core.distributions.law import Mixture
from core.kernel.rowsum import RowSum
from core.optimize.axes import regular_axes
from core.optimize.climb import Summit
from core.optimize.components import Components, shares_of
from core.optimize.cores import Core, find_cores, may_have_cores
from core.optimize.problem import Problem
from core.optimize.seats import Seats
from core.optimize.together import Climbs

_MOVES_EACH, _MOVES_PER_CORE = 24, 4  # for each component, in a full round
_FIRST_CELLS, _MOST_CELLS = 6_000, 4_000_000  # moves × rows; and × coordinates too
_FIRST_ROWS, _ROWS, _ROWS_EACH = 200, 1_000, 20  # the last for each coordinate
_MOST_GAINS = 8  # that each earn another round
_MOST_LOST = 4  # rounds, while every fit collapses
_STEPS = 60
_SETTLED, _SAME, _RISING, _HOPELESS, _NEAR = 3e-4, 0.01, 0.1, 5, 10  # nats
_MOST_FITS, _MOST_FINISHED = 24, 3


class MixtureSearch:
    def __init__(self, problem: Problem, rng: np.random.Generator, deadline: Deadline) -> None:
        law = problem.model.law
        assert isinstance(law, Mixture)
        self.problem, self.rng, self.deadline, self.moves = problem, rng, deadline, 0
        self._count = len(law.components)

    def run(
        self, leader: Callable[[], Summit | None], finish: Callable[[Array], bool], least: int
    ) -> None:
        """Rounds of at `least` so many moves in all, each from the best sound summit so far.
        `finish` climbs on from a fit, and tells whether that ends soundly.

        A short round settles a regular fit to a sample with no near rival and nothing unexplained.
        """
        full, gains = _MOVES_EACH * self._count, 0
        moves = min(max(_FIRST_CELLS // self.problem.model.rows.rows, least), full)
        while self.moves < least:
            first, before = not self.moves, leader()
            fits, contested = self._round(before, moves)
            self.moves, moves = self.moves + moves, full
            self._finish(fits, before, finish)
            after = leader()
            gained = bool(after and not (before and after.value < before.value + _SAME))
            gains += gained
            lost = not after and self.moves < _MOST_LOST * full
            if (gained and gains <= _MOST_GAINS) or (first and contested) or lost:
                least = max(least, self.moves + full)

    def _finish(self, fits: Array, known: Summit | None, finish: Callable[[Array], bool]) -> None:
        """The best few that may win, and the next. A fit may be only a pause on the way up a
        spike, and then so are those just below it."""
        heights, sound, spikes, below = self.problem.height(fits), 0, 0, np.inf
        for at in np.argsort(-heights):
            if heights[at] > below:
                continue
            if not finish(fits[at]):
                spikes += 1
                below = heights[at] - spikes * _RISING
                continue
            sound += 1
            if sound == _MOST_FINISHED or (known and heights[at] < known.value - 1):
                break

    @np.errstate(all="ignore")
    def _round(self, summit: Summit | None, moves: int) -> tuple[Array, bool]:
        """The best other maxima, and whether there is cause to look further."""
        problem, model = self.problem, self.problem.model
        point, cores = summit.point if summit else problem.start, list[Core]()
        if may_have_cores(model):  # a spare component wins on a cluster that is only chance
            wanted = max(moves // (_MOVES_PER_CORE * self._count), 1)
            cores = find_cores(model, problem.theta(point[None])[0], self.rng, wanted, faint=True)
        held, rows = [core.rows for core in cores], _ROWS if self.moves else _FIRST_ROWS
        components = Components.sampled(problem, point, held, max(rows, _ROWS_EACH * problem.size))
        moves = min(moves, max(_MOST_CELLS // (problem.size * len(components.rows)), self._count))
        seats = Seats(components, point, self.rng)
        shares = seats.deal(moves)
        shares = np.vstack([shares, components.onto(point, held)]) if cores else shares
        fits = self._climb(components, point, components.fitted(shares), summit)
        # Cores show what a sample's fit leaves unexplained, but only some of a regression's.
        unexplained = seats.sloped or not may_have_cores(model) or any(c.plain for c in cores)
        spare = not summit or regular_axes(problem, summit) is None
        return fits, len(fits) > 0 or spare or unexplained

    def _climb(
        self, components: Components, point: Array, starts: Array, summit: Summit | None
    ) -> Array:
        """The best sound maxima. If the point is a `summit`, only others that are near."""
        problem, starts, known = self.problem, np.vstack([point, starts]), bool(summit)
        rows = RowSum(problem.model.expression, components.inputs, components.weights)
        nat = problem.model.rows.rows / rows.rows  # a sample magnifies what chance gives
        inverses = components.expand(starts, shares_of(components.logs(starts)))[2]
        climbs = Climbs(problem.of_points(rows), starts, inverses)
        # The first round takes a climb that heads for the known height to head for that summit.
        nearly = _SETTLED if self.moves else 3 * _RISING
        for step in range(_STEPS + 1):
            self.deadline.enforce()
            # In nats above the first climb, which finds the point's own top on these rows.
            heights, promised = (climbs.heights - climbs.heights[0]) / nat, climbs.promised / nat
            home = known & (promised < nearly) & (np.abs(heights + promised) < promised / 2 + _SAME)
            hope = heights + (_STEPS - step) * promised + _HOPELESS + 100 / (1 + step)
            going = (promised > _SETTLED) & ~home & ((hope > 0) | (not known))
            going[0] = promised[0] > _SETTLED
            if step == _STEPS or not going.any():
                break
            climbs.step(going.nonzero()[0])
        home[0] = bool(summit and self._on_the_hill(summit, climbs.points[0]))
        near = np.isfinite(heights) & ~home & ((heights > -_NEAR) | (not known))
        (order,) = near.nonzero()
        order = order[np.argsort(-heights[order])]
        order = order[np.diff(heights[order], prepend=np.inf) < -_SAME]
        order = order[~components.spurious(climbs.points[order])] if len(order) else order
        # Those that still rise may be on their way up a spike, and must not crowd out the rest.
        rising = promised[order] > _RISING
        order = order[~rising | ((rising.cumsum() == 1) & (heights[order] > 0))]
        return climbs.points[order[:_MOST_FITS]]

    def _on_the_hill(self, summit: Summit, point: Array) -> bool:
        """Whether it lies about as far below as the summit's curvature says. A climb from there can
        leave it, if a sample has no such maximum or the run was cut short."""
        step = (point - summit.point) @ summit.basis
        drop = summit.value - self.problem.height(point[None])[0]
        return not drop < -np.nan_to_num(step @ summit.hessian @ step) / 4 - _SAME
