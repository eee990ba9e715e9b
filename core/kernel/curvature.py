"""A sum over rows to second order at one point, in one pass."""

import math
from functools import lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np

from core.algebra import Expr, derivative
from core.algebra.expression import ZERO
from core.arrays import Array
from core.kernel.blocks import add_up
from core.kernel.matrices import cross
from core.kernel.predictor import Predictor
from core.kernel.surface import Expansion
from core.kernel.tiles import cut

if TYPE_CHECKING:
    from core.kernel.rowsum import Kernel, RowSum

_TABLE_CELLS = 100_000  # derivatives × rows
_SLOPE_CELLS = 110_000  # directions × rows: several such arrays stay in cache
_WORTH_TRIMMING = 16  # directions, from which it pays to skip those that leave a predictor alone


class Curvature:
    def __init__(self, rows: "RowSum", kernel: "type[Kernel]") -> None:
        sources = rows.variables
        self.scalars = [each for each in sources.values() if isinstance(each, int)]
        self.predictors = [each for each in sources.values() if isinstance(each, Predictor)]
        names = sorted(sources, key=lambda name: isinstance(sources[name], Predictor))
        outputs, self.pairs = _derivatives(rows.expression, tuple(names))
        self.kernel, self.weights = kernel(outputs, rows.inputs), rows.weights

    @np.errstate(all="ignore")
    def expand(self, point: Array, basis: Array) -> Expansion:
        size = basis.shape[1]
        trim = len(self.predictors) > 1 and size >= _WORTH_TRIMMING
        moving = [_moving(each, basis) if trim else None for each in self.predictors]
        most = max(_TABLE_CELLS // (len(self.pairs) + 2), 256)
        return Expansion(
            *add_up(partial(self._block, point, basis, moving), len(self.weights), most)
        )

    def _block(
        self, point: Array, basis: Array, moving: list[Array | None], rows: slice
    ) -> Expansion:
        found = self._sums(self.kernel(point[None], rows), len(point), basis, moving, rows)
        if math.isnan(found.gradient.sum() + found.hessian.sum()):
            limits = self.kernel(point[None], rows, take_limits=True)
            return self._sums(limits, len(point), basis, moving, rows)._replace(value=found.value)
        return found

    def _sums(
        self, outputs: list[Array], size: int, basis: Array, moving: list[Array | None], rows: slice
    ) -> Expansion:
        """The Hessian is Σ over rows and pairs of inputs of slope × second derivative × slope."""
        weights, count = self.weights[rows], len(self.scalars)
        table = np.empty((len(outputs), len(weights)))
        for at, output in enumerate(outputs):
            table[at] = output
        table *= weights
        totals, first_pair = table.sum(axis=1), 1 + count + len(self.predictors)

        gradient = np.zeros((1, size))
        for at, position in enumerate(self.scalars, 1):
            gradient[0, position] += totals[at]
        for at, predictor in enumerate(self.predictors, 1 + count):
            predictor.pull_back(table[at : at + 1], rows, gradient)

        width = basis.shape[1]
        half, among, across = (
            np.zeros((width, width)),
            np.zeros((count, count)),
            np.zeros((count, width)),
        )
        wide = []
        for at, (a, b) in enumerate(self.pairs, first_pair):
            if b < count:  # a single parameter has one slope for all rows
                among[a, b] = totals[at]
            else:
                wide.append((a - count, b - count, table[at]))
        bases = [basis if own is None else basis[:, own] for own in moving]
        for some in cut(len(weights), max(_SLOPE_CELLS // (width or 1), 1024)) if wide else ():
            own_rows = slice(rows.start + some.start, rows.start + some.stop)
            slopes = [
                each.slopes(own, own_rows) for each, own in zip(self.predictors, bases, strict=True)
            ]
            for a, b, second in wide:
                right = moving[b]
                if a < 0:
                    across[a, ... if right is None else right] += cross(
                        second[None, some], slopes[b]
                    )[0]
                else:
                    left = moving[a]
                    cells = ... if left is None or right is None else (left[:, None], right)
                    half[cells] += cross(slopes[a] * second[some], slopes[b])
        if count:
            single = basis[self.scalars]
            half += single.T @ (among @ single + across)
        return Expansion(float(totals[0]), gradient[0], half + half.T)


@lru_cache(maxsize=512)
def _derivatives(
    expression: Expr, names: tuple[str, ...]
) -> tuple[list[Expr], list[tuple[int, int]]]:
    """The expression, its first derivatives, and one triangle of its second ones with the diagonal
    halved; and the pair that each of those last belongs to."""
    firsts = [derivative(expression, name) for name in names]
    seconds = {
        (a, b): derivative(firsts[a], names[b]) * (0.5 if a == b else 1)
        for a in range(len(names))
        for b in range(a, len(names))
    }
    seconds = {pair: second for pair, second in seconds.items() if second != ZERO}
    return [expression, *firsts, *seconds.values()], list(seconds)


def _moving(predictor: Predictor, basis: Array) -> Array:
    """The directions that move a predictor."""
    return np.flatnonzero(basis[predictor.reads].any(axis=0))
