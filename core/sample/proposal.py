"""A mixture fitted to a target: it proposes independent draws, and gauges the target's mass."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from core.arrays import Array

_TAIL_FREEDOM = 3.0
_POINTS_PER_PARAMETER = 6  # of a component's mean, at the least


@dataclass(frozen=True)
class Proposal:
    """Each component is a normal or, with probability `heavy`, a Student t of the same shape, which
    keeps the ratio of target to proposal bounded in the tails."""

    weights: Array
    means: Array  # components × coordinates
    roots: Array  # components × coordinates × coordinates; a covariance is root @ root.T
    heavy: float = 0.03

    @classmethod
    def single(cls, mean: Array, root: Array) -> "Proposal":
        return cls(np.ones(1), mean[None], root[None])

    @cached_property
    def whitening(self) -> tuple[Array, Array]:
        sizes = np.linalg.norm(self.roots, axis=2, keepdims=True)  # so that units do not matter
        inverses = np.linalg.inv(self.roots / sizes) / sizes.swapaxes(1, 2)
        log_volumes = np.linalg.slogdet(self.roots / sizes)[1] + np.log(sizes).sum(axis=(1, 2))
        return inverses.swapaxes(1, 2), np.log(self.weights) - log_volumes

    def joined(self, other: "Proposal", share: float) -> "Proposal":
        weights = np.concatenate([self.weights * (1 - share), other.weights * share])
        means, roots = np.vstack([self.means, other.means]), np.vstack([self.roots, other.roots])
        return replace(self, weights=weights, means=means, roots=roots)

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        noise = rng.standard_normal((count, self.means.shape[1]))
        heavy = np.flatnonzero(rng.random(count) < self.heavy)
        noise[heavy] /= np.sqrt(rng.chisquare(_TAIL_FREEDOM, (len(heavy), 1)) / _TAIL_FREEDOM)
        if len(self.weights) == 1:
            return self.means + noise @ self.roots[0].T
        chosen = rng.choice(len(self.weights), count, p=self.weights / self.weights.sum())
        for k, (mean, root) in enumerate(zip(self.means, self.roots, strict=True)):
            noise[chosen == k] = mean + noise[chosen == k] @ root.T
        return noise

    def log_density(self, points: Array) -> Array:
        step = max(1, 2_000_000 // (self.means.size or 1))
        blocks = (points[at : at + step] for at in range(0, len(points), step))
        return np.concatenate([log_sum_exp(self.log_parts(block)) for block in blocks])

    @np.errstate(all="ignore")
    def log_parts(self, points: Array) -> Array:
        """The log of each component's weight times its density: components × points."""
        inverses, log_heights = self.whitening
        size, nu = points.shape[1], _TAIL_FREEDOM
        standard = (points - self.means[:, None]) @ inverses
        distances = np.einsum("kij,kij->ki", standard, standard)
        normal = -0.5 * (distances + size * math.log(2 * math.pi))
        if not self.heavy:
            return log_heights[:, None] + normal
        peak = (
            math.lgamma((nu + size) / 2) - math.lgamma(nu / 2) - size / 2 * math.log(nu * math.pi)
        )
        student = peak + math.log(self.heavy) - (nu + size) / 2 * np.log1p(distances / nu)
        odds = np.exp(
            normal + math.log1p(-self.heavy) - student
        )  # bounded: the t has heavier tails
        return log_heights[:, None] + student + np.log1p(odds)


@np.errstate(all="ignore")
def log_sum_exp(values: Array) -> Array:
    """Over the first axis. SciPy's costs 100 µs a call, and this runs in loops."""
    top = np.nan_to_num(values.max(axis=0), neginf=0)
    return top + np.log(np.exp(values - top).sum(axis=0))


def normalised(log_weights: Array) -> Array:
    return np.exp(log_weights - log_sum_exp(log_weights))


def fit_normal(points: Array, weights: Array) -> Proposal:
    """By QR, which survives coordinates of any scale and near-collinearity. Few points for many
    coordinates shrink the correlations."""
    size, count = points.shape[1], 1 / (weights @ weights)
    mean = weights @ points
    centred = (points - mean) * np.sqrt(weights)[:, None]
    spreads = np.linalg.norm(centred, axis=0) + 1e-15 * np.abs(mean) + 1e-150
    shrinkage = 1e-24 if count > _POINTS_PER_PARAMETER * size else size / (size + count)
    stacked = np.vstack([centred * math.sqrt(1 - shrinkage), np.diag(spreads) * shrinkage**0.5])
    stacked[-size:] += np.diag(1e-15 * np.abs(mean))
    return Proposal.single(mean, np.asarray(np.linalg.qr(stacked, "r")).T)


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
    return max(1, int(1 / (weights @ weights) / (_POINTS_PER_PARAMETER * (size + 3) + size**2)))


def fit_mixture(
    points: Array, weights: Array, count: int, rng: np.random.Generator, rounds: int = 8
) -> Proposal:
    """Up to `count` components, by expectation–maximisation from k-means++ seeds."""
    whole = fit_normal(points, weights)
    if count < 2:
        return whole
    standard = (points - whole.means) @ whole.whitening[0][0]
    size, effective = points.shape[1], 1 / (weights @ weights)
    distances = np.full((1, len(points)), np.inf)
    for _ in range(count):
        odds = weights * np.minimum(distances.min(axis=0), 1e6)
        if not odds.any():
            break
        seed = standard[
            min(np.searchsorted(odds.cumsum(), rng.random() * odds.sum()), len(odds) - 1)
        ]
        distances = np.vstack([distances, ((standard - seed) ** 2).sum(axis=1)])
    shares = 1.0 * (distances[1:] == distances.min(axis=0))

    for remaining in reversed(range(rounds)):
        shares = shares[shares @ weights * effective > 2] * weights
        if not len(shares):
            return whole
        masses = shares.sum(axis=1)
        means = shares @ standard / masses[:, None]
        centred = standard - means[:, None]
        scatter = (centred * shares[:, :, None]).swapaxes(1, 2) @ centred / masses[:, None, None]
        # A few imagined points, spread as the component itself is, keep a thin one from collapsing.
        imagined = (size / (masses * effective))[:, None, None] ** 2
        scatter += np.eye(size) * (imagined * scatter + 1e-12)
        fitted = Proposal(masses / masses.sum(), means, np.linalg.cholesky(scatter), heavy=0)
        if remaining:
            shares = normalised(fitted.log_parts(standard))
    root = whole.roots[0]
    return Proposal(fitted.weights, whole.means + fitted.means @ root.T, root @ fitted.roots)


def fit_best(points: Array, weights: Array, rng: np.random.Generator) -> Proposal:
    """With as many components as predict held-out points best."""
    half = len(points) // 2
    seen, unseen = (
        part / part.sum() for part in (weights[:half] + 1e-300, weights[half:] + 1e-300)
    )
    best, best_score = 1, -math.inf
    for count in (1, 2, 4, 8, 16, 32):
        if count > most_components(points[:half], seen):
            break
        trial = replace(fit_mixture(points[:half], seen, count, rng), heavy=0.1)
        score = unseen @ trial.log_density(points[half:])
        if score > best_score + 0.01:
            best, best_score = count, score
        elif count >= 4 * best:
            break
    return replace(fit_mixture(points, weights, best, rng, rounds=12), heavy=0.15)
