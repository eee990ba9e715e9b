"""Profile-likelihood intervals: the values that a likelihood-ratio test would not reject."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import brentq

from core.arrays import Array
from core.kernel.surface import Surface, Total
from core.model.shape import scale_position
from core.optimize.check import Finding
from core.optimize.climb import Summit, climb
from core.optimize.edges import survey
from core.optimize.rough import Terrain

_DOUBLING = 2.0 ** np.arange(14)
_AT_LIMIT = 5e-4  # of a stride
_GUESSES = 200
# From a target and a nearby point: the best point with that target.
Solver = Callable[[float, Array], Array]


@dataclass(frozen=True)
class Profile:
    terrain: Terrain
    finding: Finding
    z: float  # the normal quantile of the level

    def of_coordinate(self, coordinate: int) -> list[Array | None]:
        """The points at both ends, or None where the likelihood never falls far enough."""
        problem, finding = self.terrain.problem, self.finding
        others = problem.holding(np.array([coordinate]))
        firm = problem.basis[:, :0] if finding.firm is None else finding.firm
        error = float(np.linalg.norm(firm[coordinate]))
        trend = firm @ firm[coordinate] / error**2 if error else np.eye(problem.size)[coordinate]
        origin, across = problem.start[coordinate], problem.basis[coordinate]
        ends = np.zeros(problem.size) if finding.ends is None else finding.ends
        ended = np.setdiff1d(np.flatnonzero(ends), [coordinate])

        def solve(target: float, near: Array) -> Array:
            starts = np.array([near + (target - near[coordinate]) * trend, near])
            starts[:, coordinate] = target
            summit = self._ascend(starts, others)
            if not summit.converged or finding.kind == "asymptote":  # far out, slopes are lost
                rays = np.array([finding.point - problem.start, problem.basis @ across])
                starts = problem.start + rays * (target - origin) / rays[:, [coordinate]]
                summit = max(summit, self._ascend(starts, others), key=lambda each: each.value)
            if len(ended):  # they may leave their boundary as this one moves
                summit = self._ascend(survey(problem, summit.point, ended)[0][None], others)
            return summit.point

        here, end = finding.point[coordinate], ends[coordinate]
        offsets = self._offsets(coordinate, error, end)
        return [None if s == end else self._end(solve, here, here + s * offsets) for s in (-1, 1)]

    def _ascend(self, starts: Array, basis: Array) -> Summit:
        """From the highest of the starts."""
        start = starts[self.terrain.problem.height(starts).argmax()]
        return self.terrain.ascend(start, basis, 50, 1e-8)

    def _offsets(self, coordinate: int, error: float, end: float) -> Array:
        """Ever longer moves of a coordinate. `end` is −1 or 1 if it is at an end of its range."""
        problem, finding = self.terrain.problem, self.finding
        bounded, rough = problem.is_bounded[coordinate], finding.kind != "maximum" or not error
        if end:  # cross the plateau at once, since a leap past its rim can go astray
            ladder = np.tile(finding.point, (100, 1))
            ladder[:, coordinate] -= end * np.arange(100) / 2
            offsets = (np.cumprod(self._is_within(ladder)).sum() - 1 + _DOUBLING) / 2
        else:
            stride = max(self.z * error, 0.05 * abs(finding.point[coordinate]) * rough) or 1.0
            offsets = (min(stride, 1.0) if bounded else stride) * _DOUBLING
        # On a log scale, further is as good as infinite.
        return offsets[offsets < offsets[0] + (16 if end else 64)] if bounded else offsets

    def of_function(
        self, function: Surface, error: float, limits: tuple[float, float] = (-np.inf, np.inf)
    ) -> list[Array | None]:
        """The same for any function of a point, whose range ends at `limits`. A penalty draws it
        towards each target; however near it gets, the point is the best one with its value."""
        problem, finding = self.terrain.problem, self.finding
        inside = finding.point
        if finding.ends is not None:  # at an end, a coordinate has no slope to follow
            inside = np.where(finding.ends, problem.start + 3 * finding.ends, inside)

        def solve(target: float, near: Array) -> Array:
            penalty = _Penalty(function, target, 0.05 * error)
            point = inside if near is finding.point else near
            for width in (1, 1e-2, 1e-4, 1e-6) if finding.kind in ("wall", "kink") else (0,):
                surface = self.terrain.softened(point, width) if width else problem.surface
                drawn = Total([surface, penalty])
                point = climb(drawn, point, problem.basis, 60, self._slack).point
            if self._is_within(point[None])[0]:
                self._witnesses.append(point)
            return point

        def blocked(target: float, point: Array) -> bool:
            return bool(abs(function.value(point[None])[0] - target) > 0.5 * error)

        (here,) = function.value(finding.point[None])

        def end(side: int, limit: float) -> Array | None:
            reached = function.value(np.array(self._witnesses))
            if (np.abs(reached - limit) < _AT_LIMIT * error).any():
                return None
            targets = np.clip(here + side * self.z * error * _DOUBLING, *limits)
            return self._end(solve, here, np.unique(targets)[::side], blocked)

        return [end(-1, limits[0]), end(1, limits[1])]

    @cached_property
    def _witnesses(self) -> list[Array]:
        """Points within the cut-off. Where an sd can vanish, its correlations can be anything, and
        a few guesses show that far sooner than a search."""
        problem, point = self.terrain.problem, self.finding.point
        angles = problem.model.lower[problem.positions] == -1
        if not (problem.model.effects and angles.any()):
            return [point]
        rng, shape = np.random.default_rng(0), (_GUESSES, problem.size)
        movable = problem.is_bounded & (problem.positions != scale_position(problem.model))
        far = np.where(
            angles, rng.choice([-9, 9], shape), problem.start - rng.uniform(4, 16, shape)
        )
        moved = movable & (rng.random(shape) < 2 * rng.random((_GUESSES, 1)))
        guesses = np.where(moved, far, point)
        return [point, *guesses[self._is_within(guesses)]]

    def _is_within(self, points: Array) -> Array:
        return self.terrain.problem.height(points) > self.finding.value - self.z**2 / 2

    @property
    def _slack(self) -> float:
        """In nats. A singular covariance is reached only at infinity, and each digit is dear."""
        at_end = self.finding.ends is not None and self.finding.ends.any()
        return 1e-4 if at_end and self.terrain.problem.model.effects else 1e-8

    def _end(
        self,
        solve: Solver,
        here: float,
        targets: Array,
        blocked: Callable[[float, Array], bool] | None = None,
    ) -> Array | None:
        """`blocked` says whether a point fell short of its target, at an end of the range."""
        problem, finding = self.terrain.problem, self.finding
        solved, excesses = {here: finding.point}, {here: -self.z}

        def excess(target: float) -> float:
            """The root of the deviance is nearly linear in the target, so few steps find it."""
            if target not in solved:
                inner = [known for known in solved if excesses[known] < 1]
                solved[target] = solve(target, solved[min(inner, key=lambda t: abs(t - target))])
                drop = finding.value - problem.height(solved[target][None])[0]
                excesses[target] = min(np.sqrt(2 * max(drop, 0)) - self.z, 10)
            return excesses[target] * (abs(excesses[target]) > 1e-6)

        inner = here
        for doubling, outer in enumerate(targets):
            if excess(outer) >= 0:
                # SciPy leaves its function in a cycle, which would keep the model in memory.
                xtol = 1e-7 * abs(outer - inner)
                root = brentq(lambda x, f: f(x), inner, outer, (excess,), xtol, disp=False)
                excess(root)
                overflowed = abs(excesses[root]) > 0.5 and doubling > 6
                return None if overflowed else solved[root]
            if blocked and blocked(outer, solved[outer]):
                return solved[outer]
            inner = outer
        return None


@dataclass(frozen=True)
class _Penalty:
    """−½ ((function − target) / width)²."""

    function: Surface
    target: float
    width: float

    def value(self, points: Array) -> Array:
        return -0.5 * ((self.function.value(points) - self.target) / self.width) ** 2

    def gradient(self, points: Array) -> tuple[Array, Array]:
        values, gradients = self.function.gradient(points)
        misses = (values - self.target) / self.width
        return -0.5 * misses**2, -misses[:, None] * gradients / self.width

    def hessian(self, point: Array, basis: Array) -> Array:
        (value,), (gradient,) = self.function.gradient(point[None])
        bending = (value - self.target) * self.function.hessian(point, basis)
        return -(np.outer(gradient @ basis, gradient @ basis) + bending) / self.width**2
