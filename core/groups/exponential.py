"""Terms in the exponential of a predictor, as a count's or a waiting time's with a log link.

The effects factor out of the rows that share them. What remains is a sum for each such cell, which
depends on the fixed parameters alone, so that moving the effects takes no pass over the rows.
"""

from dataclasses import dataclass

import numpy as np

from core.algebra import Expr
from core.algebra.functions import exp
from core.arrays import Array
from core.groups.blocks import Block
from core.groups.joint import Joint
from core.groups.parallel import BLOCK_CELLS, in_parallel
from core.groups.scatter import Gather, Scatter
from core.kernel.linear import Inputs
from core.kernel.rowsum import RowSum
from core.kernel.tiles import cut

_FEWEST_ROWS = 3  # in a cell, on average


@dataclass(frozen=True)
class Exponential:
    tiles: list[tuple[Block, Scatter]]  # the rows without their effects, and to their cells
    exponents: Gather  # of each cell, from all the parameters
    to_sets: Scatter
    cells: int

    def sums(self, theta: Array) -> Array:
        """Cells × walkers."""

        def add_up(tile: tuple[Block, Scatter]) -> Array:
            block, scatter = tile
            return scatter.sums(*block.run(block.calculus.value, theta, None))

        totals = np.zeros((self.cells, theta.shape[1]))
        for (_, scatter), sums in zip(self.tiles, in_parallel(add_up, self.tiles), strict=True):
            totals[scatter.targets] += sums
        return totals

    def add(self, totals: Array, sums: Array, whole: Array) -> None:
        self.to_sets.add(totals, sums * np.exp(self.exponents(whole)))


def factor_out(
    joint: Joint, shared: Expr, mixed: Expr, rows: RowSum, owners: Array, walkers: int
) -> Exponential | None:
    """For the term `shared` × `mixed` with the weights of `rows`, whose sets are the `owners`."""
    inputs = Inputs(rows.rows, rows.inputs)
    predictor = inputs.predictor(mixed.args[0]) if mixed.op == "exp" else None
    if predictor is None or not np.isfinite(rows.weights).all():
        return None
    lookups, cells = joint.standard.lookups(predictor), np.zeros(rows.rows, int)
    for column in (each for lookup in lookups for each in lookup if each is not None):
        keys = cells * rows.rows + np.unique(column, return_inverse=True)[1]
        _, members, cells = np.unique(keys, return_index=True, return_inverse=True)
    if not lookups or _FEWEST_ROWS * len(members) > rows.rows:
        return None
    rest = shared * exp(joint.standard.without_effects(predictor, inputs))
    rest_rows, order = RowSum(rest, inputs, rows.weights), np.argsort(cells, kind="stable")
    tiles = [
        (joint.block(rest_rows.take(at, rows.weights[at])), Scatter(cells[at], rows.weights[at]))
        for at in (order[some] for some in cut(rows.rows, BLOCK_CELLS // walkers))
    ]
    exponents = Gather([lookup.take(members) for lookup in lookups])
    return Exponential(tiles, exponents, Scatter(owners[members]), len(members))
