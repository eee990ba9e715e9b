"""Matrix routines without NumPy's overheads: its wrappers cost more than factorising a small
matrix does, and a product with a small result keeps other threads waiting."""

import math

import numpy as np
from scipy.linalg import lapack

from core.arrays import Array
from core.kernel.tiles import LINE, PIECE, aligned, cut

_UNLOCKED = 512  # cells of a result, from which NumPy lets go of the interpreter lock
_SHORT_PIECE = PIECE // 4
_SHORT, _LONG = 8_000, 50_000  # cells of an operand; `dot` is quick to call, but may copy it
# OpenBLAS copies no operand for up to so many multiplications and, in `cross`, cells of a result.
_UNPACKED, _FEW_CELLS = 1_000_000, 1200
_BAND = 14  # the most rows of a symmetric product


def product(left: Array, right: Array, out: Array | None = None) -> Array:
    """`left @ right`. Few rows times long ones are twice as fast in pieces."""
    if out is None and right.size < _SHORT:
        return left.dot(right)
    length, piece = right.shape[1], _UNPACKED // (left.size or 1) // LINE * LINE
    if len(left) == 1 or not _SHORT_PIECE <= piece < length or (out is not None and out.flags.fnc):
        return np.matmul(left, right, out=out)
    out, piece = aligned(len(left), length) if out is None else out, min(piece, PIECE)
    np.matmul(left, _pieces(right, piece), out=_pieces(out, piece))
    if rest := length % piece:
        np.matmul(left, right[:, -rest:], out=out[:, -rest:])
    return out


def _pieces(matrix: Array, piece: int) -> Array:
    """A view of as many whole pieces of the rows as there are: pieces × rows × `piece`."""
    count = matrix.shape[1] // piece
    return matrix[:, : count * piece].reshape(len(matrix), count, piece).swapaxes(0, 1)


def cross(left: Array, right: Array) -> Array:
    """`left @ right.T`. Long rows are taken in pieces, whose products make a larger result."""
    if left.size < _SHORT > right.size:
        return left.dot(right.T)
    cells, length = len(left) * len(right), left.shape[1]
    if (left.size < _LONG and right.size < _LONG) or not 0 < cells <= _FEW_CELLS:
        return left @ right.T
    longest = _SHORT_PIECE if min(len(left), len(right)) > 1 else PIECE
    piece = min(longest, max(length // -(-_UNLOCKED // cells) // LINE, 1) * LINE)
    total = (_pieces(left, piece) @ _pieces(right, piece).mT).sum(axis=0)
    rest = length % piece
    return total + left[:, -rest:] @ right[:, -rest:].T if rest else total


def symmetric_cross(left: Array, right: Array) -> Array:
    """`cross` where that is symmetric, in bands that leave out most of one triangle."""
    if left.size < _LONG:
        return cross(left, right)
    size = len(left)
    narrow = size * _BAND <= _FEW_CELLS
    if left is right and not narrow:
        return left @ right.T
    upper = np.empty((size, size))
    for band in cut(size, min(_BAND, size - 1) if narrow else max(size // 6, 64)):
        # With one column to spare, or NumPy would call BLAS's slower routine for a square.
        first = max(band.start - 1, 0)
        upper[band, first:] = cross(left[band], right[first:])
    return np.where(np.tri(size, dtype=bool), upper.T, upper)


def scaled(matrix: Array, factors: Array) -> Array:
    """Each column times its factor."""
    return np.multiply(matrix, factors, out=None if matrix.size < _LONG else aligned(*matrix.shape))


def cholesky(symmetric: Array) -> Array | None:
    """The upper triangle R with RᵀR the matrix, or None unless that is positive definite."""
    root, failed = lapack.dpotrf(symmetric)
    return None if failed or not math.isfinite(sum(root.diagonal().tolist())) else root


def triangle_of(matrix: Array) -> Array:
    """R of its QR factorisation, with no negative number on the diagonal."""
    if not matrix.size:
        return matrix[: min(matrix.shape)]
    packed = lapack.dgeqrfp(matrix, lwork=64 * matrix.shape[1])[0][: matrix.shape[1]]
    return np.where(np.arange(len(packed))[:, None] > np.arange(packed.shape[1]), 0.0, packed)


def invert_triangle(upper: Array) -> Array:
    return lapack.dtrtri(upper)[0] if upper.size else upper
