"""Triangular summaries of a design matrix, and coordinates in which it is orthonormal."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import solve_triangular

from core.arrays import Array
from core.kernel.tiles import cut

_DETERMINED = 1e-11  # the share of a column's length that earlier ones must leave unexplained


def triangular_root(block_of: Callable[[slice], Array], weights: Array) -> Array:
    """R with RᵀR = XᵀWX, from blocks of Xᵀ. QR keeps the digits that XᵀWX would lose."""
    root: list[Array] = []
    for rows in cut(len(weights), 8192):
        stacked = np.vstack([*root, (block_of(rows) * np.sqrt(weights[rows])).T])
        root = [np.asarray(np.linalg.qr(stacked, "r"))]
    return root[0]


def design_root(matrix: Array, weights: Array) -> Array:
    """R with RᵀR the weighted mean cross-products of a columns × rows matrix."""
    shares = weights / weights.sum()
    with np.errstate(all="ignore"):
        blocks = cut(len(shares), 4096)
        gram = sum((matrix[:, rows] * shares[rows]) @ matrix[:, rows].T for rows in blocks)
        lengths = np.sqrt(np.diagonal(gram))
        cosines = gram / lengths / lengths[:, None]
    if np.isfinite(cosines).all() and np.linalg.eigvalsh(cosines).min(initial=1) > 1e-6:
        return np.linalg.cholesky(cosines).T * lengths  # ten times as fast, and here as good
    return triangular_root(lambda rows: matrix[:, rows], shares)


def whiten(root: Array) -> tuple[Array, Array]:
    """A basis for the coefficients that makes the columns orthonormal, and which columns the
    earlier ones determine. Those keep a direction of their own."""
    size = root.shape[1]
    lengths = np.linalg.norm(root, axis=0)
    determined = np.zeros(size, bool)
    triangular = size == len(root) > 0 and not np.tril(root, -1).any()
    if triangular and (np.abs(np.diagonal(root)) > _DETERMINED * lengths).all():
        return solve_triangular(root, np.eye(size)), determined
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
        basis[np.ix_(kept, kept)] = solve_triangular(triangle, np.eye(len(kept)))
    return basis, determined
