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
from core.groups.calculus import calculus_of
from core.groups.chain import Chain
from core.groups.elimination import Pattern
from core.groups.parallel import BLOCK_CELLS, WORTH_A_THREAD, even_cut, in_parallel, summed
from core.groups.squares import rotate_squares
from core.groups.standard import Standard
from core.kernel.cases import split_cases
from core.kernel.predictor import Input, Lookup, Predictor
from core.kernel.reduce import reduce_rows
from core.kernel.rowsum import RowSum
from core.kernel.surface import Total
from core.model.model import Model
from core.model.shape import single_peaked
from core.model.space import Space, Unconstrained

T = TypeVar("T")
R = TypeVar("R")

CROSSED_EFFECTS = 3_000  # the most in the dense core, whose work grows as their cube
_BLOCK_ROWS = 12_288
_FEWEST_WALKERS = 16  # shorter runs waste NumPy's inner loops
_BATCH_CELLS = 8_000_000


class Joint:
    """`theta` holds the fixed parameters alone, as parameters × walkers, and `space` is theirs.

    The density is the sum of the `parts` and of `outside`, the terms that read no effect.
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
        # Whether the model's own effects are linear in the standard ones.
        self.linear = not any(each.bounded for each in self.standard.recipes) and not any(
            block.calculus.seconds for block in self.recipes
        )
        self._read(model.rows)
        self.pattern = self._pattern()
        self.cells = self.pattern.entries + len(self.pattern.core) ** 2  # in one walker's factor
        for part in self.parts:
            part.place_in(self.pattern)

        # The search for a mode begins at the `anchor`, and again at `start` should it fail.
        point = model.space.unconstrain(model.start[None])[0, model.fixed :]
        self.anchor = self.start = np.where(self.standard.centred[is_effect], 0, point)

    def with_rows(self, rows: RowSum) -> "Joint":
        """With another likelihood, whose rows read the same effects."""
        other = copy(self)
        other._read(rows)
        for part in other.parts[: -len(self.priors)]:
            part.place_in(self.pattern)
        return other

    @property
    def large(self) -> bool:
        """Whether batches of walkers gain from running on threads."""
        return max(self.rows, self.cells) >= WORTH_A_THREAD

    def each(self, work: Callable[[T], R], batches: Sequence[T]) -> list[R]:
        """`work` on each batch of walkers."""
        return in_parallel(work, batches, large=self.large)

    def walkers_in(self, cells: int, rows: int = 0) -> int:
        """How many make about so many cells in the largest block, or in a further one of `rows`,
        if memory has room for them."""
        tallest = max(self._tallest, rows)
        return min(max(cells // tallest, _FEWEST_WALKERS), _BATCH_CELLS // self.cells)

    def batches(self, walkers: int) -> list[slice]:
        """As many walkers at a time as stay in cache or, for a large model, in memory."""
        return even_cut(walkers, self.walkers_in(BLOCK_CELLS // 2))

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
        return summed(self.parts, lambda part: part.value(theta, effects), theta)[0]

    def gradient(self, theta: Array, effects: Array) -> list[Array]:
        """The value, and its gradients by theta and by the effects."""
        sizes = len(theta), self.size
        return summed(self.parts, lambda p, *to: p.gradient(theta, effects, *to), theta, *sizes)

    def expand(self, theta: Array, effects: Array | None) -> list[Array]:
        """The value, the gradient and the precision's entries, at `effects` or else at 0."""
        sizes = self.size, self.pattern.entries
        return summed(self.parts, lambda p, *to: p.expand(theta, effects, *to), theta, *sizes)

    def prior_sds(self, theta: Array) -> Array:
        """Of the standard effects, by their prior's curvature at 0."""
        sizes = self.size, self.pattern.entries
        entries = summed(self.priors, lambda p, *to: p.expand(theta, None, *to), theta, *sizes)[2]
        return entries[: self.size] ** -0.5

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
        """Of rows in which each symbol reads either effects or fixed parameters."""
        compact = self._compact(part)
        lookups = {
            name: source.lookups
            for name, source in compact.inputs.items()
            if isinstance(source, Predictor) and self.standard.lookups(part.inputs[name])
        }
        return Block(compact, lookups)

    def _blocks(self, part: RowSum) -> Iterator[Block]:
        """In the order of the grouping with the most levels, so that each touches few of them."""
        reads = self.standard.positions_read(part) or [np.arange(part.rows)]
        order = np.argsort(max(reads, key=np.ptp), kind="stable")
        for some in even_cut(part.rows, _BLOCK_ROWS):
            yield self.block(part.take(order[some], part.weights[order[some]]))

    def _read(self, rows: RowSum) -> None:
        """Splits the log-likelihood into the terms that read effects and those that do not."""
        self.inside = self.standard.inner(rows)
        terms = [term for term in self.inside.expression.terms if term.symbols]
        others = add(*(term for term in rows.expression.terms if term not in terms))
        inside, outside = [self.inside], [RowSum(others, rows.inputs, rows.weights)]
        rotated = [pair for term in terms if (pair := rotate_squares(term, rows))]
        # If so, `outside` holds a part of `inside` too: the squares within groups.
        self.rotated = len(rotated) == len(terms)
        if self.rotated:
            inside = [pair[0] for pair in rotated]
            outside += [pair[1] for pair in rotated]
        self.outside = Total([reduce_rows(self._compact(part)) for part in outside])
        if self._worth_chaining(self.inside):
            cases = [case for _, case in split_cases(self.inside)]
            blocks = [b for case in cases for b in self._blocks(self.standard.parted(case))]
            places = [self.place[recipe.positions] for recipe in self.standard.recipes]
            chain = Chain(blocks, [*zip(places, self.recipes, strict=True)], self.size)
            self.parts: list[Block | Chain] = [chain, *self.priors]
        else:
            pieces = [piece for part in inside for piece in self.standard.rewrite(part)]
            blocks = [block for piece in pieces for block in self._blocks(piece)]
            self.parts = [*blocks, *self.priors]
        normal = all(block.calculus.quadratic for block in blocks)
        self.has_guide = self.linear and not normal  # see `guide`
        self.exact = normal and all(block.calculus.quadratic for block in self.priors)
        sizes = [block.rows for block in (*blocks, *self.priors)]
        self.rows, self._tallest = sum(sizes), max(sizes)

    def _worth_chaining(self, rows: RowSum) -> bool:
        """Where it can be done, unless the errors are normal and so need no search."""
        reading = tuple(name for name, each in rows.inputs.items() if self.standard.lookups(each))
        return (
            self.linear
            and all(block.has_common_slopes for block in self.recipes)
            and not calculus_of(rows.expression, reading, ()).quadratic
        )

    def _pattern(self) -> Pattern:
        # An effect's variance needs the covariances of the parts of its recipe.
        meetings = [pair for part in (*self.parts, *self.recipes) for pair in part.meetings]
        columns = [self.place[at] for each in self.model.effects.values() for at in each.T]
        pattern = Pattern(columns, *np.hstack(meetings))
        if len(pattern.core) > CROSSED_EFFECTS:
            detail = (
                f"{len(pattern.core):,} group effects cross the grouping with the most levels; the"
                f" limit is {CROSSED_EFFECTS:,}. Groupings that nest have no such limit."
            )
            raise TooLargeError("too_many_effects", detail, self.model.path)
        return pattern
