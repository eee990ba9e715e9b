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
from core.kernel.blocks import add_up, added
from core.kernel.levels import has_many_levels, weighted_cross
from core.kernel.matrices import cross, eigenvalues, scaled, symmetric_cross
from core.kernel.predictor import Predictor, simplest
from core.kernel.surface import Expansion
from core.kernel.tiles import cut_rows

if TYPE_CHECKING:
    from core.kernel.rowsum import Kernel, RowSum

_TABLE_CELLS = 100_000  # derivatives × rows
_SLOPE_CELLS = 450_000  # directions × rows: several such arrays stay in cache
_MANY_CELLS = 50_000  # of slopes and their sums, from which it pays to look at the basis
_HARMLESS = 100  # a basis's condition number; rounding grows by its square
_HARMLESS_IN_LEVELS = 3000  # contrasts with one of 2,000 levels reach this by themselves


class _Route(NamedTuple):
    """A predictor's share of a basis, as one factor inside the sum over rows and one outside it.
    None is the identity."""

    inside: Array | None
    outside: Array | None

    @classmethod
    def of(cls, predictor: Predictor, basis: Array, others: int) -> "_Route":
        """Among `others`, a predictor gets no more directions than it has parameters: there is a
        sum for each pair of predictors."""
        size = basis.shape[1]
        if (predictor.rows + others * size) * size * (1 + others) < _MANY_CELLS:
            return cls(basis, None)
        own = basis[predictor.reads]
        moving = own.any(axis=0)
        units = own[own.any(axis=1)][:, moving]
        units = units / np.sqrt(np.square(units).sum(axis=1, keepdims=True))
        if 0 < len(units) <= units.shape[1] and np.isfinite(units).all():
            spectrum = eigenvalues(units @ units.T)
            harmless = _HARMLESS_IN_LEVELS if has_many_levels(predictor) else _HARMLESS
            if spectrum[-1] < harmless**2 * spectrum[0]:
                return cls(None, own)
        if others and len(own) < np.count_nonzero(moving):
            rotation = np.linalg.qr(own.T)[0]
            return cls(basis @ rotation, rotation.T)
        return cls(basis[:, moving], 1.0 * (np.flatnonzero(moving)[:, None] == np.arange(size)))

    def outwards(self, sums: Array) -> Array:
        return sums if self.outside is None else sums @ self.outside


class Curvature:
    """Inputs are numbered with the single parameters first, and then the predictors."""

    def __init__(self, rows: "RowSum", kernel: "type[Kernel]") -> None:
        sources = {name: simplest(each) for name, each in rows.variables.items()}
        self.scalars = [each for each in sources.values() if isinstance(each, int)]
        self.predictors = [each for each in sources.values() if isinstance(each, Predictor)]
        names = sorted(sources, key=lambda name: isinstance(sources[name], Predictor))
        outputs, self.pairs = _derivatives(rows.expression, tuple(names))
        self.kernel, self.weights = kernel(outputs, rows.inputs), rows.weights
        self._weighted = bool(np.count_nonzero(rows.weights != 1))
        self._levelled = any(map(has_many_levels, self.predictors))
        self._most_rows = max(
            _SLOPE_CELLS // (sum(len(p.reads) for p in self.predictors) or 1), 1024
        )

    @np.errstate(all="ignore")
    def expand(self, point: Array, basis: Array) -> Expansion:
        routes = [_Route.of(each, basis, len(self.predictors) - 1) for each in self.predictors]
        rows = len(self.weights)  # in blocks that fit the cache, and enough for the cores
        most = min(max(_TABLE_CELLS // (len(self.pairs) + 2), 256), max(-(-rows // 4), 4096))
        totals, gradient, *wide = add_up(partial(self._block, point, routes), rows, most)

        count, first_pair = len(self.scalars), 1 + len(self.scalars) + len(routes)
        half, among = np.zeros((basis.shape[1],) * 2), np.zeros((count, count))
        for at, position in enumerate(self.scalars, 1):
            gradient[position] += totals[at]
        for at, (a, b) in enumerate(self.pairs, first_pair):
            if b < count:  # a single parameter has one slope for all rows
                among[a, b] = totals[at]
            elif a < count:
                half += basis[self.scalars[a], :, None] * routes[b - count].outwards(wide.pop(0))
            else:
                half += routes[a - count].outwards(routes[b - count].outwards(wide.pop(0)).T)
        if count:
            single = basis.take(self.scalars, axis=0)
            half += single.T.dot(among).dot(single)
        return Expansion(float(totals[0]), gradient, half + half.T)

    def _block(self, point: Array, routes: list[_Route], rows: slice) -> list[Array]:
        """The total of each output, the predictors' gradient, and the sandwiches."""
        found = self._sums(self.kernel.at(point, rows), len(point), routes, rows)
        if math.isnan(sum(found[0].tolist()[1:])):
            value, limits = found[0][0], self.kernel.at(point, rows, take_limits=True)
            found = self._sums(limits, len(point), routes, rows)
            found[0][0] = value
        return found

    def _sums(
        self, outputs: list[Array], size: int, routes: list[_Route], rows: slice
    ) -> list[Array]:
        weights, count = self.weights[rows], len(self.scalars)
        table = np.empty((len(outputs), len(weights)))
        for at, output in enumerate(outputs):
            table[at] = output
        if self._weighted:
            table *= weights
        gradient = np.zeros((1, size))
        for at, predictor in enumerate(self.predictors, 1 + count):
            predictor.pull_back(table[at : at + 1], rows, gradient)
        wide = self._sandwiches(table[1 + count + len(routes) :], routes, rows) if routes else []
        return [table.sum(axis=1), gradient[0], *wide]

    def _sandwiches(self, seconds: Array, routes: list[_Route], rows: slice) -> Sequence[Array]:
        """Σ over rows of slope × second derivative × slope."""
        count = len(self.scalars)
        if self._levelled and all(route.inside is None for route in routes):
            owners = [*[None] * count, *self.predictors]
            return [
                weighted_cross(owners[a], self.predictors[b - count], second, rows)
                for (a, b), second in zip(self.pairs, seconds, strict=True)
                if b >= count
            ]

        def products(some: slice) -> list[Array]:
            own = slice(rows.start + some.start, rows.start + some.stop)
            slopes = [
                each.design(own) if route.inside is None else each.slopes(route.inside, own)
                for each, route in zip(self.predictors, routes, strict=True)
            ]
            return [
                cross(second[None], slopes[b - count])
                if a < count
                else (symmetric_cross if a == b else cross)(
                    scaled(slopes[a - count], second), slopes[b - count]
                )
                for (a, b), second in zip(self.pairs, seconds[:, some], strict=True)
                if b >= count
            ]

        if (length := seconds.shape[1]) <= self._most_rows:
            return products(slice(0, length))
        return added(map(products, cut_rows(length, self._most_rows)))


@remembered(512)
def _derivatives(
    expression: Expr, names: tuple[str, ...]
) -> tuple[list[Expr], list[tuple[int, int]]]:
    """The expression, its first derivatives, and one triangle of its second ones with the diagonal
    halved; and the pair that each of those last belongs to."""
    firsts, seconds = second_order(expression, names)
    halved = [second * (0.5 if a == b else 1) for (a, b), second in seconds.items()]
    return [expression, *firsts, *halved], list(seconds)
