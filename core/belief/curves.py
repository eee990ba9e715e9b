"""The marginal posteriors of conjugate models, each as a density on the whole real line.

A curve's coordinate `z` is the logit of a probability, the log of a rate, or a shifted mean.
Beta and gamma tails are integrated here, because SciPy's fail where users go: half of
gamma(0.001, 0.001) lies below the smallest float, and in SciPy 1.17 `gammainc` is 72% low five
deviations under a shape of 1e9, while `betaincinv(1000, 1e9, 0.025)` lies above the 0.975 quantile.
SciPy's quantiles, which are a hundred times as quick, are used where they keep their digits.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special
from scipy.special import cython_special as scalar

from core.arrays import Array

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)
_SHARES = np.append((1 + _NODES) / 2, 1)  # of a panel: its nodes, and its end
_MOST_STEPS = 20
_STEPS = np.linspace(0, 1, 400)
_DEEPEST_DROP = 700.0  # of the log density below its peak; exp underflows soon after
_SMALLEST_SHAPE, _SMALLEST_TAIL = 0.01, 1e-10  # at which SciPy's quantiles have been checked
_FARTHEST_SCORE = 1e150  # Student's t squares its argument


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
        drop = np.minimum(self.drop(side * distance), 2 * _DEEPEST_DROP)
        # A panel is one normal deviation wide, or less near the mode, where a small shape
        # leaves a knee in a density that is otherwise almost flat.
        panels = np.sqrt(2 * drop) + 2 * np.arcsinh(distance / 4)
        last = np.interp(_DEEPEST_DROP, drop, panels)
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


@dataclass(frozen=True)
class Beta(PositiveCurve):
    a: float
    b: float

    @property
    def mean(self) -> float:
        return self.a / (self.a + self.b)

    @property
    def sd(self) -> float:
        total = self.a + self.b
        return math.sqrt(self.a * self.b / (total + 1)) / total

    @property
    def mean_reciprocal(self) -> float:
        return 1 + self.b / (self.a - 1) if self.a > 1 else math.inf

    @property
    def mode(self) -> float:
        return math.log(self.a / self.b)

    @property
    def curvature(self) -> float:
        return self.a * self.b / (self.a + self.b)

    def quantile(self, probability: float, upper: bool = False) -> float:
        a, b = float(self.a), float(self.b)
        if min(a, b) >= _SMALLEST_SHAPE and a + b <= 1e8 and probability >= _SMALLEST_TAIL:
            x = (scalar.betainccinv if upper else scalar.betaincinv)(a, b, probability)
            reached = (scalar.betaincc if upper else scalar.betainc)(a, b, x)
            if abs(reached - probability) < 1e-11 * probability:
                return x
        return super().quantile(probability, upper)

    def drop(self, offset: Array) -> Array:
        # Seen from the rarer outcome, the two terms are no larger than they need be.
        rare, total = min(self.a, self.b), self.a + self.b
        offset = offset if self.a <= self.b else -offset
        capped = np.minimum(offset, 700)  # where expm1 would overflow, the log is a straight line
        return (
            total * (np.log1p(rare / total * np.expm1(capped)) + (offset - capped)) - rare * offset
        )

    def value(self, z: Array) -> Array:
        return special.expit(z)

    def coordinate(self, value: Array) -> Array:
        return special.logit(np.clip(value, 0, 1))

    def slope(self, z: Array) -> Array:
        return special.expit(z) * special.expit(-z)

    def multiply(self, z: Array, log_factor: float) -> Array:
        log_value = np.minimum(special.log_expit(z) + log_factor, 0)
        with np.errstate(divide="ignore"):
            return log_value - np.log(-np.expm1(log_value))


@dataclass(frozen=True)
class Gamma(PositiveCurve):
    shape: float
    rate: float

    @property
    def mean(self) -> float:
        return self.shape / self.rate

    @property
    def sd(self) -> float:
        return math.sqrt(self.shape) / self.rate

    @property
    def mean_reciprocal(self) -> float:
        return self.rate / (self.shape - 1) if self.shape > 1 else math.inf

    @property
    def mode(self) -> float:
        return math.log(self.mean)

    @property
    def curvature(self) -> float:
        return self.shape

    def quantile(self, probability: float, upper: bool = False) -> float:
        # At large shapes, SciPy leaves its asymptotic series 4.5 deviations from the mean.
        tail = min(probability, 1 - probability)
        if self.shape >= _SMALLEST_SHAPE and tail >= (_SMALLEST_TAIL if self.shape < 1e4 else 1e-4):
            x = (scalar.gammainccinv if upper else scalar.gammaincinv)(self.shape, probability)
            if x > 1e-300:
                return x / self.rate
        return super().quantile(probability, upper)

    def drop(self, offset: Array) -> Array:
        offset = np.minimum(offset, 100)  # the density is long since zero
        return self.shape * (np.expm1(offset) - offset)

    def value(self, z: Array) -> Array:
        return np.exp(z)

    def coordinate(self, value: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(value, 0))

    def slope(self, z: Array) -> Array:
        return np.exp(z)

    def multiply(self, z: Array, log_factor: float) -> Array:
        return z + log_factor


@dataclass(frozen=True)
class StudentT(Curve):
    """Normal when `nu` is infinite. Coordinates count from `origin`, to keep their digits."""

    nu: float
    mu: float
    sigma: float
    origin: float = 0.0

    @property
    def mean(self) -> float:
        return self.mu if self.nu > 1 else math.nan

    @property
    def sd(self) -> float:
        return self.sigma / math.sqrt(1 - 2 / self.nu) if self.nu > 2 else math.inf

    @cached_property
    def edges(self) -> Array:
        # Steps of one normal deviation, or of a factor of about three where the tails are heavy.
        scores = [0.0]
        while scores[-1] < _FARTHEST_SCORE and self._drop(np.array(scores[-1])) < _DEEPEST_DROP:
            reach = min(self.nu, 1) + scores[-1] ** 2 / max(self.nu, 1)
            scores.append(scores[-1] + min(math.sqrt(reach), 1 + 2 * scores[-1]))
        return self.mu - self.origin + self.sigma * np.r_[np.negative(scores[:0:-1]), scores]

    def _score(self, z: Array) -> Array:
        return np.clip((z - (self.mu - self.origin)) / self.sigma, -1e152, 1e152)

    def _drop(self, score: Array) -> Array:
        if math.isinf(self.nu):
            return score**2 / 2
        return (self.nu + 1) / 2 * np.log1p(score**2 / self.nu)

    def density(self, z: Array) -> Array:
        half = self.nu / 2
        peak = 1 if math.isinf(half) else special.poch(half, 0.5) / math.sqrt(half)
        return peak / (self.sigma * math.sqrt(math.tau)) * np.exp(-self._drop(self._score(z)))

    def log_tail(self, z: Array, upper: bool = False) -> Array:
        score = self._score(z)
        tail = special.stdtr(self.nu, -np.abs(score))
        with np.errstate(divide="ignore"):
            return np.where((score > 0) == upper, np.log(tail), np.log1p(-tail))

    def quantile(self, probability: float, upper: bool = False) -> float:
        score = float(special.stdtrit(self.nu, probability))
        if abs(score) > 1e100:  # SciPy soon stops searching, but the tail is now a power law
            tail = min(probability, 1 - probability)
            height = 2 * tail * math.sqrt(math.pi) * special.poch((1 + self.nu) / 2, 0.5)
            bits = math.log2(self.sigma * math.sqrt(self.nu)) - math.log2(height) / self.nu
            size = math.copysign(scalar.exp2(bits), probability - 0.5)
            return self.mu + (-size if upper else size)
        return self.mu + self.sigma * (-score if upper else score)

    def value(self, z: Array) -> Array:
        return z + self.origin

    def coordinate(self, value: Array) -> Array:
        return value - self.origin

    def slope(self, z: Array) -> Array:
        return np.ones_like(z)
