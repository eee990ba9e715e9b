"""The marginal posteriors of conjugate models.

Beta and gamma tails are integrated in panels, as SciPy's fail where users go: half of
gamma(0.001, 0.001) lies below the smallest float, and in SciPy 1.17 `gammainc` is 72% low five
deviations under a shape of 1e9, while `betaincinv(1000, 1e9, 0.025)` lies above the 0.975 quantile.
SciPy's quantiles, which are a hundred times as quick, are used where they keep their digits.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special
from scipy.special import cython_special as scalar

from core.arrays import Array
from core.belief.panels import DEEPEST_DROP, Curve, PositiveCurve

_SMALLEST_SHAPE, _SMALLEST_TAIL = 0.01, 1e-10  # at which SciPy's quantiles have been checked
_FARTHEST_SCORE = 1e150  # Student's t squares its argument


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
        while scores[-1] < _FARTHEST_SCORE and self._drop(np.array(scores[-1])) < DEEPEST_DROP:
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
        if abs(score) > 1e99:  # SciPy soon stops searching, but the tail is now a power law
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
