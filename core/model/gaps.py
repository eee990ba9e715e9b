"""Rows where a formula has no value but has a limit, such as (1 − exp(−k t)) / t at t = 0."""

import numpy as np

from core.algebra import Expr
from core.arrays import Array
from core.kernel.linear import Inputs
from core.kernel.rowsum import Kernel, take_rows

# Shares of a column's smallest size. Nearer to 0 is closer to the limit, until rounding spoils it.
_APPROACHES = (1e-4, 1e-6, 1e-8, 1e-10, 1e-14, 1e-20, 1e-30, 1e-50)


def close_gaps(exprs: list[Expr], inputs: Inputs, probes: Array) -> None:
    """Moves a zero in the data aside, in the rows where `exprs` are NaN at every probe only
    because of it, as far as their values have settled."""
    names = sorted({name for expr in exprs for name in expr.symbols})
    zeroed = [n for n in names if isinstance(each := inputs[n], np.ndarray) and not each.all()]
    if not zeroed:
        return
    with np.errstate(all="ignore"):
        values = np.broadcast_to(sum(Kernel(exprs, inputs)(probes)), (len(probes), inputs.rows))
        rows = np.flatnonzero(np.isnan(values).all(axis=0))
        if not len(rows):
            return
        columns: dict[str, Array] = {name: np.asarray(inputs[name]) for name in zeroed}
        few = take_rows({name: inputs[name] for name in names}, rows)

        def moved(share: float) -> dict[str, Array]:
            return {
                name: np.where(column[rows], column[rows], share * _smallest(column))
                for name, column in columns.items()
            }

        path = np.array([sum(Kernel(exprs, few | moved(share))(probes)) for share in _APPROACHES])
        steps = np.abs(np.diff(path, axis=0)).max(axis=(1, 2)) / (np.abs(path[0]).max() or 1)
    last = 0
    while last + 1 < len(steps) and steps[last + 1] < steps[last]:
        last += 1
    if steps[last] < 1e-3:
        for name, values in moved(_APPROACHES[last + 1]).items():
            inputs[name] = column = columns[name].copy()
            column[rows] = values


def _smallest(column: Array) -> float:
    return float(np.abs(column[column != 0]).min()) if column.any() else 1.0
