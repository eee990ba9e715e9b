"""Rows that read the model's own effects u, summed by group before the chain rule is applied.

Where u = c(θ) + J(θ) z is linear in the standard effects z, a row then costs the same however many
sds and correlations make up J. `Chain` has the methods of a `Block` in the standard effects.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from core.arrays import Array
from core.groups.blocks import Block
from core.groups.elimination import Pattern
from core.groups.parallel import summed
from core.groups.scatter import Scatter, as_slice


class _Pairs(NamedTuple):
    """The entries of a matrix in u that two slopes join to those of a matrix in z."""

    one: int
    other: int
    own: slice | Array
    standard: slice | Array
    counts: Array  # 2 for an own entry off the diagonal, which stands for two
    to_own: Scatter
    to_standard: Scatter


class Chain:
    """J is a sum of slopes, each the same for all levels of one recipe and one effect it reads."""

    rows = 0  # of its own: it shares out those of its blocks itself

    def __init__(
        self, blocks: list[Block], recipes: Sequence[tuple[Array, Block]], size: int
    ) -> None:
        """Each of the `recipes` comes with the places of the effects that it gives."""
        self.blocks, self._size = blocks, size
        self._recipes = [(as_slice(places), block) for places, block in recipes]
        links = [(places, read) for places, block in recipes for read in block.reads.values()]
        self._links = [(as_slice(places), as_slice(read), Scatter(read)) for places, read in links]
        sources = np.full((len(links), size), -1)
        for source, (places, read) in zip(sources, links, strict=True):
            source[places] = read
        low, high = np.sort(
            np.hstack([pair for block in blocks for pair in block.meetings]), axis=0
        )
        own = np.array(np.divmod(np.unique(low * size + high), size))
        self._ends = [
            (
                one,
                other,
                own[:, met],
                np.array([sources[one, own[0, met]], sources[other, own[1, met]]]),
            )
            for one, other in product(range(len(links)), repeat=2)
            if (met := (sources[one, own[0]] >= 0) & (sources[other, own[1]] >= 0)).any()
        ]

    @property
    def meetings(self) -> list[Array]:
        return [standard for *_, standard in self._ends]

    def place_in(self, pattern: Pattern) -> None:
        self._entries, self._pairs = pattern.entries, []
        for block in self.blocks:
            block.place_in(pattern)
        for one, other, *ends in self._ends:
            own, standard = (pattern.entry(*pair) for pair in ends)
            counts, shared = (np.where(at < pattern.size, 1.0, 2.0) for at in (own, standard))
            scatters = Scatter(own), Scatter(standard, counts / shared)
            self._pairs.append(
                _Pairs(one, other, as_slice(own), as_slice(standard), counts, *scatters)
            )

    def value(self, theta: Array, effects: Array) -> Array:
        own = self._linearised(theta, effects)[0]
        return summed(self.blocks, lambda block: block.value(theta, own), theta)[0]

    def expand(self, theta: Array, effects: Array | None, gradient: Array, entries: Array) -> Array:
        assert effects is not None
        own, slopes = self._linearised(theta, effects)
        value, firsts, seconds = summed(
            self.blocks,
            lambda block, *totals: block.expand(theta, own, *totals),
            theta,
            self._size,
            self._entries,
        )
        self._pull_back(slopes, firsts, gradient)
        for pair in self._pairs:
            pair.to_standard.add(
                entries, seconds[pair.own] * (slopes[pair.one] * slopes[pair.other])
            )
        return value

    def gradient(self, theta: Array, effects: Array, by_theta: Array, by_effects: Array) -> Array:
        own, slopes = self._linearised(theta, effects)
        value, direct, firsts = summed(
            self.blocks,
            lambda block, *totals: block.gradient(theta, own, *totals),
            theta,
            len(theta),
            self._size,
        )
        by_theta += direct
        self._pull_back(slopes, firsts, by_effects)
        self._through_recipes(theta, effects, firsts, np.zeros(np.shape(slopes)), by_theta)
        return value

    def skew(self, theta: Array, effects: Array, inverse: Array, total: Array) -> None:
        own, slopes = self._linearised(theta, effects)
        covariance = self._covariance(slopes, inverse)
        _, skew = summed(
            self.blocks,
            lambda block, totals: block.skew(theta, own, covariance, totals),
            theta,
            self._size,
        )
        self._pull_back(slopes, skew, total)

    def scores(
        self, theta: Array, effects: Array, inverse: Array, shift: Array | None, total: Array
    ) -> None:
        assert shift is not None
        own, slopes = self._linearised(theta, effects)
        covariance, own_shift = self._covariance(slopes, inverse), np.zeros(shift.shape)
        for slope, (places, read, _) in zip(slopes, self._links, strict=True):
            own_shift[places] += slope * shift[read]

        def add(block: Block, direct: Array, pulls: Array, firsts: Array, seconds: Array) -> None:
            known, calculus = (
                block.covariances(covariance) | block.shifts(own_shift),
                block.calculus,
            )
            outputs = (*calculus.scores, *calculus.scores_by_reads, *calculus.newton[1:])
            found, fixed = block.run(outputs, theta, own, known), len(calculus.fixed)
            block.add_by_parameter(direct, found[:fixed])
            block.add_by_effect(pulls, found[fixed : fixed + len(block.reads)])
            block.add_derivatives(firsts, seconds, found[fixed + len(block.reads) :])

        sizes = len(theta), self._size, self._size, self._entries
        _, direct, pulls, firsts, seconds = summed(self.blocks, add, theta, *sizes)
        # A slope also scales the shift, and the curvature that the determinant sees.
        leans = np.array(
            [(firsts[places] * shift[read]).sum(axis=0) for places, read, _ in self._links]
        )
        for pair in self._pairs:
            trace = 0.5 * pair.counts @ (seconds[pair.own] * inverse[pair.standard])
            leans[pair.one] -= slopes[pair.other] * trace
            leans[pair.other] -= slopes[pair.one] * trace
        total += direct
        self._through_recipes(theta, effects, pulls, leans, total)

    def _linearised(self, theta: Array, effects: Array) -> tuple[Array, Array]:
        """u, and the slopes as slopes × walkers."""
        own, slopes = np.empty(effects.shape), np.empty((len(self._links), theta.shape[1]))
        rows = iter(slopes)
        for places, block in self._recipes:
            outputs = block.calculus.value + block.calculus.firsts
            own[places], *firsts = block.run(outputs, theta, effects)
            for first in firsts:
                next(rows)[:] = first
        return own, slopes

    def _pull_back(self, slopes: Array, by_own: Array, total: Array) -> None:
        for slope, (places, _, to_standard) in zip(slopes, self._links, strict=True):
            to_standard.add(total, slope * by_own[places])

    def _covariance(self, slopes: Array, inverse: Array) -> Array:
        total = np.zeros(inverse.shape)
        for pair in self._pairs:
            pair.to_own.add(total, inverse[pair.standard] * (slopes[pair.one] * slopes[pair.other]))
        return total

    def _through_recipes(
        self, theta: Array, effects: Array, pulls: Array, leans: Array, total: Array
    ) -> None:
        """Adds what the derivatives by u and by the slopes give to those by theta."""
        rows = iter(leans)
        for places, block in self._recipes:
            known = {f"lean_{name}": next(rows)[None] / len(block.weights) for name in block.reads}
            found = block.run(block.calculus.pulls, theta, effects, known | {"pull": pulls[places]})
            block.add_by_parameter(total, found)
