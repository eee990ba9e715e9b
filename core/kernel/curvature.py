"""A sum over rows to second order at one point, in one pass."""

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from core.algebra import Expr
from core.algebra.calculus import second_order
from core.algebra.expression import remembered
from core.arrays import Array
from core.kernel.blocks import add_up
from core.kernel.bound import Kernel
from core.kernel.levels import has_many_levels, weighted_cross
from core.kernel.matrices import cross, scaled, symmetric_cross
from core.kernel.predictor import Predictor, simplest
from core.kernel.surface import Expansion

if TYPE_CHECKING:
    from core.kernel.rowsum import RowSum

_TABLE_CELLS, _MOST_ROWS = 300_000, 25_000  # in a table of derivatives × rows
_MANY_CELLS = 50_000  # of slopes and their sums, from which it pays to look at the basis
_HARMLESS = 100  # a basis's condition number; rounding grows by its square
_HARMLESS_IN_LEVELS = 3000  # contrasts with one of 2,000 levels reach this by themselves


class _Route(NamedTuple):
    """A predictor's share of a basis, as one factor inside the sum over rows and one outside it.
    None is the identity."""

    predictor: Predictor
    inside: Array | None
    outside: Array | None

    @classmethod
    def of(cls, predictor: Predictor, basis: Array, others: int) -> "_Route":
        """Among `others`, a predictor gets no more directions than it has parameters: there is a
        sum for each pair of predictors."""
        size = basis.shape[1]
        if (predictor.rows + others * size) * size * (1 + others) < _MANY_CELLS:
            return cls(predictor, basis, None)
        own = basis[predictor.reads]
        moving = own.any(axis=0)
        units = own[own.any(axis=1)][:, moving]
        units = units / np.sqrt(np.square(units).sum(axis=1, keepdims=True))
        if 0 < len(units) <= units.shape[1] and np.isfinite(units).all():
            spectrum = np.linalg.eigvalsh(units @ units.T)
            harmless = _HARMLESS_IN_LEVELS if has_many_levels(predictor) else _HARMLESS
            if spectrum[-1] < harmless**2 * spectrum[0]:
                return cls(predictor, None, own)
        if others and len(own) < np.count_nonzero(moving):
            rotation = np.linalg.qr(own.T)[0]
            return cls(predictor, basis @ rotation, rotation.T)
        return cls(
            predictor, basis[:, moving], 1.0 * (np.flatnonzero(moving)[:, None] == np.arange(size))
        )

    def slopes(self, rows: slice) -> Array:
        predictor, inside, _ = self
        return predictor.design(rows) if inside is None else predictor.slopes(inside, rows)

    def outwards(self, sums: Array) -> Array:
        return sums if self.outside is None else sums @ self.outside


class Curvature:
    """Inputs are numbered with the single parameters first, and then the predictors."""

    def __init__(self, rows: "RowSum") -> None:
        sources = {name: simplest(each) for name, each in rows.variables.items()}
        self.scalars = [each for each in sources.values() if isinstance(each, int)]
        self.predictors = [each for each in sources.values() if isinstance(each, Predictor)]
        names = sorted(sources, key=lambda name: isinstance(sources[name], Predictor))
        outputs, self.cells, self.wide = _derivatives(
            rows.expression, tuple(names), len(self.scalars)
        )
        self.kernel, self.weights = Kernel(outputs, rows.inputs), rows.weights
        self._weighted = not rows.plain
        self._levelled = any(map(has_many_levels, self.predictors))
        # Blocks that fit the cache, and enough of them for the cores.
        self._block_rows = min(
            max(_TABLE_CELLS // (len(self.cells) + len(self.wide) + 2), 256),
            max(-(-rows.rows // 4), 4096),
            _MOST_ROWS,
        )

    @np.errstate(all="ignore")
    def expand(self, point: Array, basis: Array) -> Expansion:
        others, count = len(self.predictors) - 1, len(self.scalars)
        routes = [_Route.of(each, basis, others) for each in self.predictors]
        block = partial(self._block, point, routes)
        totals, gradient, *sandwiches = add_up(block, len(self.weights), self._block_rows)
        half = np.zeros((basis.shape[1],) * 2)
        for (a, b), sums in zip(self.wide, sandwiches, strict=True):
            sums = routes[b].outwards(sums)
            half += basis[self.scalars[a], :, None] * sums if a < 0 else routes[a].outwards(sums.T)
        if count:  # a single parameter has one slope for all rows
            for at, position in enumerate(self.scalars, 1):
                gradient[position] += totals[at]
            among, single = np.zeros((count, count)), basis.take(self.scalars, axis=0)
            among.put(self.cells, totals[2 + count + others :])
            half += single.T.dot(among).dot(single)
        return Expansion(float(totals[0]), gradient, half + half.T)

    def _block(
        self, point: Array, routes: list[_Route], rows: slice, take_limits: bool = False
    ) -> list[Array]:
        """The total of each output, the predictors' gradient, and the sandwiches."""
        weights, outputs = self.weights[rows], self.kernel.at(point, rows, take_limits)
        table = np.empty((len(outputs), len(weights)))
        for at, output in enumerate(outputs):
            table[at] = output
        totals = table.dot(weights)
        if not take_limits and math.isnan(sum(totals.tolist()[1:])):
            found = self._block(point, routes, rows, take_limits=True)
            found[0][0] = totals[0]
            return found
        if self._weighted:
            table *= weights
        gradient = np.zeros((1, len(point)))
        for at, predictor in enumerate(self.predictors, 1 + len(self.scalars)):
            predictor.pull_back(table[at : at + 1], rows, gradient)
        return [totals, gradient[0], *self._sandwiches(table[-len(self.wide) :], routes, rows)]

    def _sandwiches(self, seconds: Array, routes: list[_Route], rows: slice) -> Sequence[Array]:
        """Σ over rows of slope × second derivative × slope, for each of the `wide` pairs."""
        if not self.wide:
            return []
        if self._levelled and all(route.inside is None for route in routes):
            return [
                weighted_cross(
                    None if a < 0 else self.predictors[a], self.predictors[b], second, rows
                )
                for (a, b), second in zip(self.wide, seconds, strict=True)
            ]
        slopes = [route.slopes(rows) for route in routes]
        return [
            cross(second[None], slopes[b])
            if a < 0
            else (symmetric_cross if a == b else cross)(scaled(slopes[a], second), slopes[b])
            for (a, b), second in zip(self.wide, seconds, strict=True)
        ]


@remembered(512)
def _derivatives(
    expression: Expr, names: tuple[str, ...], count: int
) -> tuple[tuple[Expr, ...], list[int], list[tuple[int, int]]]:
    """The expression, its first derivatives, and one triangle of its second ones with the diagonal
    halved. Of those last, the cells of the ones among `count` single parameters; then the wide
    pairs, which hold a predictor. These number predictors from 0, and parameters below it."""
    firsts, seconds = second_order(expression, names)
    narrow, wide = [p for p in seconds if p[1] < count], [p for p in seconds if p[1] >= count]
    halved = [seconds[a, b] * (0.5 if a == b else 1) for a, b in narrow + wide]
    cells = [a * count + b for a, b in narrow]
    return (expression, *firsts, *halved), cells, [(a - count, b - count) for a, b in wide]
