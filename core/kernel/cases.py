"""Splits rows by the branches that their data selects, so that each computes only its own."""

import numpy as np

from core.algebra import constant, substitute
from core.algebra.expression import nodes
from core.arrays import Array
from core.kernel.linear import Inputs
from core.kernel.rowsum import RowSum

_FEWEST_ROWS = 400  # below this, more parts cost more than the branches do
_MOST_CONDITIONS = 3
_SELECTIONS = ("where", "weigh", "barrier")


def split_cases(rows: RowSum) -> list[tuple[Array, RowSum]]:
    """The positions and the sum of each kind of row: censored and exact ones, say."""
    return branches(rows) or [(np.arange(rows.rows), rows)]


def branches(rows: RowSum) -> list[tuple[Array, RowSum]]:
    """The same, but none where splitting does not pay."""
    if rows.rows < _FEWEST_ROWS:
        return []
    inputs = Inputs(rows.rows, rows.inputs)
    conditions = [node.args[0] for node in nodes([rows.expression]) if node.op in _SELECTIONS]
    holds = {each: inputs.data(each) for each in conditions if inputs.is_data(each)}
    holds = {each: found for each, found in holds.items() if np.isin(found, (0, 1)).all()}
    if not 0 < len(holds) <= _MOST_CONDITIONS:
        return []
    codes = (2 ** np.arange(len(holds)) @ np.array(list(holds.values()))).astype(int)
    cases = []
    for code in np.flatnonzero(np.bincount(codes)):
        some = np.flatnonzero(codes == code)
        decided = {each: constant(found[some[0]]) for each, found in holds.items()}
        case = RowSum(substitute(rows.expression, decided), rows.inputs, rows.weights)
        cases.append((some, case.take(some, rows.weights[some])))
    return cases
