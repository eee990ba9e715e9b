"""Random ways to take a mixture's components off their rows, and seat them on others."""

import numpy as np

from core.algebra.expression import ZERO
from core.algebra.functions import log
from core.arrays import Array
from core.distributions.law import Law
from core.kernel.rowsum import RowSum
from core.kernel.scores import scores
from core.model.domains import positions_of
from core.optimize.components import Components, shares_of

_PAIRS, _SPLITS, _OUTLYING, _SHARED = 0.3, 0.2, 0.15, 0.2  # of the moves
_MOST_THROUGH = 4  # rows that fix a line


class Seats:
    """A seat is one side of another component, the rows nearest a line, or those fitted worst."""

    def __init__(self, components: Components, point: Array, rng: np.random.Generator) -> None:
        self.components, self.point, self.rng = components, point, rng
        self._lines = [_Lines(components, law, point) for law in components.law.components]

    @property
    def sloped(self) -> bool:
        """Whether some component's mean varies from row to row."""
        return any(len(each.design) > 1 for each in self._lines)

    def deal(self, moves: int) -> Array:
        """The point's shares after each of so many moves of one component or two."""
        rng, count = self.rng, len(self._lines)
        first = np.arange(moves) % count
        paired = (rng.random(moves) < _PAIRS) & (count > 2)
        second = (first + paired * rng.integers(1, count, moves)) % count
        logs = self.components.without(self.point, np.column_stack([first, second]))
        fitted, shares = logs.max(axis=1), shares_of(logs)
        shares = self.components.seated(shares, first, self._draw(shares, fitted))
        if paired.any():
            seats = self._draw(shares[paired], fitted[paired])
            shares[paired] = self.components.seated(shares[paired], second[paired], seats)
        return shares

    def _draw(self, shares: Array, fitted: Array) -> Array:
        """How much of each row each move claims. `fitted` is how well the others fit it."""
        rng, moves = self.rng, len(shares)
        hosts = (shares.sum(axis=2) * rng.random(shares.shape[:2])).argmax(axis=1)
        distances, sides = np.empty((2, *fitted.shape))
        for host, lines in enumerate(self._lines):
            count = int(np.sum(own := hosts == host))
            distances[own], sides[own] = lines.distances(count, rng), lines.sides(count, rng)
        kinds = rng.random((moves, 1))
        near = _nearest(np.where(kinds < _OUTLYING, fitted, distances), rng)
        seats = np.where(kinds > 1 - _SPLITS, sides * shares[np.arange(moves), hosts], near)
        return seats * np.where(rng.random((moves, 1)) < _SHARED, 0.6, 0.999)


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
        self.design = directions[sizes > 1e-8]

    def distances(self, count: int, rng: np.random.Generator) -> Array:
        """Of the rows from so many lines, each through a few of them."""
        design, size = self.design, min(len(self.design), _MOST_THROUGH)
        through = rng.integers(design.shape[1], size=(count, size))
        residuals, few = self._residuals - self._residuals[through[:, :1]], design.T[through]
        wanted = np.take_along_axis(residuals, through, axis=1)[..., None]
        lines = np.linalg.solve(few @ few.mT + 1e-12 * np.eye(size), wanted).mT @ few
        return np.abs(residuals - lines[:, 0] @ design)

    def sides(self, count: int, rng: np.random.Generator) -> Array:
        """For so many changes of the mean, the rows that each brings it nearer to."""
        return self._residuals * (rng.normal(size=(count, len(self.design))) @ self.design) > 0


def _nearest(distances: Array, rng: np.random.Generator) -> Array:
    """For each move, anything from the two nearest rows to most of them."""
    moves, rows = distances.shape
    counts = (2 * (0.35 * rows) ** (rng.random((moves, 1)) ** 0.7)).astype(int).clip(1, rows)
    return distances <= np.take_along_axis(np.sort(distances), counts - 1, axis=1)
