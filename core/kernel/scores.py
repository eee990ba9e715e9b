"""The derivatives of each row of a sum by itself."""

from collections.abc import Sequence

import numpy as np

from core.arrays import Array
from core.kernel.predictor import Predictor
from core.kernel.rowsum import RowSum
from core.kernel.tiles import cut, spread
from core.kernel.whitening import ROUGH, triangular_root

_SWAY_ROWS = 20_000


def slopes(source: int | Predictor, basis: Array, some: slice = slice(None)) -> Array:
    """How an input moves along each column of `basis`: directions × rows, or × 1 for all rows."""
    return basis[source, :, None] if isinstance(source, int) else source.slopes(basis, some)


@np.errstate(all="ignore")
def scores(rows: RowSum, points: Array, bases: Array) -> Array:
    """Unweighted, as points × directions × rows. `bases` has one basis, or one for each point."""
    side_by_side = np.concatenate(bases, axis=1)
    found = np.zeros((len(points), bases.shape[2], rows.rows))
    for source, first in zip(rows.variables.values(), rows.firsts(points), strict=True):
        if (moves := slopes(source, side_by_side)).any():
            found += np.atleast_2d(first)[:, None] * moves.reshape(len(bases), bases.shape[2], -1)
    return found


@np.errstate(all="ignore")
def score_root(rows: RowSum, point: Array, basis: Array) -> Array:
    """R with RᵀR the weighted sum of the rows' squared scores along the columns of `basis`."""
    sources = list(rows.variables.values())
    reads = np.concatenate([[each] if isinstance(each, int) else each.reads for each in sources])

    def by_parameter(some: slice) -> Array:
        block, at = np.empty((len(reads), some.stop - some.start)), 0
        for source, first in zip(sources, rows.firsts(point[None], some), strict=True):
            design = np.ones((1, 1)) if isinstance(source, int) else source.design(some)
            np.multiply(first, design, out=block[at : (at := at + len(design))])
        return block

    return triangular_root(by_parameter, rows.weights, ROUGH) @ basis[reads]


def sway(rows: RowSum, point: Array, basis: Array) -> Array:
    """2 × rows: the sums of squares, over the columns of `basis`, of how far each row's predictors
    move, and of its scores."""
    sums = np.zeros((2, rows.rows))

    @np.errstate(all="ignore")
    def share(blocks: Sequence[slice]) -> list[None]:
        for some in blocks:
            total: Array | float = 0.0
            firsts = rows.firsts(point[None], some)
            for source, first in zip(rows.variables.values(), firsts, strict=True):
                moves = slopes(source, basis, some)
                total = total + first * moves
                if isinstance(source, Predictor):
                    sums[0, some] += np.einsum("ij,ij->j", moves, moves)
            sums[1, some] = np.einsum("ij,ij->j", total, total)
        return []

    spread(share, cut(rows.rows, _SWAY_ROWS))
    return sums
