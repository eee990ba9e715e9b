"""Normal errors from a few rows per group, however many rows the group has."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from core.algebra import Expr, add, multiply
from core.algebra.expression import ONE
from core.algebra.program import BY_BOTH, BY_ROW, BY_WALKER, FIXED
from core.arrays import Array
from core.kernel.linear import Inputs
from core.kernel.predictor import Lookup, Predictor, combine
from core.kernel.rowsum import RowSum
from core.kernel.whitening import triangular_root

_MOST_KEPT = 0.7  # the share of the rows beyond which rotating them does not pay
_SPANNED = 1e-12  # the share of a column's length below which its remainder is rounding


def rotate_squares(term: Expr, rows: RowSum) -> list[RowSum] | None:
    """The sum of `term` from fewer rows, if it is a weighted square of something linear.

    A rotation of the rows that read the same effects leaves their sum of squares as it is. We
    choose the one after which only a few still read effects. The rest are pooled over all groups.
    """
    inputs = Inputs(rows.rows, rows.inputs)
    shared, data, mixed = split_factors(term, inputs)
    if mixed.op != "power" or mixed.args[1].number != 2:
        return None
    weights, summands = rows.weights * inputs.data(data), _summands(mixed.args[0], inputs)
    if summands is None or not (np.isfinite(weights) & (weights < 0)).all():
        return None
    predictors = [_as_predictor(linear, inputs) for linear in summands.values()]
    lookups = [lookup for predictor in predictors for lookup in predictor.lookups]
    cells = np.zeros(rows.rows, int)
    for index, _ in lookups:
        keys = cells * (index.max() + 1) + index
        _, members, cells = np.unique(keys, return_index=True, return_inverse=True)

    roots = np.sqrt(-weights)
    local = np.array([roots if factor is None else roots * factor for _, factor in lookups])
    rotation, kept = _orthonormal_by_cell(local, cells)
    if not 0 < len(kept) <= _MOST_KEPT * rows.rows:
        return None
    designs = [_design(predictor) for predictor in predictors]
    dense = (np.vstack(designs) * roots).T
    by_cell = rotation @ dense
    rest = dense - rotation.T @ by_cell
    pooled = triangular_root(lambda block: rest[block].T, np.ones(rows.rows))
    factors = iter((rotation @ local.T).T)
    splits = np.cumsum([len(design) for design in designs])[:-1]

    def total(columns: Array, with_lookups: bool) -> RowSum:
        scalars = {name: each for name, each in inputs.items() if isinstance(each, int)}
        new, terms = Inputs(len(columns), dict(scalars)), []
        for scale, old, block in zip(
            summands, predictors, np.split(columns.T, splits), strict=True
        ):
            own = tuple(
                Lookup(index[members[kept]], next(factors))
                for index, _ in (old.lookups if with_lookups else ())
            )
            matrix = None if old.matrix is None else block[:-1]
            rotated = replace(old, rows=new.rows, dense=matrix, lookups=own, offset=block[-1])
            terms.append(scale * new.bind(rotated if own or old.columns.size else block[-1]))
        return RowSum(-shared * add(*terms) ** 2, new, np.ones(new.rows))

    return [total(by_cell, True), total(pooled, False)]


def split_factors(term: Expr, inputs: Inputs) -> tuple[Expr, ...]:
    """The factors of the parameters alone, of the data alone, and of both."""
    return tuple(
        multiply(*(factor for factor in term.factors if inputs.kind(factor) in kinds))
        for kinds in ((BY_WALKER,), (FIXED, BY_ROW), (BY_BOTH,))
    )


def _summands(expr: Expr, inputs: Inputs) -> dict[Expr, Expr] | None:
    """`expr` as Σ key × value, with keys that are the same in all rows and linear values."""
    if inputs.coefficients(expr):
        return {ONE: expr}
    found: dict[Expr, Expr] = {}
    for term in expr.terms:
        shared, data, mixed = split_factors(term, inputs)
        if not (mixed.op == "add" or inputs.coefficients(mixed)) or not inputs.coefficients(data):
            return None
        if (inner := _summands(mixed, inputs)) is None:
            return None
        for scale, linear in inner.items():
            found[shared * scale] = found.get(shared * scale, 0) + data * linear
    return found


def _as_predictor(linear: Expr, inputs: Inputs) -> Predictor:
    return inputs.predictor(linear) or combine(inputs.rows, [(None, inputs.data(linear))])


def _design(predictor: Predictor) -> Array:
    """The matrix, with the offset as its last row."""
    offset = np.zeros(predictor.rows) if predictor.offset is None else predictor.offset
    return np.vstack([*([] if predictor.matrix is None else [predictor.matrix]), offset])


def _orthonormal_by_cell(columns: Array, cells: Array) -> tuple[sparse.csr_array, Array]:
    """Orthonormal vectors that span `columns` within each cell, and the cell of each."""
    count, units = cells.max() + 1, list[Array]()
    for column in columns:
        rest = column
        for unit in units * 2:  # twice is enough to orthogonalise to rounding
            rest = rest - unit * np.bincount(cells, unit * rest)[cells]
        length, whole = (np.sqrt(np.bincount(cells, each**2)) for each in (rest, column))
        units.append(rest / np.where(length > _SPANNED * whole, length, np.inf)[cells])
    vector, row = np.nonzero(units)
    kept, codes = np.unique(vector * count + cells[row], return_inverse=True)
    values = np.array(units)[vector, row]
    return sparse.csr_array((values, (codes, row)), (len(kept), len(cells))), kept % count
