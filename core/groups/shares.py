"""The joint density split among sets of effects, so that each set is judged on its own rows."""

import numpy as np
from scipy import sparse

from core.algebra import add, multiply
from core.algebra.expression import ZERO
from core.arrays import Array
from core.groups.blocks import Block
from core.groups.exponential import Exponential, factor_out
from core.groups.joint import Joint
from core.groups.parallel import BLOCK_CELLS, in_parallel
from core.groups.scatter import Scatter
from core.groups.squares import split_factors
from core.kernel.cases import split_cases
from core.kernel.linear import Inputs
from core.kernel.predictor import Predictor
from core.kernel.rowsum import RowSum
from core.kernel.tiles import cut


class Shares:
    """From theta, its `pooled` sums and the standard effects: sets × walkers, up to constants.

    `sets` has a number for each effect. A row belongs to the lowest among those that it reads.
    """

    def __init__(self, joint: Joint, sets: Array, walkers: int) -> None:
        self._joint, self.count, self.walkers = joint, int(sets.max()) + 1, walkers
        # In the model's own effects a row costs less, but a bounded one would lose digits, and
        # rows that were rotated have left a part of their sum to `joint.outside`.
        own = not (joint.rotated or any(recipe.bounded for recipe in joint.standard.recipes))
        self._blocks = [
            (block, Scatter(_owners(block, sets), block.weights))
            for block in (joint.priors if own else joint.parts)
            if isinstance(block, Block)
        ]
        self._tiles: list[tuple[Block, Scatter]] = []
        self._exponentials: list[Exponential] = []
        self._linear: sparse.csr_array | None = None
        if own and joint.inside.expression != ZERO:
            by_position = np.zeros(len(joint.place), int)
            for recipe, block in zip(joint.standard.recipes, joint.recipes, strict=True):
                by_position[recipe.positions] = _owners(block, sets)
            owners = by_position[np.array(joint.standard.positions_read(joint.inside))].min(axis=0)
            self._linear = sparse.csr_array((self.count, len(joint.place)))
            for chosen, case in split_cases(joint.inside):
                self._tile(self._pool(case, owners[chosen]), owners[chosen], walkers)

    def pooled(self, theta: Array) -> list[Array]:
        """Sums over rows that serve for any effects, with walkers as the last axis."""
        return [each.sums(theta) for each in self._exponentials]

    def __call__(self, theta: Array, pooled: list[Array], effects: Array) -> Array:
        totals = np.zeros((self.count, theta.shape[1]))
        for block, scatter in self._blocks:
            scatter.add(totals, *block.run(block.calculus.value, theta, effects))
        if self._linear is not None:
            whole = self._joint.whole(theta, effects)
            totals += self._linear @ whole
            for each, sums in zip(self._exponentials, pooled, strict=True):
                each.add(totals, sums, whole)

            def add_up(tile: tuple[Block, Scatter]) -> tuple[Scatter, Array]:
                block, scatter = tile
                return scatter, scatter.sums(*block.run(block.calculus.value, whole, None))

            for scatter, sums in in_parallel(add_up, self._tiles):
                totals[scatter.targets] += sums
        return totals

    def _tile(self, rows: RowSum, owners: Array, walkers: int) -> None:
        order = np.argsort(owners, kind="stable")
        for some in cut(rows.rows, BLOCK_CELLS // walkers) if rows.variables else ():
            tile = rows.take(order[some], rows.weights[order[some]])
            self._tiles.append((Block(tile, {}), Scatter(owners[order[some]], tile.weights)))

    def _pool(self, rows: RowSum, owners: Array) -> RowSum:
        """Takes the terms that are linear or exponential, and gives back the others."""
        inputs, left = Inputs(rows.rows, rows.inputs), []
        assert self._linear is not None
        for term in rows.expression.terms:
            shared, data, mixed = split_factors(term, inputs)
            weights = rows.weights * inputs.data(data)
            source = inputs.get(mixed.name)
            if isinstance(source, Predictor) and not shared.symbols and np.isfinite(weights).all():
                self._linear += _summed(source, weights, owners, self._linear.shape)
            elif found := factor_out(
                self._joint, shared, mixed, RowSum(term, inputs, weights), owners, self.walkers
            ):
                self._exponentials.append(found)
            else:
                left.append((term, multiply(shared, mixed), weights))
        if len(left) == 1 and left[0][2].all():
            return RowSum(left[0][1], inputs, left[0][2])
        return RowSum(add(*(term for term, _, _ in left)), inputs, rows.weights)


def _owners(block: Block, sets: Array) -> Array:
    return sets[np.array([*block.reads.values()])].min(axis=0)


def _summed(
    predictor: Predictor, weights: Array, owners: Array, shape: tuple[int, int]
) -> sparse.csr_array:
    dense = zip(
        predictor.columns, () if predictor.matrix is None else predictor.matrix, strict=True
    )
    places, values = zip(
        *(
            (np.broadcast_to(index, len(owners)), weights if factor is None else weights * factor)
            for index, factor in [*predictor.lookups, *dense]
        ),
        strict=True,
    )
    cells = np.tile(owners, len(places)), np.concatenate(places)
    return sparse.csr_array((np.concatenate(values), cells), shape)
