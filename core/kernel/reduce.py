"""The same sum from fewer rows. Each shortcut is found in the expression, for any family."""

from itertools import permutations

import numpy as np

from core.algebra import Expr, add, multiply, symbol
from core.algebra.expression import ONE
from core.algebra.program import BY_BOTH, BY_ROW, BY_WALKER
from core.arrays import Array
from core.kernel.blocks import add_up
from core.kernel.cancellation import cancels
from core.kernel.cases import branches
from core.kernel.columns import rows_at_once
from core.kernel.levels import has_many_levels, weighted_cross
from core.kernel.linear import Inputs
from core.kernel.logs import exponents
from core.kernel.matrices import invert_triangle, product
from core.kernel.predictor import Input, Predictor
from core.kernel.repeats import merge_repeats
from core.kernel.rowsum import RowSum
from core.kernel.summary import Beside
from core.kernel.surface import Surface, Total
from core.kernel.whitening import triangular_root, whiten

_FEWEST_ROWS = 64  # below this, more parts cost more than fewer rows save
_WIDEST_SQUARE = 400


def reduce_rows(rows: RowSum) -> Surface:
    """`rows` as a cheaper surface, by sufficient statistics.

    Each term is a product of a factor of the parameters alone, one of the data alone, and a mixed
    one. Where the last is absent, linear or a square, the sum over rows is taken once and for all.
    """
    if rows.rows < _FEWEST_ROWS:
        return rows
    cases = [case for _, case in branches(rows)] or [rows]
    return Total([part for case in cases for part in _reduced(case)])


def _reduced(rows: RowSum) -> list[Surface]:
    if rows.rows < _FEWEST_ROWS:
        return [rows]
    inputs = Inputs(rows.rows, rows.inputs)
    summed = Inputs(1, {name: each for name, each in inputs.items() if isinstance(each, int)})
    parts: list[Surface] = []
    summed_terms, by_data, remaining = [], [], []
    for term in [each for whole in rows.expression.terms for each in _opened(whole, inputs)]:
        shared, data, mixed = (
            multiply(*(factor for factor in term.factors if inputs.kind(factor) in kinds))
            for kinds in ((BY_WALKER,), (0, BY_ROW), (BY_BOTH,))
        )
        if not data.symbols and shared.symbols:  # which spares a pass over the weights
            shared, data = shared * data, ONE
        weights = rows.weights if data is ONE else inputs.data(data)
        weights = weights if data is ONE or rows.plain else weights * rows.weights
        if not mixed.symbols:
            total = rows.rows if data is ONE and rows.plain else weights.sum()
            summed_terms.append(shared * summed.bind(np.array([total], float)))
        elif (linear := inputs.predictor(mixed)) and _can_sum(linear, weights):
            summed_terms.append(shared * summed.bind(_summed(linear, weights)))
        elif root := _square_root(mixed, inputs, weights, rows.plain and data is ONE):
            square = Inputs(root.rows, dict(summed))
            sign = np.full(root.rows, np.sign(weights[0] or weights.sum()))
            parts.append(RowSum(shared * square.bind(root) ** 2, square, sign))
        elif any(isinstance(inputs[name], Predictor) for name in mixed.symbols):
            remaining.append((term, shared * mixed, weights))
        else:  # without the predictors, these terms may have far fewer distinct rows
            by_data.append((term, shared * mixed, weights))
    if summed_terms:
        parts.append(RowSum(add(*summed_terms), summed, np.ones(1)))
    # A sum of logs is cheaper by itself, as the log of a product.
    logs = [each for each in remaining if exponents(each[1], inputs)]
    others = [each for each in remaining if not exponents(each[1], inputs)]
    for group in (by_data, others, *([each] for each in logs)):
        if len(group) == 1 and (group[0][2] is rows.weights or group[0][2].all()):
            part = RowSum(group[0][1], inputs, group[0][2])
        elif group:
            part = RowSum(add(*(term for term, _, _ in group)), inputs, rows.weights)
        else:
            continue
        parts.append(merge_repeats(part)[0])
    return parts


def _opened(term: Expr, inputs: Inputs) -> list[Expr]:
    """A term times a sum that holds a predictor, as several, so that the linear ones are summed."""
    mixed = [factor for factor in term.factors if inputs.kind(factor) == BY_BOTH]
    if len(mixed) > 1 or not any(each.op == "add" for each in mixed):
        return [term]
    return [term / mixed[0] * each for each in mixed[0].terms]


def _can_sum(predictor: Predictor, weights: Array) -> bool:
    return bool(np.isfinite(weights).all()) and not cancels(predictor)


def _summed(predictor: Predictor, weights: Array) -> Predictor:
    offset = None if predictor.offset is None else np.array([predictor.offset @ weights])
    return Predictor(1, predictor.reads, _against(predictor, weights)[:, None], offset=offset)


def _square_root(mixed: Expr, inputs: Inputs, weights: Array, plain: bool) -> Predictor | None:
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
