"""Estimates, standard errors and intervals, for parameters and for functions of them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import special

from core.algebra import symbol
from core.algebra.program import BY_BOTH
from core.arrays import Array
from core.criteria.criterion import finite
from core.distributions.law import Mixture, Single
from core.kernel.rowsum import RowSum
from core.model.domains import positions_of
from core.model.shape import has_normal_errors, scale_position
from core.optimize.check import Finding
from core.optimize.outcome import Outcome, undetermined
from core.optimize.profile import Profile
from core.optimize.rough import Terrain

IntervalChoice = Literal["wald", "profile"]
IntervalMethod = Literal["wald", "profile", "student_t", "chi_square"]


@dataclass(frozen=True)
class Estimate:
    estimate: float | None
    se: float | None = None
    interval: tuple[float | None, float | None] | None = None  # None for an infinite end
    interval_method: IntervalMethod | None = None


class Estimator:
    """With `profile_ends`, a parameter on a boundary is profiled by default."""

    def __init__(
        self,
        terrain: Terrain,
        finding: Finding,
        outcome: Outcome,
        choice: IntervalChoice | None,
        level: float,
        profile_ends: bool,
    ) -> None:
        self.terrain, self.finding, self.outcome = terrain, finding, outcome
        self.choice, self.level, self.profile_ends = choice, level, profile_ends
        problem, loose = terrain.problem, finding.loose
        # Where components coincide, their errors depend on weights that could be anything.
        redundant = isinstance(problem.model.law, Mixture) and loose is not None and loose.size
        self._firm = None if redundant else finding.firm
        self._scale, self._freedom = self._normal_errors()
        self._normal_factor = self._student_factor = float(special.ndtri((1 + level) / 2))
        if self._freedom:
            stretch = math.sqrt(problem.model.n / self._freedom)
            self._student_factor = float(special.stdtrit(self._freedom, (1 + level) / 2)) * stretch

    def parameters(self, positions: Array) -> tuple[list[Estimate], Array]:
        """With their covariance, which is NaN for those without a standard error."""
        loadings = self._loadings()[positions]
        covariance = loadings.dot(loadings.T)
        errors = np.sqrt(covariance.diagonal()).tolist()
        return list(map(self._parameter, positions.tolist(), errors)), covariance

    def _parameter(self, position: int, error: float) -> Estimate:
        problem, outcome = self.terrain.problem, self.outcome
        model, value = problem.model, outcome.theta.item(position)
        lower, upper = model.lower.item(position), model.upper.item(position)
        estimate = None if outcome.unknown[position] else value
        confined = self.finding.kind == "wall" or (self.profile_ends and outcome.at_end[position])
        if self._profiles(confined) and position not in model.aliased:
            ends = [lower, upper]
            for side, point in enumerate(self._profile_parameter(position, error)):
                if point is not None and value != ends[side]:
                    ends[side] = problem.theta(point[None])[0, position]
            return _estimate(estimate, error, ends[0], ends[1], "profile")
        if math.isnan(error):
            return Estimate(estimate)
        if position == self._scale == scale_position(model):
            tails = [(1 - self.level) / 2, (1 + self.level) / 2]
            exact = value * np.sqrt(model.n / special.chdtri(self._freedom, tails))
            low, high = (min(max(each, lower), upper) for each in exact.tolist())
            return _estimate(estimate, error, low, high, "chi_square")
        return self._symmetric(value, error, lower, upper, position == self._scale)

    def _loadings(self) -> Array:
        """L with L Lᵀ the covariance of theta."""
        problem, finding, outcome = self.terrain.problem, self.finding, self.outcome
        if self._firm is None:
            return np.full((len(outcome.theta), 1), np.nan)
        firm = self._firm if self._firm.size else np.zeros((problem.size, 1))  # to hold a NaN
        loadings = problem.movement(finding.point, firm)
        loadings[outcome.unknown | outcome.at_end] = np.nan
        if len(finding.stepped):
            loadings[problem.positions[finding.stepped]] = np.nan
        return loadings

    @np.errstate(all="ignore")
    def derived(self, function: RowSum) -> Estimate:
        problem, finding, outcome = self.terrain.problem, self.finding, self.outcome
        model = problem.model
        reads = positions_of([function.expression], model.inputs)
        (value,) = function.value(outcome.theta[None])
        slopes = function.gradient(problem.theta(finding.point[None]))[1][:, reads]

        def movement(directions: Array) -> Array:
            return slopes @ problem.movement(finding.point, directions)[reads]

        if finding.loose is not None:
            known = not undetermined(finding, movement)[0]
        else:
            known = not outcome.unknown[reads].any()
        if not (known and np.isfinite(value)) or np.isin(reads, model.aliased).any():
            return Estimate(None)
        stepped = np.isin(reads, problem.positions[finding.stepped]).any()
        if self._firm is None or stepped or not np.isin(reads, problem.reported).all():
            return Estimate(float(value))
        error, at_end = float(np.linalg.norm(movement(self._firm))), outcome.at_end[reads].any()
        if self._profiles(at_end and self.profile_ends):
            surface = problem.of_points(function)
            stride = error
            if at_end:  # how far the boundary's own interval moves it
                sides = [self._profile_parameter(at, np.nan) for at in reads[outcome.at_end[reads]]]
                points = [point for side in sides for point in side if point is not None]
                stride += (
                    np.abs(surface.value(np.array([finding.point, *points])) - value).max() / 2
                )
            if stride > 0:
                found = self._profile.of_function(surface, stride)
                low, high = (np.nan if p is None else surface.value(p[None])[0] for p in found)
                return _estimate(float(value), np.nan if at_end else error, low, high, "profile")
        if at_end or not np.isfinite(error):
            return Estimate(float(value))
        return self._symmetric(float(value), error, -np.inf, np.inf, self._scale in reads.tolist())

    def _profiles(self, by_default: bool | np.bool_) -> bool:
        if self.choice is None:
            return self.outcome.converged and bool(by_default)
        possible = self.outcome.converged or self.finding.kind == "asymptote"
        return possible and self.choice == "profile"

    @cached_property
    def _profile(self) -> Profile:
        return Profile(self.terrain, self.finding, self._normal_factor)

    def _profile_parameter(self, position: int, error: float) -> list[Array | None]:
        problem = self.terrain.problem
        model = problem.model
        if position not in problem.joint and self.finding.kind != "wall":
            points = self._profile.of_coordinate(model.space.coordinate[position])
            only_upper = np.isinf(model.lower[position]) and np.isfinite(model.upper[position])
            return points[::-1] if only_upper else points  # its coordinate then runs backwards
        function = problem.of_points(RowSum(symbol("it"), {"it": int(position)}, np.ones(1)))
        if self.finding.kind == "wall":  # kept off the wall, the likelihood shows its width
            point = self.finding.point
            error = math.hypot(*problem.movement(point, self.terrain.widths(point))[position])
        stride = error if error > 0 else 0.2 * abs(model.start[position]) or 0.2
        limits = model.lower[position], model.upper[position]
        return self._profile.of_function(function, stride, limits)

    def _symmetric(
        self, value: float, error: float, lower: float, upper: float, reads_scale: bool
    ) -> Estimate:
        exact = self._freedom and not reads_scale
        margin = error * (self._student_factor if exact else self._normal_factor)
        low, high = max(value - margin, lower), min(value + margin, upper)
        return _estimate(value, error, low, high, "student_t" if exact else "wald")

    def _normal_errors(self) -> tuple[int | None, int]:
        """Where in theta their one unknown scale is, and the residuals' degrees of freedom. None
        and 0 for other errors, or if an interval was chosen."""
        model, firm = self.terrain.problem.model, self.finding.firm
        if self.choice or model.censored_rows or model.effects or not has_normal_errors(model):
            return None, 0
        assert isinstance(model.law, Single)
        mean, sd = model.law.arguments
        means, scales = (positions_of([each], model.inputs).tolist() for each in (mean, sd))
        if len(scales) != 1 or scales[0] in means or self.outcome.at_end[scales[0]]:
            return None, 0
        shaped = any(model.inputs.kind(factor) == BY_BOTH for factor in sd.factors)
        if shaped or firm is None or model.n < firm.shape[1]:
            return None, 0
        return scales[0], model.n - firm.shape[1] + 1


def _estimate(
    value: float | None, error: float, low: float, high: float, method: IntervalMethod
) -> Estimate:
    return Estimate(value, finite(error), (finite(low), finite(high)), method)
