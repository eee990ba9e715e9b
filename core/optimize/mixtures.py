"""The search for a mixture's other maxima, by dealing out its rows anew.

A move takes a component or two off their rows, which fall to the others, and seats them on new
ones. So it merges two components and splits a third, or spends one on a cluster or on outliers.
"""

from collections.abc import Callable, Iterator

import numpy as np

from core.algebra.expression import ZERO
from core.algebra.functions import log
from core.arrays import Array
from core.deadline import Deadline
from core.distributions.law import Law, Mixture
from core.kernel.rowsum import RowSum
from core.kernel.scores import scores
from core.model.domains import positions_of
from core.optimize.climb import Summit
from core.optimize.components import Components, seated, shares_of, without
from core.optimize.cores import Core, find_cores, may_have_cores
from core.optimize.problem import Problem
from core.optimize.together import Climbs

_MOVES_EACH, _MOVES_PER_CORE = 24, 4  # for each component, in a full round
_FIRST_CELLS, _MOST_CELLS = 6_000, 4_000_000  # moves × rows; and × coordinates too
_FIRST_ROWS, _ROWS, _ROWS_EACH = 200, 1_000, 20  # the last for each coordinate
_MOST_GAINS = 8  # that each earn another round
_PAIRS, _OUTLYING, _SHARED = 0.3, 0.15, 0.2  # of the moves
_MOST_THROUGH = 4  # rows that fix a line
_STEPS = 60
_SETTLED, _SAME, _RISING, _HOPELESS, _NEAR = 3e-4, 0.01, 0.1, 5, 10  # nats
_KEPT = 3


class MixtureSearch:
    def __init__(self, problem: Problem, rng: np.random.Generator, deadline: Deadline) -> None:
        law = problem.model.law
        assert isinstance(law, Mixture)
        self.problem, self.rng, self.deadline, self.moves = problem, rng, deadline, 0
        self._count = len(law.components)

    def rivals(self, leader: Callable[[], Summit | None], least: int) -> Iterator[Array]:
        """Rounds of at `least` so many moves in all, each from the best sound summit so far.

        A short round settles a fit that has no near rival and leaves nothing unexplained.
        """
        full, gains = _MOVES_EACH * self._count, 0
        moves = min(max(_FIRST_CELLS // self.problem.model.rows.rows, least), full)
        while self.moves < least:
            first, before = not self.moves, leader()
            fits, contested = self._round(before, moves)
            self.moves, moves = self.moves + moves, full
            yield fits
            after = leader()
            gained = bool(after and not (before and after.value < before.value + _SAME))
            gains += gained
            if (gained and gains <= _MOST_GAINS) or (first and contested):
                least = max(least, self.moves + full)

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
        shares = self._dealt(components, point, moves)
        shares = np.vstack([shares, components.onto(point, held)]) if cores else shares
        fits, near = self._climb(components, point, components.fitted(shares), bool(summit))
        return fits, near or not summit or any(core.plain for core in cores)

    def _dealt(self, components: Components, point: Array, moves: int) -> Array:
        """The point's shares after each move."""
        rng, count, logs = self.rng, self._count, components.logs(point[None])[0]
        first = np.arange(moves) % count
        paired = (rng.random(moves) < _PAIRS) & (count > 2)
        second = (first + paired * rng.integers(1, count, moves)) % count
        left = without(logs, np.column_stack([first, second]))
        shares, lines = (
            shares_of(left),
            [_Lines(components, each, point) for each in components.law.components],
        )
        for moved, chosen in [(first, True), (second, paired)][: 1 + (count > 2)]:
            hosts = (shares.sum(axis=2) * rng.random((moves, count))).argmax(axis=1)
            distances = left.max(axis=1)  # the rows that the others fit worst come first
            hosts[rng.random(moves) < _OUTLYING] = -1
            for host, each in enumerate(lines):
                distances[hosts == host] = each.distances(int(np.sum(hosts == host)), rng)
            claims = chosen * np.where(rng.random(moves) < _SHARED, 0.6, 0.999)
            shares = seated(shares, logs, moved, _nearest(distances, rng) * claims[:, None])
        return shares

    def _climb(
        self, components: Components, point: Array, starts: Array, known: bool
    ) -> tuple[Array, bool]:
        """The best sound maxima but the point's own if that is `known`, and whether any is near."""
        problem, starts = self.problem, np.vstack([point, starts])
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
            going[0], home[0] = promised[0] > _SETTLED, known
            if step == _STEPS or not going.any():
                break
            climbs.step(going.nonzero()[0])
        near = np.isfinite(heights) & ~home & ((heights > -_NEAR) | (not known))
        (order,) = near.nonzero()
        order = order[np.argsort(-heights[order])]
        order = order[np.diff(heights[order], prepend=np.inf) < -_SAME]
        order = order[~components.spurious(climbs.points[order])] if len(order) else order
        # Those that still rise may be on their way up a spike, and must not crowd out the rest.
        rising = promised[order] > _RISING
        order = order[~rising | ((rising.cumsum() == 1) & (heights[order] > 0))]
        count = min(_KEPT, 1 + int(np.sum(heights[order] > -1))) if known else _KEPT
        fits = climbs.points[order[: 4 * count]]
        return fits[np.argsort(-problem.height(fits))[:count]], bool(len(order))


class _Lines:
    """The other means that a component could have, to first order, on a log scale if need be."""

    def __init__(self, components: Components, law: Law, point: Array) -> None:
        model, theta = components.problem.model, components.problem.theta(point[None])
        assert model.response
        shift = 0.5 * law.discrete
        y, mean = model.response.values[components.rows] + shift, (law.mean() or ZERO) + shift
        y, mean = (np.log(y), log(mean)) if y.min() > 0 and law.mean() else (y, mean)
        self._residuals, design = y, np.ones((1, len(y)))
        if len(reads := positions_of([mean], model.inputs)):
            line = RowSum(mean, components.inputs, components.weights)
            self._residuals = y - np.nan_to_num(line.pointwise(theta)[0], posinf=0, neginf=0)
            design = np.vstack([design, *scores(line, theta, np.eye(theta.size)[None, :, reads])])
        design = np.nan_to_num(design / np.linalg.norm(design, axis=1, keepdims=True))
        _, sizes, directions = np.linalg.svd(design, full_matrices=False)
        self._design = directions[sizes > 1e-8]

    def distances(self, count: int, rng: np.random.Generator) -> Array:
        """Of the rows from so many lines, each through a few of them."""
        design, size = self._design, min(len(self._design), _MOST_THROUGH)
        through = rng.integers(design.shape[1], size=(count, size))
        residuals, few = self._residuals - self._residuals[through[:, :1]], design.T[through]
        wanted = np.take_along_axis(residuals, through, axis=1)[..., None]
        lines = np.linalg.solve(few @ few.mT + 1e-12 * np.eye(size), wanted).mT @ few
        return np.abs(residuals - lines[:, 0] @ design)


def _nearest(distances: Array, rng: np.random.Generator) -> Array:
    """For each move, anything from the two nearest rows to most of them."""
    moves, rows = distances.shape
    counts = (2 * (0.35 * rows) ** (rng.random((moves, 1)) ** 0.7)).astype(int).clip(1, rows)
    return distances <= np.take_along_axis(np.sort(distances), counts - 1, axis=1)
