"""A mixture's components one by one, over some of its rows and at many points at once.

`shares` are points × components × rows: how much of each row each component holds. The caller
silences warnings.
"""

from functools import cached_property

import numpy as np

from core.algebra import derivative
from core.arrays import Array
from core.distributions.law import Mixture
from core.kernel.bound import Kernel
from core.kernel.rowsum import RowSum, take_rows
from core.optimize.problem import Problem

_FEW_ROWS = 10
_NARROWER = np.log(10)
_WORST_SEEN, _CORE_SEEN = 10, 30  # rows, which a sample keeps
_STEPS = 8
_LONGEST = 2  # step on a log scale


class Components:
    """`rows` are among the frame's."""

    def __init__(self, problem: Problem, rows: Array, weights: Array) -> None:
        self.problem, self.rows, self.weights, model = problem, rows, weights, problem.model
        assert isinstance(model.law, Mixture)
        assert model.y
        self.law, self.inputs = model.law, take_rows(model.inputs, rows)
        self._parts = [RowSum(each, self.inputs, weights) for each in self.law.log_parts(model.y)]

    @classmethod
    def sampled(cls, problem: Problem, point: Array, cores: list[Array], few: int) -> "Components":
        """On about so `few` rows, evenly spaced by their response, which stand for all. Those that
        the point fits worst and those of the cores are kept more densely."""
        model, weights = problem.model, problem.model.rows.weights
        assert model.response
        rows, (fitted,) = np.empty(len(weights), int), model.weights.nonzero()
        rows[model.distinct_row[fitted]] = fitted
        if len(rows) <= 1.5 * few:
            return cls(problem, rows, weights)
        chances = few * weights / model.n
        worst = model.rows.by_row(problem.theta(point[None])[0]).argsort()
        chances[worst] = np.maximum(chances[worst], _WORST_SEEN / np.arange(1, len(rows) + 1))
        for core in (model.distinct_row[each] for each in cores):
            chances[core] = np.maximum(chances[core], _CORE_SEEN / len(core))
        order, chances = model.response.values[rows].argsort(), np.minimum(chances, 1)
        kept = order[np.diff(np.floor(chances[order].cumsum() + 0.5), prepend=0) > 0]
        return cls(problem, rows[kept], weights[kept] / chances[kept])

    def logs(self, points: Array) -> Array:
        """Of each component's weight times its density, shaped as shares are."""
        theta = self.problem.theta(points)
        return np.stack([part.pointwise(theta) for part in self._parts], axis=1)

    def spurious(self, points: Array) -> Array:
        """Whether each point spends a very narrow component on a handful of rows."""
        logs, n = self.logs(points), self.problem.model.n
        held = shares_of(logs) * self.weights
        counts = held.sum(axis=2)
        densities = np.where(held > 0, held * logs, 0).sum(axis=2) / counts - np.log(counts / n)
        largest = np.take_along_axis(densities, counts.argmax(axis=1, keepdims=True), axis=1)
        narrow = (densities > largest + _NARROWER) & (not self.law.discrete)
        return (narrow & (counts > 0.5) & (counts < min(_FEW_ROWS, n / 3))).any(axis=1)

    def onto(self, point: Array, cores: list[Array]) -> Array:
        """The point's shares, with each component in turn taken off its rows and given a core."""
        count, distinct = len(self._parts), self.problem.model.distinct_row
        seats = np.repeat([np.isin(distinct[self.rows], distinct[c]) for c in cores], count, axis=0)
        moved = np.arange(len(seats)) % count
        return self.seated(shares_of(self.without(point, moved[:, None])), moved, seats)

    def without(self, point: Array, moved: Array) -> Array:
        """Its logs for each set of components, which keep only the rows that no other can give."""
        lowest = np.where(self._possible, -1e300, -np.inf)
        logs = np.tile(np.fmax(self.logs(point[None]), lowest / 2), (len(moved), 1, 1))
        logs[np.arange(len(moved))[:, None], moved] = lowest[moved]
        return logs

    def seated(self, shares: Array, moved: Array, seats: Array) -> Array:
        """With one component of each given so much of each row that it can give."""
        seats = seats * self._possible[moved]
        shares = shares * (1 - seats[:, None])
        shares[np.arange(len(moved)), moved] += seats
        return shares

    def fitted(self, shares: Array) -> Array:
        """For each way to share out the rows, about the point that suits it best: the M-step of EM.

        It sets out from the model's start, since a wide component reaches any rows soonest.
        """
        problem, count = self.problem, len(shares)
        points = tried = np.tile(problem.start, (count, 1))
        heights, steps, trust = np.full(count, -np.inf), np.zeros(points.shape), np.ones(count)
        for _ in range(_STEPS):
            reached, slopes, inverses = self.expand(tried, shares)
            rose = reached > heights
            points[rose], heights[rose] = tried[rose], reached[rose]
            steps[rose] = np.matvec(inverses, slopes)[rose]
            steps[:, problem.bounded] = steps[:, problem.bounded].clip(-_LONGEST, _LONGEST)
            trust = np.where(rose, np.minimum(4 * trust, 1), trust / 4)
            tried = points + trust[:, None] * steps
        return points

    def expand(self, points: Array, shares: Array) -> tuple[Array, Array, Array]:
        """Were the shares known: the heights, the slopes, and rough inverse curvatures, which
        leave out how a component's arguments bear on each other."""
        identity = np.eye(self.problem.size)
        theta, moves = self.problem.model.space.tangent(points, identity)
        heights, slopes = np.zeros(len(points)), np.zeros(theta.shape)
        bends = np.zeros((*theta.shape, theta.shape[1]))
        for k, (kernel, designs) in enumerate(self._derivatives):
            held, (logs, *derivatives) = shares[:, k] * self.weights, kernel(theta)
            heights += np.vecdot(held, np.broadcast_to(np.maximum(logs, -1e300), held.shape))
            for (reads, design), first, second in zip(
                designs, derivatives[::2], derivatives[1::2], strict=True
            ):
                bent = held * (np.abs(second) if np.any(second) else first**2)  # none at a corner
                slopes[:, reads] += (held * first).dot(design.T)
                bends[:, reads[:, None], reads] += (design * bent[:, None]).dot(design.T)
        bends = moves.mT @ bends @ moves
        lengths = np.sqrt(bends.diagonal(axis1=1, axis2=2))[..., None] + 1e-100
        bends = np.where(np.isfinite(bends), bends / lengths / lengths.mT, 0) + 1e-12 * identity
        return heights, np.vecmat(slopes, moves), np.linalg.inv(bends) / lengths / lengths.mT

    @cached_property
    def _possible(self) -> Array:
        """Components × rows. Judged at the start, since an idle component can overflow."""
        return np.isfinite(self.logs(self.problem.start[None])[0])

    @cached_property
    def _derivatives(self) -> list[tuple[Kernel, list[tuple[Array, Array]]]]:
        """For each component: its log with two derivatives by each variable, and for each variable
        the parameters that it reads with their design."""
        found, ones = [], np.ones((1, len(self.rows)))
        for part in self._parts:
            outputs, designs = [part.expression], []
            for name, source in part.variables.items():
                outputs += [first := derivative(part.expression, name), derivative(first, name)]
                designs.append(
                    (np.array([source]), ones)
                    if isinstance(source, int)
                    else (source.reads, source.design(slice(None)))
                )
            found.append((Kernel(outputs, part.inputs), designs))
        return found


def shares_of(logs: Array) -> Array:
    shares = np.exp(logs - logs.max(axis=1, keepdims=True))
    return shares / shares.sum(axis=1, keepdims=True)
