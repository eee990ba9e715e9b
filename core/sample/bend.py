"""A warp that gives a normal the skew, the curved ridges and the funnels of a target.

It is triangular: each coordinate is shifted by a quadratic in the leading ones before it, stretched
by the exponential of a line in them, and then skewed by a sinh of an arcsinh. It is fitted to the
target's log density and not to its draws, so a few points for each coefficient are enough.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.arrays import Array

_REACH = 4.5  # in sds; beyond it a leader has no further effect, which keeps the tails a proposal's
_KNEE = 2.0  # in sds; where the skew goes from a parabola to a power
_MOST_SKEW = 0.7  # for the log of the tails' power, and for the skew itself
_CHEAP_COEFFICIENTS = 130
FEW_COORDINATES = 12  # with more, those that do not lead are only shifted along lines
_MOST_SKEWED = 50  # coordinates; with more, only the leaders are skewed
_ROUNDS = 6
_HEAVIEST = 3.0  # a point's weight in the fit


@dataclass(frozen=True)
class Bend:
    """Arrays of points are coordinates × points, in the standard units of a normal."""

    leaders: int
    # A row for each coordinate: shifts by each term, stretches by the linear ones, skew, log power.
    table: Array
    centre: Array | float = 0.0  # taken off the bent points

    @classmethod
    def none(cls, size: int, scales: int) -> "Bend":
        """The identity, with as many leaders as are cheap to fit, the first `scales` if it can."""
        leaders = min(scales, size - 1, 2)
        while leaders < size - 1 and _free(size, leaders + 1).sum() <= _CHEAP_COEFFICIENTS:
            leaders += 1
        leaders = leaders if size <= FEW_COORDINATES else min(leaders, scales)
        return cls(leaders, np.zeros(_free(size, leaders).shape))

    @property
    def coefficients(self) -> int:
        return int(_free(len(self.table), self.leaders).sum())

    @cached_property
    def _parts(self) -> tuple[Array, Array, Array, Array]:
        shifts, stretches = np.split(self.table[:, :-2], [-self.leaders - 1], axis=1)
        return shifts, stretches, self.table[:, -2:-1], np.exp(self.table[:, -1:])

    def apply(self, straight: Array) -> Array:
        shifts, stretches, skews, powers = self._parts
        bent = _KNEE * np.sinh((np.arcsinh(straight / _KNEE) + skews) / powers)
        terms = np.zeros((shifts.shape[1], bent.shape[1]))
        terms[0] = 1
        for k in range(self.leaders + 1):
            rows = slice(k, k + 1 if k < self.leaders else None)
            bent[rows] *= np.exp(stretches[rows, : k + 1] @ terms[: k + 1])
            bent[rows] += shifts[rows] @ terms
            if k < self.leaders:
                self._fill(terms, k, bent[k])
        return bent - self.centre

    def undo(self, bent: Array) -> tuple[Array, Array]:
        """The straight points, and the log Jacobian of the way there."""
        straight, log_jacobian, *_ = self._undo(bent + self.centre)
        return straight, log_jacobian

    def _undo(self, bent: Array) -> tuple[Array, ...]:
        shifts, stretches, skews, powers = self._parts
        terms = np.ones((shifts.shape[1], bent.shape[1]))
        for k in range(self.leaders):
            self._fill(terms, k, bent[k])
        log_stretch = stretches @ terms[: self.leaders + 1]
        shrink = np.exp(-log_stretch) / _KNEE
        skewed = (bent - shifts @ terms) * shrink
        sinh = np.sinh(powers * np.arcsinh(skewed) - skews)
        log_slopes = 0.5 * np.log((1 + sinh**2) / (1 + skewed**2)) - log_stretch
        log_jacobian = log_slopes.sum(axis=0) + self.table[:, -1].sum()
        return _KNEE * sinh, log_jacobian, terms, shrink, skewed

    def _fill(self, terms: Array, k: int, leader: Array) -> None:
        """The terms are 1, the leaders, and then each leader's products with those up to it."""
        terms[k + 1] = np.minimum(np.maximum(leader, -_REACH), _REACH)
        first = self.leaders + 1 + k * (k + 1) // 2
        terms[first : first + k + 1] = terms[1 : k + 2] * terms[k + 1]

    def _log_density(self, bent: Array) -> Array:
        straight, log_jacobian = self.undo(bent)
        return log_jacobian - 0.5 * (straight**2).sum(axis=0)

    def _scores(self, bent: Array, free: Array) -> Array:
        """The derivatives of `_log_density`: free coefficients × points."""
        straight, _, terms, shrink, skewed = self._undo(bent)
        sinh, powers = straight / _KNEE, self._parts[3]
        cosh, hypot = np.sqrt(1 + sinh**2), np.sqrt(1 + skewed**2)
        by_angle = sinh / cosh - _KNEE**2 * sinh * cosh
        by_skewed = (by_angle * powers - skewed / hypot) / hypot
        by_power = by_angle * powers * np.arcsinh(skewed) + 1
        # Each score is one of these four, by its kind, times one of the terms.
        factors = np.array([-by_skewed * shrink, -by_skewed * skewed - 1, -by_angle, by_power])
        widths = [len(terms), self.leaders + 1, 1, 1]
        kinds, term = np.repeat(range(4), widths), np.concatenate([*map(np.arange, widths)])
        rows, columns = np.nonzero(free)
        return factors[kinds[columns], rows] * terms[term[columns]]

    @np.errstate(all="ignore")
    def fitted(self, points: Array, log_target: Array, log_source: Array) -> "Bend":
        """By Gauss–Newton steps on the gap between the log densities, at points from a source.

        With these weights the steps end where the Kullback–Leibler divergence from the target is
        least, so the fit would rather be too wide than too narrow.
        """
        bend, free = self, _free(len(points), self.leaders)
        log_target = log_target - np.median(log_target - log_source)
        own = self._log_density(points)
        level = np.median(log_target - own)
        for _ in range(_ROUNDS):
            gaps = log_target - own - level
            sizes = np.abs(gaps) + 1e-9
            weights = np.exp(np.fmax(log_target, own + level) - log_source)
            weights = np.minimum(weights * -np.expm1(-sizes) / sizes, _HEAVIEST)
            design = np.vstack([np.ones(len(own)), bend._scores(points, free)]) * np.sqrt(weights)
            loss, normal = weights @ gaps**2, design @ design.T
            ridge = 1e-3 + 2 * loss / len(own)  # a poor fit says little of each coefficient
            normal[np.diag_indices(len(normal))] += ridge
            slope = design @ (gaps * np.sqrt(weights))
            slope[1:] -= ridge * bend.table[free]
            if not np.isfinite(normal).all():
                break
            step = np.linalg.solve(normal, slope)
            for length in (1, 0.4, 0.1):
                table = bend.table.copy()
                table[free] += length * step[1:]
                table[:, -2:] = table[:, -2:].clip(-_MOST_SKEW, _MOST_SKEW)
                reached = (trial := Bend(self.leaders, table))._log_density(points)
                left = weights @ (log_target - reached - level - length * step[0]) ** 2
                if left < loss:
                    bend, own, level = trial, reached, level + length * step[0]
                    break
            if not 0.003 * weights.sum() < left < 0.85 * loss:
                break
        return bend


def _free(size: int, leaders: int) -> Array:
    """The entries of the table that may differ from 0."""
    linear = np.arange(leaders + 1)  # how many leaders a term needs
    quadratic = np.repeat(linear, linear)
    free = np.concatenate([linear, quadratic, linear, [0, 0]]) <= np.arange(size)[:, None]
    if size > FEW_COORDINATES:
        free[leaders:, leaders + 1 : leaders + 1 + len(quadratic)] = False
    if size > _MOST_SKEWED:
        free[leaders:, -2:] = False
    return free
