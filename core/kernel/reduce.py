"""The same sum from fewer rows. Each shortcut is found in the expression, for any family."""

import numpy as np

from core.algebra import Expr, add, multiply
from core.algebra.program import BY_BOTH, BY_ROW, BY_WALKER
from core.arrays import Array
from core.kernel.blocks import add_up
from core.kernel.cases import split_cases
from core.kernel.linear import Inputs
from core.kernel.logs import exponents
from core.kernel.predictor import Predictor
from core.kernel.repeats import merge_repeats
from core.kernel.rowsum import RowSum
from core.kernel.surface import Surface, Total
from core.kernel.whitening import triangular_root

_FEWEST_ROWS = 64  # below this, more parts cost more than fewer rows save
_BLOCK = 65_536  # rows
_WIDEST_SQUARE = 400


def reduce_rows(rows: RowSum) -> Surface:
    """`rows` as a cheaper surface, by sufficient statistics.

    Each term is a product of a factor of the parameters alone, one of the data alone, and a mixed
    one. Where the last is absent, linear or a square, the sum over rows is taken once and for all.
    """
    if rows.rows < _FEWEST_ROWS:
        return rows
    return Total([part for _, case in split_cases(rows) for part in _reduced(case)])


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
        weights = rows.weights * inputs.data(data)
        if not mixed.symbols:
            summed_terms.append(shared * summed.bind(weights.sum(keepdims=True)))
        elif np.isfinite(weights).all() and (linear := inputs.predictor(mixed)):
            summed_terms.append(shared * summed.bind(_summed(linear, weights)))
        elif root := _square_root(mixed, inputs, weights):
            square = Inputs(root.rows, dict(summed))
            sign = np.full(root.rows, np.sign(weights.sum()))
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
        if len(group) == 1 and group[0][2].all():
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


def _summed(predictor: Predictor, weights: Array) -> Predictor:
    offset = None if predictor.offset is None else np.array([predictor.offset @ weights])
    return Predictor(1, predictor.reads, _against(predictor, weights)[:, None], offset=offset)


def _square_root(mixed: Expr, inputs: Inputs, weights: Array) -> Predictor | None:
    """For the square of a predictor, one of few rows with the same weighted sum of squares."""
    one_sign = (weights >= 0).all() or (weights <= 0).all()
    if mixed.op != "power" or mixed.args[1].number != 2 or not one_sign:
        return None
    inside = mixed.args[0]
    coefficients = inputs.coefficients(inside) or {}
    negated = any(each.number == -1 for name, each in coefficients.items() if name)
    base = inputs.predictor(-inside if negated else inside)  # μ − y needs no copy of the design
    if base is None or len(base.reads) > min(_WIDEST_SQUARE, base.rows // 2):
        return None
    offset = np.zeros(base.rows) if base.offset is None else base.offset
    root = triangular_root(
        lambda block: np.concatenate([base.design(block), offset[None, block]]),
        np.abs(weights),
        gram=_bordered_gram(base, offset),
    )
    return Predictor(len(root), base.reads, root[:, :-1].T.copy(), offset=root[:, -1].copy())


@np.errstate(all="ignore")
def _bordered_gram(predictor: Predictor, offset: Array) -> Array | None:
    """The cross-products of its columns and an offset, where those of the columns are known."""
    summary = predictor.summary
    if summary is None or summary.matrix is not predictor.matrix or predictor.lookups:
        return None
    border = _against(predictor, offset)[None]
    known = predictor.rows * summary.root.T @ summary.root
    return np.block([[known, border.T], [border, np.square(offset).sum(keepdims=True)]])


def _against(predictor: Predictor, values: Array) -> Array:
    """Σ over rows of the values times the predictor's slope by each parameter that it reads."""

    def pulled(rows: slice) -> tuple[Array]:
        totals = np.zeros((1, predictor.reads.max() + 1))
        predictor.pull_back(values[None, rows], rows, totals)
        return (totals[0, predictor.reads],)

    return add_up(pulled, predictor.rows, _BLOCK)[0]
