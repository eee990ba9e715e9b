"""A sparse Cholesky factorisation of the effects' precision matrix, for all walkers at once.

Effects come in columns, such as the intercepts of all subjects. A column whose members do not
meet is eliminated in one vectorised stage, finest grouping first, which fills nothing in as long
as the groupings nest. The columns that cross them form a dense core, factorised last.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.csgraph import connected_components

from core.arrays import Array
from core.groups.scatter import Scatter, as_slice
from core.kernel.tiles import cut

_SMALLEST_PIVOT = 1e-8  # stands in for a pivot of 0
_PRODUCT_CELLS = 1 << 22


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
        rank = np.full(size, len(nested))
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
        self.stages = [_Stage(self, *plan) for plan in plans]

        # The core's own entries, and its links to the other nodes, both by place in the core.
        place = np.full(size, -1)
        place[self.core] = np.arange(len(self.core))
        ends = np.hstack([np.tile(np.arange(size), (2, 1)), np.divmod(keys, size)])
        in_core = place[ends] >= 0
        self.within = np.flatnonzero(in_core.all(axis=0))
        self.within_places = tuple(place[ends[:, self.within]])
        links = np.flatnonzero(in_core[0] != in_core[1])
        tails, heads = np.where(in_core[0, links], ends[::-1, links], ends[:, links])
        order = np.argsort(tails, kind="stable")
        self.links, self.link_tails = links[order], tails[order]
        self._link_places = place[heads[order]]
        self._link_starts = np.searchsorted(self.link_tails, np.arange(size + 1))
        # A dense product does some 50 multiplications in the time that a sparse one takes for one.
        sparse_work = (np.diff(self._link_starts) ** 2).sum() + 20_000
        self._dense_links = size * len(self.core) ** 2 < 50 * sparse_work

    def _key(self, first: Array, second: Array) -> Array:
        return np.minimum(first, second) * self.size + np.maximum(first, second)

    def entry(self, first: Array, second: Array) -> Array:
        off_diagonal = self.size + np.searchsorted(self._keys, self._key(first, second))
        return np.where(first == second, first, off_diagonal)

    def link_matrix(self, values: Array) -> Array:
        """Nodes × core, from one walker's value for each link."""
        shape = (self.size, len(self.core))
        if not self._dense_links:
            return sparse.csr_array((values, self._link_places, self._link_starts), shape)
        matrix = np.zeros(shape)
        matrix[self.link_tails, self._link_places] = values
        return matrix

    def link_product(self, values: Array, dense: Array) -> Array:
        """`link_matrix(values) @ dense` at the links alone."""
        matrix, found = self.link_matrix(values), []
        for nodes in cut(self.size, _PRODUCT_CELLS // len(dense)):
            some = slice(self._link_starts[nodes.start], self._link_starts[nodes.stop])
            product = matrix[nodes] @ dense
            found.append(product[self.link_tails[some] - nodes.start, self._link_places[some]])
        return np.concatenate(found)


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
        for walker, root in enumerate(self.core_inverse if len(pattern.core) else ()):
            corner = root.T @ root
            result[pattern.within, walker] = corner[pattern.within_places]
            links = self.entries[pattern.links, walker]
            result[pattern.links, walker] = -pattern.link_product(links, corner)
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
            entries[stage.nodes] = pivots = np.where(pivots == 0, _SMALLEST_PIVOT, np.abs(pivots))
        if stage.has_edges:
            negated = -entries[stage.edges]
            entries[stage.edges] = ratios = entries[stage.edges] / entries[stage.tails]
            stage.to_filled.add(entries, negated[stage.one] * ratios[stage.other])
        entries[stage.nodes] = np.sqrt(pivots)

    core_inverse = np.empty((walkers, len(core), len(core)))
    if len(core):
        scaled = (entries[pattern.links] * entries[pattern.link_tails]).T
        for walker, own in enumerate(entries[pattern.within].T):
            links = pattern.link_matrix(scaled[walker])
            corner = np.zeros((len(core), len(core)))
            corner[pattern.within_places] = corner[pattern.within_places[::-1]] = own
            root, sound = _cholesky(corner - links.T @ links)
            definite[walker] &= sound
            core_inverse[walker] = lapack.dtrtri(root, lower=True)[0]
        entries[core] = 1 / np.diagonal(core_inverse, axis1=1, axis2=2).T
    return Factor(pattern, entries, core_inverse, definite)


def _cholesky(matrix: Array) -> tuple[Array, bool]:
    """The lower root, with the diagonal raised as far as it takes, and whether it took nothing."""
    root, failed = lapack.dpotrf(matrix, lower=True)
    if not failed:
        return root, True
    sizes = np.diag(np.abs(np.diagonal(matrix)) + _SMALLEST_PIVOT)
    for share in 10.0 ** np.arange(-1, 7):
        root, failed = lapack.dpotrf(matrix + share * sizes, lower=True)
        if not failed:
            return root, False
    return np.full(matrix.shape, np.nan), False
