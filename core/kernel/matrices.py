"""Factorisations straight from LAPACK: NumPy's wrappers cost more than a small matrix does."""

import numpy as np
from scipy.linalg import lapack

from core.arrays import Array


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
    return None if failed or not np.isfinite(root.trace()) else root


def invert_triangle(upper: Array) -> Array:
    return lapack.dtrtri(upper)[0] if upper.size else upper
