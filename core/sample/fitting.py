"""Proposals fitted to weighted points."""

import math
from dataclasses import replace

import numpy as np

from core.arrays import Array
from core.sample.proposal import POINTS_PER_PARAMETER, Proposal, fit_normal, normalised


def refit_by_gradients(normal: Proposal, points: Array, gradients: Array) -> Proposal:
    """The geometric mean of the points' covariance and the inverse of their gradients'. It is
    exact for a normal target from however few points, so it serves in many dimensions. Directions
    that the points do not span keep the scales of `normal`."""
    root = normal.roots[0]
    standard = (points - points.mean(axis=0)) @ normal.whitening[0][0], gradients @ root
    spread, curvature = (np.cov(each.T, bias=True) + 0.05 * np.eye(len(root)) for each in standard)

    def power(matrix: Array, exponent: float) -> Array:
        values, axes = np.linalg.eigh(matrix)
        return axes * np.maximum(values, 1e-12) ** exponent @ axes.T

    half = power(curvature, 0.5)
    change = power(curvature, -0.5) @ power(half @ spread @ half, 0.25)
    return replace(Proposal.single(points.mean(axis=0), root @ change), heavy=normal.heavy)


def most_components(points: Array, weights: Array) -> int:
    size = points.shape[1]
    return max(1, int(1 / (weights @ weights) / (POINTS_PER_PARAMETER * (size + 3) + size**2)))


def fit_mixture(
    points: Array, weights: Array, count: int, rng: np.random.Generator, rounds: int = 8
) -> Proposal:
    """Up to `count` components, by expectation–maximisation from k-means++ seeds."""
    whole = fit_normal(points, weights)
    if count < 2:
        return whole
    standard = whole.whitening[0][0].T @ (points - whole.means).T
    size, effective = points.shape[1], 1 / (weights @ weights)
    shares = _seeded_shares(standard, weights, count, rng)

    # In these products a normal's log density is linear, so each half of a round is one product.
    ones = np.vstack([standard, np.ones(len(points))])
    left, right = np.triu_indices(size + 1)
    products = ones[left] * ones[right]
    for remaining in reversed(range(rounds)):
        sums = (shares * weights) @ products.T
        if not len(sums := sums[sums[:, -1] * effective > 2]):
            return whole
        masses, moments = sums[:, -1], np.empty((len(sums), size + 1, size + 1))
        moments[:, left, right] = moments[:, right, left] = sums / masses[:, None]
        means = moments[:, -1, :-1]
        scatter = moments[:, :-1, :-1] - means[:, :, None] * means[:, None]
        # A few imagined points, spread as the component itself is, keep a thin one from collapsing.
        imagined = (size / (masses * effective))[:, None, None] ** 2
        scatter += np.eye(size) * (imagined * np.abs(scatter) + 1e-12 * (1 + moments[:, :-1, :-1]))
        roots = np.linalg.cholesky(scatter)
        if remaining:
            inverses = np.linalg.inv(roots)
            whiteners = np.concatenate([inverses, -inverses @ means[:, :, None]], axis=2)
            forms = (whiteners.mT @ whiteners)[:, left, right] * np.where(left == right, -0.5, -1)
            forms[:, -1] += np.log(masses) - np.log(roots.diagonal(0, 1, 2)).sum(axis=1)
            shares = forms @ products
            shares -= shares.max(axis=0)
            np.exp(np.maximum(shares, -100, out=shares), out=shares)  # underflow would be slow
            shares /= shares.sum(axis=0)
    root = whole.roots[0]
    return Proposal(masses / masses.sum(), whole.means + means @ root.T, root @ roots)


def _seeded_shares(standard: Array, weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Seeds × points: 1 for the nearest seed. Each seed tends to be far from those before it."""
    distances, nearest = [], np.full(len(weights), 1e6)
    for mark in rng.random(count):
        odds = (weights * nearest).cumsum()
        if not odds[-1]:
            break
        offsets = standard - standard[:, [np.searchsorted(odds, mark * odds[-1])]]
        distances.append(np.einsum("ji,ji->i", offsets, offsets))
        nearest = np.minimum(nearest, distances[-1])
    return 1.0 * (distances == np.min(distances, axis=0))


def reweighted(proposal: Proposal, points: Array) -> Proposal:
    """With the weights that suit the points, and without the components that they do not need."""
    parts = normalised(proposal.log_parts(points[:: 1 + len(points) // 2000]))
    factors = np.ones(len(parts))
    for _ in range(20):
        factors *= parts @ (1 / (factors @ parts)) / parts.shape[1] / proposal.weights
    weights = factors * proposal.weights
    kept = weights > 1e-4
    means, roots = proposal.means[kept], proposal.roots[kept]
    return replace(proposal, weights=weights[kept] / weights[kept].sum(), means=means, roots=roots)


def fit_best(points: Array, weights: Array, rng: np.random.Generator, least: int = 1) -> Proposal:
    """With as many components as predict held-out points best, and about `least` if they allow."""
    half = len(points) // 2
    seen, unseen = (
        part / part.sum() for part in (weights[:half] + 1e-300, weights[half:] + 1e-300)
    )
    best, best_score = 1, -math.inf
    counts = [k for k in (1, 2, 4, 8, 16, 32) if k <= most_components(points[:half], seen)]
    for count in [k for k in counts if k >= least] or counts[-1:]:
        trial = replace(fit_mixture(points[:half], seen, count, rng), heavy=0.1)
        score = unseen @ trial.log_density(points[half:])
        if score > best_score + 0.01:
            best, best_score = count, score
        elif count >= 4 * best:
            break
    return replace(fit_mixture(points, weights, best, rng, rounds=12), heavy=0.15)
