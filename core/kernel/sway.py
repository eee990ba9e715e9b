"""Finds the rows that sway a sum far more than the others do."""

from functools import reduce
from operator import imul
from typing import NamedTuple

import numpy as np

from core.algebra import derivative, evaluate
from core.arrays import Array
from core.kernel.blocks import by_block
from core.kernel.columns import rows_at_once
from core.kernel.predictor import Predictor
from core.kernel.rowsum import RowSum
from core.kernel.tiles import LONG


class Sway(NamedTuple):
    outlying: Array  # whether each row is
    values: Array  # of the rows, unweighted


def sway(rows: RowSum, point: Array, basis: Array, times: float) -> Sway | None:
    """A row sways a sum by how far its predictors move and by its scores: two weighted sums of
    squares over the columns of `basis`. It is outlying if either is so many `times` the mean.

    None unless all are finite.
    """
    predictors = {name: p for name, p in rows.variables.items() if isinstance(p, Predictor)}
    scalars = {name: at for name, at in rows.variables.items() if isinstance(at, int)}
    outputs = [rows.expression, *(derivative(rows.expression, n) for n in (*predictors, *scalars))]
    data = {name: each for name, each in rows.inputs.items() if isinstance(each, np.ndarray)}
    # Turned so that the k-th single parameter moves along the first k directions alone.
    basis = basis @ np.linalg.qr(basis[list(scalars.values())].T, "complete")[0]
    together = np.column_stack([point, basis])  # one product gives a predictor and its moves
    values, sums = np.empty(rows.rows), np.empty((2, rows.rows))

    def fill(some: slice) -> Array:
        known = {name: each[some] for name, each in data.items()}
        known |= {name: point[at] for name, at in scalars.items()}
        moves, own = [], sums[:, some]
        for name, predictor in predictors.items():
            both = predictor.slopes(together, some)
            known[name] = both[0] if predictor.offset is None else both[0] + predictor.offset[some]
            moves.append(both[1:])
        values[some], *firsts = evaluate(outputs, known)
        own[0] = reduce(np.add, [np.einsum("ij,ij->j", each, each) for each in moves] or [0])
        total, *others = [*map(imul, moves, firsts)] or [np.zeros((basis.shape[1], len(own[0])))]
        for each in others:
            total += each
        for k, (at, first) in enumerate(
            zip(scalars.values(), firsts[len(moves) :], strict=True), 1
        ):
            total[:k] += basis[at, :k, None] * first
        np.einsum("ij,ij->j", total, total, out=own[1])
        if not rows.plain:
            own *= rows.weights[some]
        return own.sum(axis=1)

    totals = np.sum(by_block(fill, rows.rows, rows_at_once(len(point))), axis=0)
    if not np.isfinite(limits := times / rows.rows * totals).all():
        return None

    def beyond(some: slice) -> Array:
        return (sums[0, some] > limits[0]) | (sums[1, some] > limits[1])

    return Sway(np.concatenate(by_block(beyond, rows.rows, 3 * LONG)), values)
