"""A sparse Cholesky factorisation of the effects' precision matrix, for all walkers at once.

Effects come in columns, such as the intercepts of all subjects. A column whose members do not
meet is eliminated in one vectorised stage, finest grouping first, which fills nothing in as long
as the groupings nest. The columns that cross them form a dense core, factorised last.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.csgraph import connected_components

from core.arrays import Array
from core.groups.crossing import SMALLEST_PIVOT, Core
from core.groups.scatter import Scatter, as_slice


def components(size: int, first: Array, second: Array) -> Array:
    """A label for each node, shared by those that the edges connect."""
    graph = sparse.coo_array((np.ones(len(first), bool), (first, second)), (size, size))
    return connected_components(graph, directed=False)[1]


class _Stage:
    """Eliminates `nodes`. Edge e joins `tails[e]`, one of them, to the later node `heads[e]`."""

    def __init__(self, pattern: "Pattern", nodes: Array, edges: Array, pairs: Array) -> None:
        tails, heads = edges
        self.nodes, self.tails, self.heads = as_slice(nodes), as_slice(tails), as_slice(heads)
        self.has_edges = len(tails) > 0
        if self.has_edges:
            self.edges = as_slice(pattern.entry(tails, heads))
            self.to_tails, self.to_heads = Scatter(tails), Scatter(heads)
            one, other = pairs
            self.one, self.other = as_slice(one), as_slice(other)
            self.filled = pattern.entry(heads[one], heads[other])
            self.to_filled = Scatter(self.filled)
            self.to_one, self.to_other = Scatter(one), Scatter(other, 1.0 * (one != other))


class Pattern:
    """Where a symmetric matrix may be other than 0. Its entries are numbered diagonal first."""

    def __init__(self, columns: Sequence[Array], first: Array, second: Array) -> None:
        self.size = size = sum(map(len, columns))
        first, second = np.divmod(np.unique(self._key(first, second)[first != second]), size)
        self.component = components(size, first, second)
        nested, self.core = _nested_columns(columns, first, second)
        self.nested, rank = nested, np.full(size, len(nested))
        for k, column in enumerate(nested):
            rank[column] = k

        plans, keys = [], self._key(first, second)
        for k, column in enumerate(nested):
            ends = np.array(np.divmod(keys, size))
            ends = np.where(rank[ends[0]] > rank[ends[1]], ends[::-1], ends)
            edges = ends[:, rank[ends[0]] == k]
            edges = edges[:, np.lexsort((rank[edges[1]], edges[0]))]
            pairs = _pairs(edges[0], rank[edges[1]] < len(nested))
            plans.append((column, edges, pairs))
            keys = np.union1d(keys, self._key(*edges[1][pairs[:, pairs[0] != pairs[1]]]))
        self._keys, self.entries = keys, size + len(keys)
        self.edges = np.divmod(keys, size)
        self.stages = [_Stage(self, *plan) for plan in plans]

        ends = np.hstack([np.tile(np.arange(size), (2, 1)), self.edges])
        self.crossing = Core(self.core, size, ends)

    @cached_property
    def to_components(self) -> Scatter:
        return Scatter(self.component)

    def _key(self, first: Array, second: Array) -> Array:
        return np.minimum(first, second) * self.size + np.maximum(first, second)

    def entry(self, first: Array, second: Array) -> Array:
        off_diagonal = self.size + np.searchsorted(self._keys, self._key(first, second))
        return np.where(first == second, first, off_diagonal)


def _nested_columns(
    columns: Sequence[Array], first: Array, second: Array
) -> tuple[list[Array], Array]:
    """The columns to eliminate in stages, in order, and the nodes left for the core."""
    size = sum(map(len, columns))
    nested, taken = [], np.zeros(size, bool)
    for column in sorted(columns, key=len, reverse=True):
        trial = taken.copy()
        trial[column] = True
        kept = trial[first] & trial[second]
        labels = components(size, first[kept], second[kept])[column] if kept.any() else column
        if len(np.unique(labels)) == len(column):  # no path joins two of its members
            nested.append(column)
            taken = trial
    return nested, np.flatnonzero(~taken)


def _pairs(tails: Array, staged: Array) -> Array:
    """Each `staged` edge with itself and with the later edges of its tail. Tails are sorted."""
    one = np.flatnonzero(staged)
    counts = np.searchsorted(tails, tails[one], side="right") - one
    offsets = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.repeat(one, counts) + np.array([[0], [1]]) * offsets


@dataclass(frozen=True, eq=False)
class Factor:
    """H = R Rᵀ for each walker. Where H is not `definite`, it is of a definite matrix near H."""

    pattern: Pattern
    entries: Array  # of the unit triangle, with the diagonal of R in place of its ones
    core_inverse: Array  # walkers × core × core: the inverse of that corner of R
    definite: Array

    @property
    def diagonal(self) -> Array:
        return self.entries[: self.pattern.size]

    def whiten(self, vectors: Array) -> Array:
        """R⁻¹ x, for nodes × walkers."""
        result, core = vectors.copy(), self.pattern.core
        for stage in self.pattern.stages:
            if stage.has_edges:
                stage.to_heads.add(result, -self.entries[stage.edges] * result[stage.tails])
        corner = result[core]
        result /= self.diagonal
        if len(core):
            result[core] = (self.core_inverse @ corner.T[:, :, None])[:, :, 0].T
        return result

    def colour(self, vectors: Array) -> Array:
        """R⁻ᵀ x, which has the covariance H⁻¹ if x is standard normal."""
        result, core = vectors / self.diagonal, self.pattern.core
        if len(core):
            result[core] = (vectors[core].T[:, None] @ self.core_inverse)[:, 0].T
        for stage in reversed(self.pattern.stages):
            if stage.has_edges:
                stage.to_tails.add(result, -self.entries[stage.edges] * result[stage.heads])
        return result

    def uncolour(self, vectors: Array) -> Array:
        """Rᵀ x."""
        result, core = vectors.copy(), self.pattern.core
        for stage in self.pattern.stages:
            if stage.has_edges:
                stage.to_tails.add(result, self.entries[stage.edges] * vectors[stage.heads])
        result *= self.diagonal
        for walker, inverse in enumerate(self.core_inverse if len(core) else ()):
            own = vectors[core, walker]
            result[core, walker] = lapack.dtrtrs(inverse, own, lower=True, trans=1)[0]
        return result

    def inverse(self) -> Array:
        """The entries of H⁻¹ that lie in the pattern, by Takahashi's recurrence."""
        pattern, result = self.pattern, np.zeros(self.entries.shape)
        result[: pattern.size] = self.diagonal**-2
        if len(pattern.core):
            pattern.crossing.invert(self.entries, self.core_inverse, result)
        for stage in reversed(pattern.stages):
            if stage.has_edges:
                negated, known = -self.entries[stage.edges], result[stage.filled]
                found = result[stage.edges]
                stage.to_one.add(found, known * negated[stage.other])
                stage.to_other.add(found, known * negated[stage.one])
                result[stage.edges] = found
                stage.to_tails.add(result, negated * found)
        return result

    def take(self, walkers: Array) -> "Factor":
        return replace(
            self,
            entries=self.entries.take(walkers, axis=1),
            core_inverse=self.core_inverse[walkers],
            definite=self.definite[walkers],
        )

    def mixed(self, other: "Factor", chosen: Array) -> "Factor":
        """With the `chosen` walkers taken from `other`."""
        return Factor(
            self.pattern,
            np.where(chosen, other.entries, self.entries),
            np.where(chosen[:, None, None], other.core_inverse, self.core_inverse),
            np.where(chosen, other.definite, self.definite),
        )

    def put(self, walkers: Array, other: "Factor") -> None:
        self.entries[:, walkers] = other.entries
        self.core_inverse[walkers], self.definite[walkers] = other.core_inverse, other.definite


def factorise(pattern: Pattern, entries: Array) -> Factor:
    """Takes over `entries`, which is entries × walkers."""
    walkers, core = entries.shape[1], pattern.core
    definite = np.ones(walkers, bool)
    for stage in pattern.stages:
        pivots = entries[stage.nodes]
        if not pivots.min() > 0:
            definite &= (pivots > 0).all(axis=0)
            entries[stage.nodes] = pivots = np.where(pivots == 0, SMALLEST_PIVOT, np.abs(pivots))
        if stage.has_edges:
            negated = -entries[stage.edges]
            entries[stage.edges] = ratios = entries[stage.edges] / entries[stage.tails]
            stage.to_filled.add(entries, negated[stage.one] * ratios[stage.other])
        entries[stage.nodes] = np.sqrt(pivots)

    core_inverse = np.empty((walkers, 0, 0))
    if len(core):
        core_inverse, sound = pattern.crossing.factorise(entries)
        definite &= sound
        entries[core] = 1 / np.diagonal(core_inverse, axis1=1, axis2=2).T
    return Factor(pattern, entries, core_inverse, definite)
