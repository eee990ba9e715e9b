"""A long design of plain columns, summarised before those are checked.

Their sums of squares then clear them, which spares a linear fit one of its three passes.
"""

import numpy as np

from core.arrays import LARGEST_EXACT
from core.kernel.columns import Columns
from core.kernel.summary import Summary, summarise
from core.kernel.tiles import LONG, by_column
from core.model.terms import Terms
from core.table import Table


def summarise_ahead(terms: Terms, outcome: str, table: Table) -> Summary | None:
    """None unless the terms are an intercept and arrays of floats, none of which has a fault."""
    if table.rows < LONG or terms.intercept is False or not terms.terms:
        return None
    if any(len(term) > 1 or term[0].node.kind != "name" for term in terms.terms):
        return None
    names = [term[0].node.word for term in terms.terms]
    arrays = [each for each in by_column(table.unchecked, names, table.rows) if each is not None]
    if len(arrays) < len(names):
        return None
    design = Columns([np.broadcast_to(1.0, table.rows), *arrays])
    if not (summary := summarise(design, table[outcome].values, True)):
        return None
    with np.errstate(over="ignore"):
        squares = table.rows * np.square(summary.root[:, 1:]).sum(axis=0)
    if not ((squares > 1e-100) & (squares < LARGEST_EXACT**2)).all():
        return None
    for name, array, own in zip(names, arrays, squares.tolist(), strict=True):
        table.admit(name, array, own)
    return summary
