"""A covariance matrix as users read it: its sds, then its correlations row by row."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from core.algebra import Expr, add, apply, evaluate
from core.algebra.expression import ONE, ZERO
from core.algebra.functions import exp, log, softplus
from core.arrays import Array
from core.model.transforms import Transform, coordinates

Matrix = list[list[Expr]]


def _pairs(size: int) -> list[tuple[int, int]]:
    return [(i, j) for i in range(size) for j in range(i)]


def summarise(covariance: Array) -> Array:
    sds = np.sqrt(np.diagonal(covariance, axis1=-2, axis2=-1))
    i, j = np.tril_indices(sds.shape[-1], -1)
    return np.concatenate([sds, covariance[..., i, j] / sds[..., i] / sds[..., j]], axis=-1)


def correlation_matrix(correlations: Sequence[Expr], size: int) -> Matrix:
    lower = dict(zip(_pairs(size), correlations, strict=True))
    return [[lower.get((max(i, j), min(i, j)), ONE) for j in range(size)] for i in range(size)]


def cholesky(matrix: Matrix) -> Matrix:
    root = [[ZERO] * len(matrix) for _ in matrix]
    for i, row in enumerate(matrix):
        for j in range(i + 1):
            rest = row[j] - add(*(root[i][k] * root[j][k] for k in range(j)))
            root[i][j] = rest**0.5 if i == j else rest / root[j][j]
    return root


def _from_loadings(loadings: Matrix) -> list[Expr]:
    """The sds and correlations of L Lᵀ."""

    def product(i: int, j: int) -> Expr:
        return add(*(a * b for a, b in zip(loadings[i], loadings[j], strict=True)))

    sds = [product(i, i) ** 0.5 for i in range(len(loadings))]
    return sds + [product(i, j) / (sds[i] * sds[j]) for i, j in _pairs(len(sds))]


def _mixed(mixing: Array, sds: Sequence[Expr], root: Matrix) -> list[Expr]:
    span = range(len(sds))
    return _from_loadings(
        [
            [add(*(float(row[k]) * sds[k] * root[k][j] for k in span)) for j in span]
            for row in mixing
        ]
    )


def recentre(summary: Sequence[Expr], mixing: Array) -> list[Expr]:
    """The summary of A Σ Aᵀ, from that of Σ."""
    size = len(mixing)
    return _mixed(mixing, summary[:size], cholesky(correlation_matrix(summary[size:], size)))


def _root_of_partials(partials: Sequence[Expr], log_rests: Sequence[Expr], size: int) -> Matrix:
    """The Cholesky factor with these partial correlations z, given log(1 − z²) for each."""
    root, left = [[ZERO] * size for _ in range(size)], [ZERO] * size
    for (i, j), partial, log_rest in zip(_pairs(size), partials, log_rests, strict=True):
        root[i][j] = partial * exp(left[i] / 2)
        left[i] += log_rest
    for i in range(size):
        root[i][i] = exp(left[i] / 2)
    return root


def covariance_transform(positions: Array, size: int, centring: Array | None) -> Transform:
    """Coordinates for the correlations alone or, with `centring`, for the centred covariance."""
    skipped = size if centring is None else 0
    free = coordinates(len(positions) - skipped)
    log_sds, angles = free[: size - skipped], free[size - skipped :]
    log_rests = [math.log(4) - softplus(2 * u) - softplus(-2 * u) for u in angles]
    root = _root_of_partials([apply("tanh", u) for u in angles], log_rests, size)
    log_jacobian = add(
        *((size - j) / 2 * r for (_, j), r in zip(_pairs(size), log_rests, strict=True))
    )
    if centring is None:
        values = [add(*(root[i][k] * root[j][k] for k in range(size))) for i, j in _pairs(size)]
    else:
        values = _mixed(np.linalg.inv(centring), [exp(u) for u in log_sds], root)
        log_jacobian += add(
            *((size + 1) * u - size * log(sd) for u, sd in zip(log_sds, values, strict=False))
        )

    def inverse(summary: Array) -> Array:
        symbols = coordinates(len(free))
        given = symbols if centring is None else recentre(symbols, centring)
        factor = cholesky(correlation_matrix(given[size - skipped :], size))
        outputs = [log(sd) for sd in given[: size - skipped]]
        for i, j in _pairs(size):
            partial = factor[i][j] / add(*(each**2 for each in factor[i][j:])) ** 0.5
            outputs.append((log(1 + partial) - log(1 - partial)) / 2)
        known = {u.name: summary[:, k] for k, u in enumerate(symbols)}
        return np.stack(evaluate(outputs, known), axis=1)

    return Transform(positions[skipped:, None], len(free), values, log_jacobian, inverse)


def lkj_log_constant(size: int, eta: float) -> float:
    """log ∫ det(R)^(η − 1) dR (Lewandowski, Kurowicka and Joe 2009)."""
    shapes = _vine_shapes(size, eta)
    return float(((2 * shapes - 1) * math.log(2) + special.betaln(shapes, shapes)).sum())


def draw_lkj(rng: np.random.Generator, size: int, eta: float, count: int) -> Array:
    shapes = _vine_shapes(size, eta)
    angles = np.arctanh(2 * rng.beta(shapes, shapes, (count, len(shapes))) - 1)
    transform = covariance_transform(np.arange(size + len(shapes)), size, None)
    return np.stack(
        evaluate(transform.values, {f"u{k}": u for k, u in enumerate(angles.T)}), axis=1
    )


def _vine_shapes(size: int, eta: float) -> Array:
    """Under LKJ, the partial correlations are independent symmetric betas of these shapes."""
    return np.array([eta + (size - 2 - j) / 2 for _, j in _pairs(size)])
