"""The rows of a sum at many draws, a block of rows at a time, by the shortcuts that keep rows."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from core.algebra import add
from core.algebra.program import BY_BOTH
from core.arrays import Array
from core.kernel.cases import split_cases
from core.kernel.linear import Inputs
from core.kernel.predictor import Predictor
from core.kernel.repeats import merge_repeats
from core.kernel.rowsum import RowSum

Block = Callable[[slice], Array]  # draws × those rows, to be read only

_LEAST_REPEATS = 8
_LARGEST_TABLE = 4_000_000


def pointwise_blocks(rows: RowSum, theta: Array) -> Block:
    theta = np.asfortranarray(theta)
    cases = [(some, list(_parts(case, theta))) for some, case in split_cases(rows)]

    @np.errstate(all="ignore")
    def total(parts: list[Block], some: slice) -> Array:
        return sum((part(some) for part in parts[1:]), parts[0](some))

    def block(wanted: slice) -> Array:
        start, stop, _ = wanted.indices(rows.rows)
        values = np.empty((stop - start, len(theta)))
        for some, parts in cases:
            own = slice(*some.searchsorted([start, stop]))
            values[some[own] - start] = total(parts, own).T
        return values.T

    return block if len(cases) > 1 else partial(total, cases[0][1])


def _parts(rows: RowSum, theta: Array) -> Iterator[Block]:
    """Terms with few distinct rows, such as those of a count alone, are looked up in a table."""
    inputs = Inputs(rows.rows, rows.inputs)
    mixed = [term for term in rows.expression.terms if inputs.kind(term) == BY_BOTH]
    predicted = [
        term for term in mixed if any(isinstance(inputs[name], Predictor) for name in term.symbols)
    ]
    rest = rows.expression
    for terms in [add(*(term for term in mixed if term not in predicted)), *predicted]:
        merged, codes = merge_repeats(RowSum(terms, inputs, rows.weights))
        most = min(rows.rows / _LEAST_REPEATS, _LARGEST_TABLE / len(theta))
        if terms.symbols and codes is not None and merged.rows <= most:
            yield partial(_look_up, np.ascontiguousarray(merged.pointwise(theta).T), codes)
            rest = add(*(term for term in rest.terms if term not in terms.terms))
    yield partial(RowSum(rest, inputs, rows.weights).pointwise, theta)


def _look_up(table: Array, codes: Array, some: slice) -> Array:
    return table[codes[some]].T
