"""The effects that cross the nested ones: a dense core, factorised for each walker by LAPACK."""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from core.arrays import Array
from core.groups.parallel import in_parallel
from core.kernel.tiles import KERNEL_CELLS, cut

SMALLEST_PIVOT = 1e-8  # stands in for a pivot of 0
_PRODUCT_CELLS = 1 << 22


class Core:
    """`ends` has the two nodes of each entry of a matrix. Arrays of entries are entries × walkers,
    and the roots' inverses are walkers × core × core."""

    def __init__(self, nodes: Array, size: int, ends: Array) -> None:
        self.nodes, self._shape = nodes, (size, len(nodes))
        place = np.full(size, -1)
        place[nodes] = np.arange(len(nodes))
        inside = place[ends] >= 0
        self._within = np.flatnonzero(inside.all(axis=0))
        self._rows, self._columns = np.sort(place[ends[:, self._within]], axis=0)[::-1]
        # A link joins another node, its tail, to one of the core.
        links = np.flatnonzero(inside[0] != inside[1])
        tails, heads = np.where(inside[0, links], ends[::-1, links], ends[:, links])
        order = np.argsort(tails, kind="stable")
        self._links, self._tails, self._heads = links[order], tails[order], place[heads[order]]
        self._cells = self._tails * len(nodes) + self._heads
        self._starts = np.searchsorted(self._tails, np.arange(size + 1))
        # A dense product does some 50 multiplications in the time that a sparse one takes for one.
        sparse_work = (np.diff(self._starts) ** 2).sum() + 20_000
        self._dense = size * len(nodes) ** 2 < 50 * sparse_work

    def factorise(self, entries: Array) -> tuple[Array, Array]:
        """The inverse of the lower root of what eliminating the other nodes leaves of the core,
        and whether that is definite. Those nodes' entries are already their factor's."""

        def work(scaled: Array, own: Array) -> tuple[Array, ...]:
            if self._dense:
                links = self._matrices(scaled)
                corners = -(links.mT @ links)
            else:
                corners = np.array([-(m.T @ m).toarray() for m in map(self._sparse, scaled)])
            corners[:, self._rows, self._columns] += own
            return corners, np.array([_invert_root(corner) for corner in corners])

        scaled = entries[self._links] * entries[self._tails]
        inverses, definite = self._by_walkers(work, scaled.T, entries[self._within].T)
        return inverses, definite

    def invert(self, entries: Array, inverses: Array, result: Array) -> None:
        """Sets the entries of H⁻¹ that touch the core, before the other nodes' are added in."""

        def work(ratios: Array, roots: Array) -> tuple[Array, ...]:
            corners = roots.mT @ roots
            if self._dense:
                products = (self._matrices(ratios) @ corners).reshape(len(roots), -1)
                linked = products.take(self._cells, axis=1)
            else:
                linked = np.array([*map(self._sparse_product, ratios, corners)])
            return corners[:, self._rows, self._columns], linked

        own, linked = self._by_walkers(work, entries[self._links].T, inverses)
        result[self._within], result[self._links] = own.T, -linked.T

    def _by_walkers(self, work: Callable[..., tuple[Array, ...]], *arrays: Array) -> list[Array]:
        """A few walkers at a time, and once for neighbours that are alike. With normal errors, so
        are all that differ only in their coefficients."""
        fresh = np.zeros(len(arrays[0]), bool)
        for array in arrays:
            fresh[1:] |= (array[1:] != array[:-1]).any(axis=tuple(range(1, array.ndim)))
        fresh[0] = True
        distinct = np.flatnonzero(fresh)
        chunks = cut(len(distinct), KERNEL_CELLS // math.prod(self._shape))
        parts = in_parallel(
            lambda some: work(*(array[distinct[some]] for array in arrays)),
            chunks,
            large=len(chunks) == len(distinct),
        )
        return [np.concatenate(each)[fresh.cumsum() - 1] for each in zip(*parts, strict=True)]

    def _matrices(self, links: Array) -> Array:
        matrices = np.zeros((len(links), math.prod(self._shape)))
        matrices[:, self._cells] = links
        return matrices.reshape(-1, *self._shape)

    def _sparse(self, links: Array) -> sparse.csr_array:
        return sparse.csr_array((links, self._heads, self._starts), self._shape)

    def _sparse_product(self, links: Array, dense: Array) -> Array:
        """One walker's matrix of links times `dense`, at the links alone."""
        matrix, found = self._sparse(links), []
        for nodes in cut(self._shape[0], _PRODUCT_CELLS // len(dense)):
            some = slice(self._starts[nodes.start], self._starts[nodes.stop])
            found.append(
                (matrix[nodes] @ dense)[self._tails[some] - nodes.start, self._heads[some]]
            )
        return np.concatenate(found)


def _invert_root(matrix: Array) -> bool:
    """Overwrites a matrix, given by its lower triangle, with the inverse of its lower root. The
    diagonal is raised as far as it takes, and the result says whether it took nothing."""
    root, failed = lapack.dpotrf(matrix.T)  # LAPACK's order is the transpose of NumPy's
    definite = not failed
    for power in range(-1, 7):
        if not failed:
            break
        raised = 10.0**power * np.diag(np.abs(np.diagonal(matrix)) + SMALLEST_PIVOT)
        root, failed = lapack.dpotrf(matrix.T + raised)
    matrix[:] = np.nan if failed else lapack.dtrtri(root, overwrite_c=True)[0].T
    return definite
