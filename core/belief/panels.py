"""A distribution of one parameter as a density on the whole real line, integrated in panels.

A curve's coordinate `z` is the logit of a probability, the log of a rate, or a shifted mean.
"""

import math
from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from core.arrays import Array

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)
_SHARES = np.append((1 + _NODES) / 2, 1)  # of a panel: its nodes, and its end
_MOST_STEPS = 20
_STEPS = np.linspace(0, 1, 400)
DEEPEST_DROP = 700.0  # of the log density below its peak; exp underflows soon after


def gauss_rule(left: Array, right: Array) -> tuple[Array, Array]:
    """Gauss–Legendre nodes and weights, one row for each panel."""
    half = (right - left)[:, None] / 2
    return left[:, None] + half * (1 + _NODES), half * _WEIGHTS


def _from_zero(values: Array) -> Array:
    return np.concatenate([[0.0], values])


class Curve(ABC):
    """A distribution of one parameter. A moment that does not exist is infinite or NaN."""

    @property
    @abstractmethod
    def mean(self) -> float: ...

    @property
    @abstractmethod
    def sd(self) -> float: ...

    @property
    @abstractmethod
    def edges(self) -> Array:
        """Coordinates that cut all the mass into panels smooth enough for `gauss_rule`."""

    @abstractmethod
    def density(self, z: Array) -> Array:
        """The density of the coordinate."""

    @abstractmethod
    def log_tail(self, z: Array, upper: bool = False) -> Array:
        """The log of the probability below each coordinate, or above it."""

    @abstractmethod
    def quantile(self, probability: float, upper: bool = False) -> float:
        """The parameter's value that has this probability below it, or above it."""

    @abstractmethod
    def value(self, z: Array) -> Array:
        """The parameter at each coordinate."""

    @abstractmethod
    def coordinate(self, value: Array) -> Array:
        """The inverse of `value`; infinite outside the parameter's range."""

    @abstractmethod
    def slope(self, z: Array) -> Array:
        """The derivative of `value`."""

    def interval(self, level: float) -> tuple[float, float]:
        tail = (1 - level) / 2
        return self.quantile(tail), self.quantile(tail, upper=True)


class PositiveCurve(Curve):
    """A positive parameter whose coordinate has a log-concave density, integrated on panels."""

    @property
    @abstractmethod
    def mode(self) -> float:
        """The coordinate of highest density."""

    @property
    @abstractmethod
    def curvature(self) -> float:
        """Minus the second derivative of the log density at the mode. No tail decays slower."""

    @property
    @abstractmethod
    def mean_reciprocal(self) -> float: ...

    @abstractmethod
    def drop(self, offset: Array) -> Array:
        """How far the log density is below its peak, at an offset from the mode."""

    @abstractmethod
    def multiply(self, z: Array, log_factor: float) -> Array:
        """The coordinate of the parameter times a factor, safe where the parameter underflows."""

    @cached_property
    def edges(self) -> Array:
        return self.mode + np.concatenate([self._offsets(-1)[:0:-1], self._offsets(1)])

    def _offsets(self, side: int) -> Array:
        width = self.curvature**-0.5
        near, far = min(width, 1) / 4, 40 * width + 800 / self.curvature
        distance = near * (far / near) ** _STEPS
        drop = np.minimum(self.drop(side * distance), 2 * DEEPEST_DROP)
        # A panel is one normal deviation wide, or less near the mode, where a small shape
        # leaves a knee in a density that is otherwise almost flat.
        panels = np.sqrt(2 * drop) + 2 * np.arcsinh(distance / 4)
        last = np.interp(DEEPEST_DROP, drop, panels)
        return side * np.interp(np.arange(last), _from_zero(panels), _from_zero(distance))

    def _area(self, left: Array, right: Array) -> Array:
        nodes, weights = gauss_rule(left - self.mode, right - self.mode)
        return np.vecdot(np.exp(-self.drop(nodes)), weights)

    @cached_property
    def _areas(self) -> tuple[Array, Array, float]:
        """The area below each edge, the area above it, and the whole."""
        panels = self._area(self.edges[:-1], self.edges[1:])
        below, above = _from_zero(panels.cumsum()), _from_zero(panels[::-1].cumsum())[::-1]
        return below, above, float(below[-1])

    def density(self, z: Array) -> Array:
        return np.exp(-self.drop(z - self.mode)) / self._areas[2]

    def log_tail(self, z: Array, upper: bool = False) -> Array:
        below, above, whole = self._areas
        z = np.minimum(np.maximum(z, self.edges[0]), self.edges[-1])
        past_mode = z > self.mode
        # Only the tail away from the mode is integrated, so a tiny one keeps its digits.
        outer = np.where(
            past_mode, self.edges.searchsorted(z), self.edges.searchsorted(z, "right") - 1
        )
        rest = np.where(past_mode, above[outer], below[outer])
        tail = (rest + np.abs(self._area(z, self.edges[outer]))) / whole
        with np.errstate(divide="ignore"):
            return np.where(past_mode == upper, np.log(tail), np.log1p(-tail))

    def quantile(self, probability: float, upper: bool = False) -> float:
        if probability > 0.5:
            probability, upper = 1 - probability, not upper
        below, above, whole = self._areas
        areas, edges = (above[::-1], self.edges[::-1]) if upper else (below, self.edges)
        area = probability * whole
        panel = max(int(areas.searchsorted(area)) - 1, 1)
        start, width = float(edges[panel]), float(edges[panel + 1] - edges[panel])
        before, after = areas[panel : panel + 2].tolist()
        # The log of a tail is concave, so Newton's steps on it cannot go astray.
        share = max(math.log(area / before) / math.log(after / before), 0)
        for _ in range(_MOST_STEPS):
            heights = np.exp(-self.drop(start - self.mode + share * width * _SHARES))
            reached = before + share * abs(width) * float(heights[:-1] @ _WEIGHTS) / 2
            step = math.log(area / reached) * reached / (abs(width) * float(heights[-1]))
            share = max(share + step, 0)
            if abs(step) < 1e-9:  # and the next would be its square
                break
        return float(self.value(np.array(start + share * width)))
