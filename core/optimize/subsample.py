"""A few of many rows, on which a search begins and regularity is screened."""

from typing import NamedTuple

import numpy as np

from core.arrays import Array
from core.kernel.matrices import cross, product, symmetric_cross
from core.kernel.predictor import Predictor
from core.kernel.rowsum import RowSum
from core.kernel.surface import Surface, Total

MANY_ROWS = 40_000
_FEWEST, _ONE_IN = 10_000, 50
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

    def error(self, whole: RowSum, theta: Array, moves: Array) -> tuple[Array, Array]:
        """Most of what its gradient and Hessian along the columns of `moves` lack of the `whole`.

        The rows' slopes by a predictor are nearly linear in it and in the response, and the sums of
        those over all rows are known.
        """
        gradient, hessian = np.zeros(moves.shape[1]), np.zeros((moves.shape[1],) * 2)
        for name, slopes in zip(whole.variables, self.rows.firsts(theta[None]), strict=True):
            source, few = whole.variables[name], self.rows.variables[name]
            if not (isinstance(source, Predictor) and source.known and source.known.beside):
                continue
            assert isinstance(few, Predictor)
            root, beside, at = source.known.root, source.known.beside, source.columns
            design = few.design(slice(None))
            guides = np.array([design[0], theta[at] @ design, beside.response[self.places]])
            fit = np.linalg.lstsq(cross(guides, guides), cross(guides, slopes))[0][:, 0]
            moved, spread = product(moves[at].T, design), root @ moves[at]
            linear = spread.T @ (fit[0] * root[:, 0] + fit[1] * root @ theta[at])
            share = self.rows.weights[0]
            gradient += whole.rows * linear + fit[2] * beside.products @ moves[at]
            gradient -= share * (moved @ (fit @ guides))
            hessian += fit[1] * (
                whole.rows * spread.T @ spread - share * symmetric_cross(moved, moved)
            )
        return gradient, hessian


def rows_read(likelihood: Surface) -> int:
    """By each of its values, after its shortcuts."""
    parts = likelihood.parts if isinstance(likelihood, Total) else [likelihood]
    return sum(part.rows for part in parts if isinstance(part, RowSum))
