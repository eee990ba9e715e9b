"""Matrix routines without NumPy's overheads: its wrappers cost more than factorising a small
matrix does, and a product with a small result keeps other threads waiting."""

import math

import numpy as np
from scipy.linalg import lapack

from core.arrays import Array

_UNLOCKED = 512  # cells of a result, from which NumPy lets go of the interpreter lock
_PIECE = 1024  # BLAS multiplies matrices this short without packing them
_LONG = 50_000  # cells of an operand


def cross(left: Array, right: Array) -> Array:
    """`left @ right.T`. Long rows are taken in pieces, whose products make a larger result."""
    cells, length = len(left) * len(right), left.shape[1]
    if (left.size < _LONG and right.size < _LONG) or not 0 < cells < 2 * _UNLOCKED:
        return left @ right.T
    count = max(-(-_UNLOCKED // cells), length // _PIECE)
    end = length - length % count
    a, b = (each[:, :end].reshape(len(each), count, -1).swapaxes(0, 1) for each in (left, right))
    return (a @ b.mT).sum(axis=0) + left[:, end:] @ right[:, end:].T


def eigen(symmetric: Array) -> tuple[Array, Array]:
    """The eigenvalues in rising order, and the eigenvectors as columns."""
    values, vectors, failed = lapack.dsyevd(symmetric, lower=1)
    return np.linalg.eigh(symmetric) if failed else (values, vectors)


def eigenvalues(symmetric: Array) -> Array:
    values, _, failed = lapack.dsyevd(symmetric, compute_v=0, lower=1)
    return np.linalg.eigvalsh(symmetric) if failed else values


def cholesky(symmetric: Array) -> Array | None:
    """The upper triangle R with RᵀR the matrix, or None unless that is positive definite."""
    root, failed = lapack.dpotrf(symmetric)
    return None if failed or not math.isfinite(sum(root.diagonal().tolist())) else root


def invert_triangle(upper: Array) -> Array:
    return lapack.dtrtri(upper)[0] if upper.size else upper
