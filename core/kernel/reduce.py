"""The same sum from fewer rows. Each shortcut is found in the expression, for any family."""

import numpy as np

from core.algebra import Expr, add, multiply
from core.algebra.expression import ONE
from core.algebra.program import BY_BOTH, BY_ROW, BY_WALKER, FIXED
from core.kernel.cases import branches
from core.kernel.linear import Inputs
from core.kernel.logs import exponents
from core.kernel.predictor import Predictor
from core.kernel.repeats import merge_repeats
from core.kernel.rowsum import RowSum
from core.kernel.sufficient import summed_line, summed_square
from core.kernel.surface import Surface, Total

_FEWEST_ROWS = 64  # below this, more parts cost more than fewer rows save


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
            for kinds in ((BY_WALKER,), (FIXED, BY_ROW), (BY_BOTH,))
        )
        if not data.symbols and shared.symbols:  # which spares a pass over the weights
            shared, data = shared * data, ONE
        weights = rows.weights if data is ONE else inputs.data(data)
        weights = weights if data is ONE or rows.plain else weights * rows.weights
        if not mixed.symbols:
            total = rows.rows if data is ONE and rows.plain else weights.sum()
            summed_terms.append(shared * summed.bind(np.array([total], float)))
        elif line := summed_line(mixed, inputs, weights):
            summed_terms.append(shared * summed.bind(line))
        elif root := summed_square(mixed, inputs, weights, rows.plain and data is ONE):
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
