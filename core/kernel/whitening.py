"""Triangular summaries of a design matrix, and coordinates in which it is orthonormal."""

import math
from collections.abc import Callable

import numpy as np

from core.arrays import Array
from core.kernel.blocks import add_up
from core.kernel.matrices import (
    cholesky,
    invert_triangle,
    product,
    symmetric_cross,
    triangle_of,
)
from core.kernel.tiles import cut

_DETERMINED = 1e-11  # the share of a column's length that earlier ones must leave unexplained
_BLOCK, _FEW_ROWS = 8192, 600  # on so few, QR costs less than judging the cross-products does
# Least eigenvalues of the columns' cosines, by which cross-products magnify their rounding.
EXACT, ROUGH, _REPAIRABLE = 1e-2, 1e-6, 1e-11

Blocks = Callable[[slice], Array]  # columns × some rows


def triangular_root(
    block_of: Blocks,
    weights: Array,
    trusted: float = EXACT,
    gram: Array | None = None,
    most: int = _BLOCK,
) -> Array:
    """R with RᵀR = XᵀWX, from blocks of Xᵀ of up to `most` rows, with the digits that QR keeps.

    Cross-products are ten times as fast. Where they lose digits, those of the columns that they
    whiten give them back (Fukaya and others' CholeskyQR2). `gram` is XᵀX, if that is known.
    """
    if not np.count_nonzero(weights != weights[0]):
        return even_root(block_of, len(weights), trusted, gram, most) * math.sqrt(weights[0])
    scales = np.sqrt(weights)
    return even_root(lambda rows: block_of(rows) * scales[rows], len(weights), trusted, None, most)


def even_root(block_of: Blocks, count: int, trusted: float, gram: Array | None, most: int) -> Array:
    """The same for `count` rows of weight 1."""
    if count <= _FEW_ROWS:
        return triangle_of(block_of(slice(0, count)).T)
    least, root = root_of(gram_of(block_of, count, most) if gram is None else gram)
    if root is not None and least > trusted:
        return root
    if root is not None and least > _REPAIRABLE and count > _BLOCK:
        whitening = invert_triangle(root).T
        _, repair = root_of(gram_of(lambda rows: product(whitening, block_of(rows)), count, most))
        if repair is not None:
            return repair @ root
    parts: list[Array] = []
    for rows in cut(count, _BLOCK):
        parts = [triangle_of(np.vstack([*parts, block_of(rows).T]))]
    return parts[0]


@np.errstate(all="ignore")
def gram_of(block_of: Blocks, count: int, most: int) -> Array:
    def products(rows: slice) -> tuple[Array]:
        block = block_of(rows)
        return (symmetric_cross(block, block),)

    return add_up(products, count, most)[0]


@np.errstate(all="ignore")
def root_of(gram: Array) -> tuple[float, Array | None]:
    """The least eigenvalue of the cosines, and the root, if there is one."""
    lengths = np.sqrt(gram.diagonal())
    cosines = gram / lengths / lengths[:, None]
    if not gram.size or not lengths.min() > 1e-140 or (root := cholesky(cosines)) is None:
        return 0, None
    return np.linalg.eigvalsh(cosines)[0], root * lengths


def whiten(root: Array) -> tuple[Array, Array]:
    """From a design's triangular root, a basis for the coefficients that makes the columns
    orthonormal, and which columns the earlier ones determine. Those keep their own direction."""
    size = root.shape[1]
    lengths, determined = np.sqrt(np.vecdot(root.T, root.T)), np.zeros(size, bool)
    if size == len(root) == np.count_nonzero(root.diagonal() > _DETERMINED * lengths):
        return invert_triangle(root), determined
    orthonormal = np.zeros((size, len(root)))
    for column in range(size):
        rest = root[:, column]
        for _ in range(2):  # twice is enough to orthogonalise to rounding
            rest = rest - (orthonormal @ rest) @ orthonormal
        length = np.linalg.norm(rest)
        determined[column] = not length > _DETERMINED * lengths[column]
        orthonormal[column] = 0 if determined[column] else rest / length
    kept = np.flatnonzero(~determined)
    basis = np.diag(1 / np.where(lengths > 0, lengths, 1))
    if len(kept):
        triangle = orthonormal[kept] @ root[:, kept]
        basis[np.ix_(kept, kept)] = invert_triangle(np.triu(triangle))
    return basis, determined
