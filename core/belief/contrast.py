"""The distribution of the gap between two independent parameters, by quadrature."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from core.arrays import Array
from core.belief.panels import Curve, PositiveCurve, gauss_rule
from core.belief.search import root_near_zero

_LOG_NEGLIGIBLE = math.log(1e-18)

Move = Callable[[Array, float], Array]  # coordinates and a gap → coordinates that far away


@dataclass(frozen=True)
class Gap:
    mean: float
    median: float
    interval: tuple[float, float]


class Contrast:
    """An arm set against a baseline."""

    def __init__(self, arm: Curve, baseline: Curve) -> None:
        self.arm, self.baseline = arm, baseline
        self._arm_edges, self._baseline_edges = _bulk(arm), _bulk(baseline)
        # A very heavy tail goes on past the last edge that floating point allows.
        self._beyond = max(math.exp(each.log_tail(each.edges[:1])[0]) for each in (arm, baseline))

    def difference(self, level: float) -> Gap:
        """Of arm − baseline."""

        def add(z: Array, gap: float) -> Array:
            return self.arm.coordinate(self.arm.value(z) + gap)

        centre = self.arm.quantile(0.5) - self.baseline.quantile(0.5)
        width = math.hypot(_width(self.arm), _width(self.baseline))
        median, *interval = self._quantiles(add, _undo(add), centre, width, level)
        return Gap(self.arm.mean - self.baseline.mean, median, (interval[0], interval[1]))

    def lift(self, level: float) -> Gap:
        """Of (arm − baseline) / |baseline|."""
        arm, baseline = self.arm, self.baseline
        if isinstance(arm, PositiveCurve) and isinstance(baseline, PositiveCurve):
            mean = arm.mean * baseline.mean_reciprocal - 1
            centre = math.log(arm.mean) - math.log(baseline.mean)
            width = min(math.hypot(arm.sd / arm.mean, baseline.sd / baseline.mean), 1)
            logs = self._quantiles(arm.multiply, _undo(arm.multiply), centre, width, level)
            median, lower, upper = special.expm1(logs).tolist()
            return Gap(mean, median, (lower, upper))

        def raise_by(z: Array, lift: float) -> Array:
            return z + lift * np.abs(arm.value(z))

        def sources(z: Array, lift: float) -> Array:
            """Where `raise_by` can come from, on either side of zero, and its corner."""
            values = [arm.value(z) / factor for factor in (1 + lift, 1 - lift) if factor]
            return arm.coordinate(np.concatenate([*values, [0]]))

        size = math.hypot(baseline.quantile(0.5), _width(baseline))
        centre = (arm.quantile(0.5) - baseline.quantile(0.5)) / size
        width = math.hypot(_width(arm), math.hypot(1, centre) * _width(baseline)) / size
        median, lower, upper = self._quantiles(raise_by, sources, centre, width, level)
        return Gap(math.nan, median, (lower, upper))

    def _probability(self, move: Move, undo: Move, gap: float, upper: bool) -> float:
        """That the arm is below the baseline moved by the gap, or above it."""
        own = self._baseline_edges
        edges = np.union1d(own, np.clip(undo(self._arm_edges, gap), own[0], own[-1]))
        nodes, weights = (part.ravel() for part in gauss_rule(edges[:-1], edges[1:]))
        tails = np.exp(self.arm.log_tail(move(nodes, gap), upper))
        return float((weights * self.baseline.density(nodes)) @ tails)

    def _quantiles(
        self, move: Move, undo: Move, centre: float, width: float, level: float
    ) -> list[float]:
        """The median and the interval's ends, searched from a rough centre and width."""

        def solve(probability: float, upper: bool) -> float:
            # In normal scores the function is nearly straight, so few steps are needed.
            target, side = float(special.ndtri(probability)), -1 if upper else 1
            if self._beyond > 1e-5 * probability:
                return -side * math.inf

            def gap(step: float) -> float:
                return centre + side * width * (target + math.sinh(step))

            def excess(step: float) -> float:
                tail = self._probability(move, undo, gap(step), upper)
                miss = float(special.ndtri(min(max(tail, 1e-300), 1 - 1e-16))) - target
                return 0 if abs(miss) < 1e-11 else miss  # which ends the search a step sooner

            return gap(root_near_zero(excess, 512, 1e-10, slope=0.8))

        tail = (1 - level) / 2
        with np.errstate(over="ignore"):
            return [solve(0.5, False), solve(tail, False), solve(tail, True)]


def _undo(move: Move) -> Move:
    return lambda z, gap: move(z, -gap)


def _bulk(curve: Curve) -> Array:
    """The edges, without the panels that hold a negligible probability."""
    edges = curve.edges
    first = np.count_nonzero(curve.log_tail(edges[1:]) < _LOG_NEGLIGIBLE)
    last = np.count_nonzero(curve.log_tail(edges, upper=True) >= _LOG_NEGLIGIBLE)
    return edges[first : last + 1]


def _width(curve: Curve) -> float:
    """The scale of the bulk, which a long tail can leave far below the deviation."""
    lower, upper = curve.interval(0.95)
    return (upper - lower) / 4 or curve.sd
