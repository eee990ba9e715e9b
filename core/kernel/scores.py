"""The derivatives of each row of a sum by itself."""

import numpy as np

from core.arrays import Array
from core.kernel.blocks import add_up
from core.kernel.columns import rows_at_once
from core.kernel.matrices import symmetric_cross
from core.kernel.predictor import Predictor
from core.kernel.rowsum import RowSum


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
def score_squares(rows: RowSum, point: Array, basis: Array) -> tuple[Array, Array]:
    """The weighted sum of the rows' squared scores along the columns of `basis`, and the rows'
    unweighted values, which the same pass gives."""
    values = np.empty(rows.rows)

    def squares(some: slice) -> tuple[Array]:
        values[some], *firsts = rows.with_firsts(point[None], some)
        found = np.zeros((basis.shape[1], some.stop - some.start))
        for source, first in zip(rows.variables.values(), firsts, strict=True):
            found += first * slopes(source, basis, some)
        if not rows.plain:
            found *= np.sqrt(rows.weights[some])
        return (symmetric_cross(found, found),)

    return add_up(squares, rows.rows, rows_at_once(basis.shape[1]))[0], values
