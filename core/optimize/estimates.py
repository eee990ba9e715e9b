"""Estimates, standard errors and intervals, for parameters and for functions of them."""

import math
from collections.abc import Sequence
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
from core.model.shape import scale_position
from core.optimize.check import Finding
from core.optimize.outcome import Outcome, undetermined
from core.optimize.profile import Profile
from core.optimize.rough import Terrain

IntervalChoice = Literal["wald", "profile"]
IntervalMethod = Literal["wald", "profile", "student_t", "chi_square"]
Ends = Sequence[float]


@dataclass(frozen=True)
class Estimate:
    estimate: float | None
    se: float | None = None
    interval: tuple[float | None, float | None] | None = None  # None for an infinite end
    interval_method: IntervalMethod | None = None


@dataclass(frozen=True)
class Estimator:
    terrain: Terrain
    finding: Finding
    outcome: Outcome
    choice: IntervalChoice | None
    level: float
    profile_ends: bool  # whether a parameter on a boundary is profiled by default

    @cached_property
    def _firm(self) -> Array | None:
        """Where components coincide, their errors depend on weights that could be anything."""
        loose, law = self.finding.loose, self.terrain.problem.model.law
        redundant = isinstance(law, Mixture) and loose is not None and loose.size
        return None if redundant else self.finding.firm

    @cached_property
    def loadings(self) -> Array:
        """L with L Lᵀ the covariance of theta. A parameter without a standard error has NaN."""
        problem, finding, outcome = self.terrain.problem, self.finding, self.outcome
        if self._firm is None:
            return np.full((len(outcome.theta), 1), np.nan)
        loadings = np.zeros((len(outcome.theta), self._firm.shape[1] + 1))  # never without a column
        loadings[:, :-1] = problem.movement(finding.point, self._firm)
        loadings[outcome.unknown | outcome.at_end] = np.nan
        loadings[problem.positions[finding.stepped]] = np.nan
        return loadings

    def parameters(self, positions: Array) -> list[Estimate]:
        problem, outcome = self.terrain.problem, self.outcome
        model, walled = problem.model, self.finding.kind == "wall"
        errors = np.sqrt(np.vecdot(self.loadings, self.loadings))
        columns = outcome.theta, errors, model.lower, model.upper, outcome.unknown, outcome.at_end
        rows = zip(positions.tolist(), *(each[positions].tolist() for each in columns), strict=True)
        scale, found = scale_position(model) if self._residual_freedom else None, []
        for position, value, error, lower, upper, unknown, at_end in rows:
            estimate, ends = None if unknown else value, [lower, upper]
            by_default = walled or (at_end and self.profile_ends)
            if self._profiles(by_default) and position not in model.aliased:
                for side, point in enumerate(self._profile_parameter(position, error)):
                    if point is not None and value != ends[side]:
                        ends[side] = problem.theta(point[None])[0, position]
                found.append(_estimate(estimate, error, ends, "profile"))
            elif math.isnan(error):
                found.append(Estimate(estimate))
            elif position == scale:
                tails = [(1 - self.level) / 2, (1 + self.level) / 2]
                exact = value * np.sqrt(model.n / special.chdtri(self._residual_freedom, tails))
                found.append(_estimate(estimate, error, _clipped(exact, ends), "chi_square"))
            else:
                found.append(self._symmetric(value, error, ends, [position]))
        return found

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
        held = np.isin(reads, problem.positions[finding.stepped]) | ~np.isin(
            reads, problem.reported
        )
        if self._firm is None or held.any():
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
                ends = [np.nan if each is None else surface.value(each[None])[0] for each in found]
                return _estimate(float(value), np.nan if at_end else error, ends, "profile")
        if at_end or not np.isfinite(error):
            return Estimate(float(value))
        return self._symmetric(value, error, [-np.inf, np.inf], reads.tolist())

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

    def _symmetric(self, value: float, error: float, ends: Ends, reads: list[int]) -> Estimate:
        exact = self._residual_freedom and self._scale_reads[0] not in reads
        margin = error * (self._student_factor if exact else self._normal_factor)
        interval = _clipped([value - margin, value + margin], ends)
        return _estimate(float(value), error, interval, "student_t" if exact else "wald")

    @cached_property
    def _normal_factor(self) -> float:
        return float(special.ndtri((1 + self.level) / 2))

    @cached_property
    def _student_factor(self) -> float:
        n, freedom = self.terrain.problem.model.n, self._residual_freedom
        return float(special.stdtrit(freedom, (1 + self.level) / 2)) * math.sqrt(n / freedom)

    @cached_property
    def _scale_reads(self) -> list[int]:
        model = self.terrain.problem.model
        assert isinstance(model.law, Single)
        return positions_of(model.law.arguments[1:], model.inputs).tolist()

    @cached_property
    def _residual_freedom(self) -> int:
        """Positive for normal errors with one unknown scale, unless another interval was chosen."""
        model, firm = self.terrain.problem.model, self.finding.firm
        law = model.law
        if not (isinstance(law, Single) and law.family.name in ("normal", "lognormal")):
            return 0
        mean, scale = law.arguments
        censored = model.censored and model.censored["none"] < model.n
        if self.choice or censored or model.effects or firm is None or len(self._scale_reads) != 1:
            return 0
        shaped = any(model.inputs.kind(factor) == BY_BOTH for factor in scale.factors)
        shared = self._scale_reads[0] in positions_of([mean], model.inputs).tolist()
        pinned = self.outcome.at_end[self._scale_reads[0]]
        return 0 if shaped or shared or pinned else max(model.n - firm.shape[1] + 1, 0)


def _clipped(interval: Ends, ends: Ends) -> Ends:
    return [min(max(each, ends[0]), ends[1]) for each in interval]


def _estimate(value: float | None, error: float, ends: Ends, method: IntervalMethod) -> Estimate:
    return Estimate(value, finite(error), (finite(ends[0]), finite(ends[1])), method)
