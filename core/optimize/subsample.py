"""A few of many rows, on which a search begins and regularity is screened."""

from typing import NamedTuple

import numpy as np

from core.arrays import Array
from core.kernel.rowsum import RowSum
from core.kernel.surface import Surface, Total

MANY_ROWS = 40_000
_FEWEST, _ONE_IN = 10_000, 25
_RUN = 8  # neighbouring rows are gathered in one read


class Subsample(NamedTuple):
    places: Array  # among all the rows
    rows: RowSum  # weighted to stand for all

    @classmethod
    def of(cls, rows: RowSum, for_search: bool) -> "Subsample":
        """A short run from each stretch of rows, so that sorted data does no harm.

        A search needs a share of the rows, to begin within some standard errors of the top.
        """
        runs = max(_FEWEST, rows.rows // _ONE_IN if for_search else 0) // _RUN
        edges = np.linspace(0, rows.rows, runs + 1).astype(int)
        firsts = np.random.default_rng(0).integers(edges[:-1], edges[1:] - _RUN + 1)
        places = (firsts[:, None] + np.arange(_RUN)).ravel()
        return cls(places, rows.take(places, rows.weights[places] * (rows.rows / len(places))))


def rows_read(likelihood: Surface) -> int:
    """By each of its values, after its shortcuts."""
    parts = likelihood.parts if isinstance(likelihood, Total) else [likelihood]
    return sum(part.rows for part in parts if isinstance(part, RowSum))
