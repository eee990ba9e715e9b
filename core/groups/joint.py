"""The joint density of the data and the standard effects, given the fixed parameters."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from core.algebra import add
from core.arrays import Array
from core.errors import TooLargeError
from core.groups.blocks import Block
from core.groups.elimination import Pattern
from core.groups.squares import rotate_squares
from core.groups.standard import Standard, bare_lookup
from core.kernel.predictor import Input, Lookup, Predictor
from core.kernel.reduce import reduce_rows
from core.kernel.rowsum import RowSum
from core.kernel.surface import Total
from core.kernel.tiles import TILE_CELLS, cut, spread
from core.model.model import Model
from core.model.shape import single_peaked
from core.model.space import Space, Unconstrained

T = TypeVar("T")
R = TypeVar("R")

CROSSED_EFFECTS = 3_000  # the most in the dense core, whose work grows as their cube
_BLOCK_ROWS = 4_096
_FEWEST_WALKERS = 16  # shorter runs waste NumPy's inner loops
_BATCH_CELLS = 8_000_000


def in_parallel(work: Callable[[T], R], batches: Sequence[T]) -> list[R]:
    """`work` on each batch, spread over the cores, with floating-point warnings silenced."""
    return spread(np.errstate(all="ignore")(lambda share: [*map(work, share)]), batches)


class Joint:
    """`theta` holds the fixed parameters alone, as parameters × walkers, and `space` is theirs.

    The density is the sum of the `blocks` and of `outside`, the terms that read no effect.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.standard = model, Standard(model)
        is_effect = self.standard.is_effect
        self.size = int(is_effect.sum())
        # A parameter's place among the effects, or among the fixed parameters.
        self.place = np.where(is_effect, np.cumsum(is_effect), np.cumsum(~is_effect)) - 1
        transforms = [
            replace(transform, positions=self.place[transform.positions])
            for transform in model.space.transforms
            if not is_effect[transform.positions].any()
        ]
        self.space = Space(len(is_effect) - self.size, transforms, np.empty(0, int))
        priors = [part for part in model.priors.parts if not self.standard.positions_read(part)]
        self.prior = Unconstrained(Total([*map(self._compact, priors)]), self.space, jacobian=True)

        self.priors = [block for part in self.standard.priors for block in self._blocks(part)]
        self.recipes = [self.block(recipe.value) for recipe in self.standard.recipes]
        self._read(model.rows)
        self.pattern = self._pattern()
        self.cells = self.pattern.entries + len(self.pattern.core) ** 2  # in one walker's factor
        for block in self.blocks:
            block.place_in(self.pattern)

        # The search for a mode begins at the `anchor`, and again at `start` should it fail.
        point = model.space.unconstrain(model.start[None])[0, model.fixed :]
        self.anchor = self.start = np.where(self.standard.centred[is_effect], 0, point)

    def with_rows(self, rows: RowSum) -> "Joint":
        """With another likelihood, whose rows read the same effects."""
        other = copy(self)
        other._read(rows)
        for block in other.blocks[: -len(self.priors)]:
            block.place_in(self.pattern)
        return other

    def walkers_in(self, cells: int) -> int:
        """How many make about so many cells in the largest block, if memory has room for them."""
        rows = max(len(block.weights) for block in self.blocks)
        return min(max(cells // rows, _FEWEST_WALKERS), _BATCH_CELLS // self.cells)

    def batches(self, walkers: int) -> list[slice]:
        """As many walkers at a time as stay in cache or, for a large model, in memory."""
        return cut(walkers, self.walkers_in(TILE_CELLS // 2))

    def parameters(self, points: Array) -> Array:
        return np.ascontiguousarray(self.space.constrain(points).T)

    @cached_property
    def concave(self) -> bool:
        """Whether the effects are known to have one mode, whatever the search starts from."""
        return (
            single_peaked(self.model)
            and all(block.calculus.quadratic for block in self.priors)
            and not any(block.calculus.seconds for block in self.recipes)
        )

    def value(self, theta: Array, effects: Array) -> Array:
        total = np.zeros(theta.shape[1])
        for block in self.blocks:
            total += block.total(*block.run(block.calculus.value, theta, effects))
        return total

    def gradient(self, theta: Array, effects: Array) -> tuple[Array, Array]:
        total, gradient = np.zeros(theta.shape[1]), np.zeros(effects.shape)
        for block in self.blocks:
            value, *firsts = block.run(block.calculus.gradient, theta, effects)
            total += block.total(value)
            block.add_by_effect(gradient, firsts)
        return total, gradient

    def whole_gradient(self, theta: Array, effects: Array) -> tuple[Array, Array, Array]:
        """The value, and its gradients by theta and by the effects."""
        total, by_theta, by_effects = map(np.zeros, (theta.shape[1], theta.shape, effects.shape))
        for block in self.blocks:
            value, *firsts = block.run(block.calculus.whole_gradient, theta, effects)
            total += block.total(value)
            block.add_by_effect(by_effects, firsts[: len(block.reads)])
            block.add_by_parameter(by_theta, firsts[len(block.reads) :])
        return total, by_theta, by_effects

    def expand(self, theta: Array, effects: Array | None) -> tuple[Array, Array, Array]:
        """The value, the gradient and the precision's entries, at `effects` or else at 0."""
        walkers = theta.shape[1]
        total, gradient = np.zeros(walkers), np.zeros((self.size, walkers))
        entries = np.zeros((self.pattern.entries, walkers))
        for block in self.blocks:
            outputs = block.calculus.newton_at_zero if effects is None else block.calculus.newton
            value, *rest = block.run(outputs, theta, effects)
            total += block.total(value)
            block.add_by_effect(gradient, rest[: len(block.reads)])
            block.add_by_entry(entries, rest[len(block.reads) :])
        return total, gradient, entries

    def coordinates(self, theta: Array, effects: Array) -> Array:
        """The model's own coordinates of these standard effects."""
        result = effects.copy()
        for recipe, block in zip(self.standard.recipes, self.recipes, strict=True):
            if not recipe.bounded:
                (result[self.place[recipe.positions]],) = block.run(
                    block.calculus.value, theta, effects
                )
        return result

    def whole(self, theta: Array, effects: Array) -> Array:
        """All the model's parameters, in its own order, if no effect is bounded."""
        result, is_effect = np.empty((len(self.place), theta.shape[1])), self.standard.is_effect
        result[~is_effect], result[is_effect] = theta, self.coordinates(theta, effects)
        return result

    def _compact(self, part: RowSum) -> RowSum:
        """`part` with each position in the model's theta replaced by its `place`."""

        def moved(source: Input) -> Input:
            if isinstance(source, Predictor):
                lookups = tuple(Lookup(self.place[at], factor) for at, factor in source.lookups)
                return replace(source, columns=self.place[source.columns], lookups=lookups)
            return int(self.place[source]) if isinstance(source, int) else source

        inputs = {name: moved(source) for name, source in part.inputs.items()}
        return RowSum(part.expression, inputs, part.weights)

    def block(self, part: RowSum) -> Block:
        reads = {
            name: self.place[bare_lookup(source)]
            for name, source in part.inputs.items()
            if self.standard.lookups(source)
        }
        return Block(self._compact(part), reads)

    def _blocks(self, part: RowSum) -> Iterator[Block]:
        for rows in cut(part.rows, _BLOCK_ROWS):
            yield self.block(part.take(rows, part.weights[rows]))

    def _read(self, rows: RowSum) -> None:
        """Splits the log-likelihood into the terms that read effects and those that do not."""
        reading = {name for name, source in rows.inputs.items() if self.standard.lookups(source)}
        terms = [term for term in rows.expression.terms if term.symbols & reading]
        others = add(*(term for term in rows.expression.terms if term not in terms))
        self.inside = RowSum(add(*terms), rows.inputs, rows.weights)
        inside, outside = [self.inside], [RowSum(others, rows.inputs, rows.weights)]
        rotated = [pair for term in terms if (pair := rotate_squares(term, rows))]
        if len(rotated) == len(terms):
            inside = [pair[0] for pair in rotated]
            outside += [pair[1] for pair in rotated]
        self.outside = Total(
            [reduce_rows(self._compact(part), self.space.size) for part in outside]
        )
        parts = [piece for part in inside for piece in self.standard.rewrite(part)]
        self.blocks = [block for part in parts for block in self._blocks(part)] + self.priors
        self.rows = sum(len(block.weights) for block in self.blocks)
        self.exact = all(block.calculus.quadratic for block in self.blocks)

    def _pattern(self) -> Pattern:
        # An effect's variance needs the covariances of the parts of its recipe.
        meetings = [pair for block in (*self.blocks, *self.recipes) for pair in block.meetings]
        columns = [self.place[at] for each in self.model.effects.values() for at in each.T]
        pattern = Pattern(columns, *np.hstack(meetings))
        if len(pattern.core) > CROSSED_EFFECTS:
            detail = (
                f"{len(pattern.core):,} group effects cross the grouping with the most levels; the"
                f" limit is {CROSSED_EFFECTS:,}. Groupings that nest have no such limit."
            )
            raise TooLargeError("too_many_effects", detail, self.model.path)
        return pattern
