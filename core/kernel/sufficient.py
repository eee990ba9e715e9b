"""Sufficient statistics: a predictor, or its square, summed over the rows once and for all."""

from itertools import permutations

import numpy as np

from core.algebra import Expr, symbol
from core.arrays import Array
from core.kernel.blocks import add_up
from core.kernel.cancellation import cancels
from core.kernel.columns import rows_at_once
from core.kernel.levels import has_many_levels, weighted_cross
from core.kernel.linear import Inputs
from core.kernel.matrices import invert_triangle, product
from core.kernel.predictor import Input, Predictor
from core.kernel.summary import Beside
from core.kernel.whitening import triangular_root, whiten

_WIDEST_SQUARE = 400


def summed_line(mixed: Expr, inputs: Inputs, weights: Array) -> Predictor | None:
    """For a predictor, one of a single row with the same weighted sum, if that keeps its digits."""
    predictor = inputs.predictor(mixed)
    if not predictor or not np.isfinite(weights).all() or cancels(predictor):
        return None
    offset = None if predictor.offset is None else np.array([predictor.offset @ weights])
    return Predictor(1, predictor.reads, _against(predictor, weights)[:, None], offset=offset)


def summed_square(mixed: Expr, inputs: Inputs, weights: Array, plain: bool) -> Predictor | None:
    """For the square of a predictor, one of few rows with the same weighted sum of squares.
    The weights are `plain` if all are 1."""
    if mixed.op != "power" or mixed.args[1].number != 2:
        return None
    if not (plain or weights.min() >= 0 or weights.max() <= 0):
        return None
    inside = mixed.args[0]
    if plain and (known := _summarised(inside, inputs)):
        return known
    coefficients = inputs.coefficients(inside) or {}
    negated = any(each.number == -1 for name, each in coefficients.items() if name)
    base = inputs.predictor(-inside if negated else inside)  # μ − y needs no copy of the design
    if base is None or len(base.reads) > min(_WIDEST_SQUARE, base.rows // 2):
        return None
    offset = np.zeros(base.rows) if base.offset is None else base.offset
    sizes, most = np.abs(weights), rows_at_once(len(base.reads))

    def bordered(rows: slice) -> Array:
        return np.concatenate([base.design(rows), offset[None, rows]])

    root = triangular_root(bordered, sizes, gram=_bordered_gram(base, offset), most=most)
    if cancels(base):  # once more, with the columns cancelled row by row
        basis = whiten(root)[0]
        root = triangular_root(lambda rows: product(basis.T, bordered(rows)), sizes, most=most)
        root = root @ invert_triangle(basis)
    return _rooted(base.reads, root[:, :-1], root[:, -1])


def _summarised(residual: Expr, inputs: Inputs) -> Predictor | None:
    """The same for y − μ, if μ's design was summarised beside that very y."""
    for y, mu in permutations(sorted(residual.symbols)) if len(residual.symbols) == 2 else ():
        mean, difference = inputs[mu], symbol(y) - symbol(mu)
        if not (isinstance(mean, Predictor) and residual in (difference, -difference)):
            continue
        fit = _beside(mean, inputs[y])
        if fit and fit.root is not None and mean.offset is None:
            return _rooted(mean.reads, fit.root[:, :-1], -fit.root[:, -1])
    return None


def _rooted(columns: Array, root: Array, offset: Array) -> Predictor:
    return Predictor(len(root), columns, root.T.copy(), offset=offset.copy())


def _beside(predictor: Predictor, values: Input) -> Beside | None:
    beside = summary.beside if (summary := predictor.known) else None
    return beside if beside and beside.response is values else None


@np.errstate(all="ignore")
def _bordered_gram(predictor: Predictor, offset: Array) -> Array | None:
    """The cross-products of its columns and an offset, where those of the columns come cheap."""
    if summary := predictor.known:
        known = predictor.rows * summary.root.T @ summary.root
    elif has_many_levels(predictor):
        known = weighted_cross(predictor, predictor, np.ones(predictor.rows), slice(None))
    else:
        return None
    border = _against(predictor, offset)[None]
    return np.block([[known, border.T], [border, np.square(offset).sum(keepdims=True)]])


def _against(predictor: Predictor, values: Array) -> Array:
    """Σ over rows of the values times the predictor's slope by each parameter that it reads."""
    if beside := _beside(predictor, values):
        return beside.products

    def pulled(rows: slice) -> tuple[Array]:
        totals = np.zeros((1, predictor.reads.max() + 1))
        predictor.pull_back(values[None, rows], rows, totals)
        return (totals[0, predictor.reads],)

    return add_up(pulled, predictor.rows, rows_at_once(len(predictor.columns)))[0]
