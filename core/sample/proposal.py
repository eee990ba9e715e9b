"""A mixture fitted to a target: it proposes independent draws, and gauges the target's mass."""

import math
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtr, fdtr

from core.arrays import Array
from core.sample.bend import Bend

_TAIL_FREEDOM = 3.0
POINTS_PER_PARAMETER = 6  # of a component's mean, at the least
_BLOCK = 60_000  # numbers, to stay in cache


@dataclass(frozen=True)
class Proposal:
    """Each component is a normal or, with probability `heavy`, a Student t of the same shape, which
    keeps the ratio of target to proposal bounded in the tails."""

    weights: Array
    means: Array  # components × coordinates
    roots: Array  # components × coordinates × coordinates; a covariance is root @ root.T
    heavy: float = 0.03
    bend: Bend | None = None  # of the first component

    @classmethod
    def single(cls, mean: Array, root: Array) -> "Proposal":
        return cls(np.ones(1), mean[None], root[None])

    @cached_property
    def whitening(self) -> tuple[Array, Array]:
        sizes = np.linalg.norm(self.roots, axis=2, keepdims=True)  # so that units do not matter
        inverses = np.linalg.inv(self.roots / sizes) / sizes.swapaxes(1, 2)
        log_volumes = np.linalg.slogdet(self.roots / sizes)[1] + np.log(sizes).sum(axis=(1, 2))
        return inverses.swapaxes(1, 2), np.log(self.weights) - log_volumes

    @property
    def centre(self) -> Array:
        return self.weights @ self.means

    def joined(self, other: "Proposal", share: float) -> "Proposal":
        """With the components of `other`, unbent."""
        weights = np.concatenate([self.weights * (1 - share), other.weights * share])
        means, roots = np.vstack([self.means, other.means]), np.vstack([self.roots, other.roots])
        return replace(self, weights=weights, means=means, roots=roots)

    def bent(self, bend: Bend, rng: np.random.Generator) -> "Proposal":
        """Of one component, whose `means` stay near its true mean."""
        noise = rng.standard_normal((self.means.shape[1], 128))
        centre = bend.apply(np.hstack([noise, -noise])).mean(axis=1)
        means = self.means + self.roots[0] @ centre
        return replace(self, means=means, bend=replace(bend, centre=centre[:, None]))

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        return self._place(*self._noise(rng, count))

    def draw_pairs(self, rng: np.random.Generator, count: int) -> Array:
        """So many draws, and after them an `opposite` of each."""
        noise, chosen = self._noise(rng, count)
        return self._place(np.hstack([noise, self._turned(noise, rng)]), np.tile(chosen, 2))

    @np.errstate(all="ignore")
    def opposite(self, points: Array, rng: np.random.Generator) -> Array:
        """A point on the far side of a component from each of these. A draw and its opposite have
        the same distribution in either order."""
        parts = self.log_parts(points)
        chosen = (parts + rng.gumbel(size=parts.shape)).argmax(axis=0)
        noise = self._standard(points)[0][chosen, :, np.arange(len(points))].T
        return self._place(self._turned(noise, rng), chosen)

    def log_density(self, points: Array) -> Array:
        step = max(64, _BLOCK // (self.means.size or 1))
        blocks = (points[at : at + step] for at in range(0, len(points), step))
        return np.concatenate([log_sum_exp(self.log_parts(block)) for block in blocks])

    @np.errstate(all="ignore")
    def log_parts(self, points: Array) -> Array:
        """The log of each component's weight times its density: components × points."""
        size, nu = points.shape[1], _TAIL_FREEDOM
        standard, log_jacobian = self._standard(points)
        distances = np.einsum("kji,kji->ki", standard, standard)
        parts = -0.5 * (distances + size * math.log(2 * math.pi))
        if self.heavy:
            peak = math.lgamma((nu + size) / 2) - math.lgamma(nu / 2) + math.log(self.heavy)
            peak -= size / 2 * math.log(nu * math.pi)
            student = peak - (nu + size) / 2 * np.log(1 + distances / nu)
            # The odds are bounded, since the t has the heavier tails. Underflow would be slow.
            odds = np.exp(np.maximum(parts - student, -50))
            parts = student + np.log(1 + (1 - self.heavy) * odds)
        parts[0] += log_jacobian
        return parts + self.whitening[1][:, None]

    def _standard(self, points: Array) -> tuple[Array, Array | float]:
        """Components × coordinates × points, and the log Jacobian of the bend."""
        centred = np.ascontiguousarray(points.T) - self.means[:, :, None]
        standard = self.whitening[0].mT @ centred
        if not self.bend:
            return standard, 0.0
        standard[0], log_jacobian = self.bend.undo(standard[0])
        return standard, log_jacobian

    def _noise(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        """Standard draws as coordinates × draws, and a component for each."""
        noise = self._with_tails(rng.standard_normal((self.means.shape[1], count)), rng)
        if len(self.weights) == 1:
            return noise, np.zeros(count, int)
        edges = self.weights.cumsum()
        return noise, np.searchsorted(edges[:-1], edges[-1] * rng.random(count))

    def _with_tails(self, noise: Array, rng: np.random.Generator) -> Array:
        heavy = np.flatnonzero(rng.random(noise.shape[1]) < self.heavy)
        noise[:, heavy] /= np.sqrt(rng.chisquare(_TAIL_FREEDOM, len(heavy)) / _TAIL_FREEDOM)
        return noise

    def _turned(self, noise: Array, rng: np.random.Generator) -> Array:
        """Roughly the other way, and at a new distance on the other side of the median one, so
        that the errors of squares cancel in part too."""
        size, count = noise.shape
        lengths, median = _lengths(noise) + 1e-300, _median_length(size, self.heavy)
        # More would sharpen means further, but blunt variances, the more so in many dimensions.
        opposition = min(0.76 + 0.85 / size, 0.95)
        turned = rng.standard_normal(noise.shape) * math.sqrt((1 - opposition**2) / size)
        turned -= noise * (opposition / lengths)
        inner, fresh = lengths <= median, np.empty(0)
        while (fresh > median).sum() < inner.sum() or (fresh <= median).sum() < (~inner).sum():
            more = np.sqrt(rng.chisquare(size, (1, count + 100)))
            fresh = np.append(fresh, self._with_tails(more, rng))
        lengths[inner] = fresh[fresh > median][: inner.sum()]
        lengths[~inner] = fresh[fresh <= median][: (~inner).sum()]
        return turned * (lengths / _lengths(turned))

    @np.errstate(all="ignore")
    def _place(self, noise: Array, chosen: Array) -> Array:
        first = self.bend.apply(noise) if self.bend else noise
        points = first.T @ self.roots[0].T + self.means[0]
        for k in range(1, len(self.weights)):
            some = np.flatnonzero(chosen == k)
            points[some] = noise[:, some].T @ self.roots[k].T + self.means[k]
        return points


def _lengths(noise: Array) -> Array:
    return np.sqrt(np.einsum("ji,ji->i", noise, noise))


@cache
def _median_length(size: int, heavy: float) -> float:
    """Of a component's standard draw."""

    def excess(square: float) -> float:
        normal, student = chdtr(size, square), fdtr(size, _TAIL_FREEDOM, square / size)
        return float((1 - heavy) * normal + heavy * student - 0.5)

    return math.sqrt(brentq(excess, 0.1 * size, 2 * size))


@np.errstate(all="ignore")
def log_sum_exp(values: Array) -> Array:
    """Over the first axis. SciPy's costs 100 µs a call, and this runs in loops."""
    if len(values) == 1:
        return values[0]
    top = np.maximum(values.max(axis=0), -1e300)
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
    shrinkage = 1e-24 if count > POINTS_PER_PARAMETER * size else size / (size + count)
    stacked = np.vstack([centred * math.sqrt(1 - shrinkage), np.diag(spreads) * shrinkage**0.5])
    stacked[-size:] += np.diag(1e-15 * np.abs(mean))
    return Proposal.single(mean, np.asarray(np.linalg.qr(stacked, "r")).T)
