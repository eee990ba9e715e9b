"""One run of one optimizer from one start."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.arrays import Array
from core.deadline import NEVER, Deadline
from core.kernel.surface import Expansion, Rescaled
from core.model.shape import single_peaked
from core.optimize.climb import Summit, climb, coast, newton_step
from core.optimize.linear import linear_least_squares
from core.optimize.methods import SCALED_METHODS, textbook
from core.optimize.methods.task import Task
from core.optimize.options import OptimizerOptions
from core.optimize.peaks import Arrived, Peaks
from core.optimize.problem import Problem
from core.optimize.regression import Regression
from core.optimize.rough import Terrain
from core.optimize.spikes import unbounded

_NEWTON_ITERATIONS = 200
_PATIENCE = 40  # Newton steps, after which a regression is in a curved valley
_BRIEF = 8  # the same, from a rough least-squares fit
_SCALED_ITERATIONS = 2_000
_MANY_CURVED = 20  # from here, Newton's steps up a single peak cost less than least squares
_ROUNDS = 8
_LOPSIDED = 2  # powers of ten between the lightest row's weight and the heaviest's


@dataclass(frozen=True)
class Run:
    path: list[Array]  # the start, then the point after each iteration
    summit: Summit  # where it ended
    stop: textbook.Stop = "finished"
    handed_over: float = 0.0  # the rise that the method left to Newton's


class Runner:
    def __init__(self, problem: Problem, seed: int | np.random.Generator) -> None:
        self.problem, self._seed, self.terrain = problem, seed, Terrain(problem)
        self._peaks = Peaks(problem)

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self._seed)

    @cached_property
    def regression(self) -> Regression | None:
        return Regression.of(self.problem)

    def run(
        self,
        start: Array,
        options: OptimizerOptions,
        refined: bool = False,
        deadline: Deadline = NEVER,
    ) -> Run:
        """A `refined` start is a least-squares fit already. Newton's steps may raise `Overdue`."""
        problem, path, limit = self.problem, [start], options.max_iterations
        plain = options.method == "auto"  # which finds out in its first step
        if not problem.basis.size or not (plain or np.isfinite(problem.height(start[None])[0])):
            return self._stopped(path, "finished")
        if options.textbook:
            return self._stopped(path, textbook.iterate(problem, start, options, path.append))
        scaled = options.method in SCALED_METHODS
        if scaled:
            self._scaled(path, options)
            if limit and len(path) > limit:
                return self._stopped(path[: limit + 1], "iteration_limit")
        left_at = path[-1]
        try:
            summit = self._newton(path, options, refined, deadline)
        except Arrived as arrived:
            return Run([*path, arrived.summit.point], arrived.summit)
        self._peaks.add(summit)
        if limit and len(path) > limit + summit.converged:
            return self._stopped(path[: limit + 1], "iteration_limit")
        gain = summit.value - problem.height(left_at[None])[0] if scaled else 0.0
        return Run(path, summit, handed_over=gain)

    def _stopped(self, path: list[Array], stop: textbook.Stop) -> Run:
        return Run(path, climb(self.problem.surface, path[-1], self.problem.basis, 0, 1e-6), stop)

    def _newton(
        self, path: list[Array], options: OptimizerOptions, refined: bool, deadline: Deadline
    ) -> Summit:
        problem, tolerance = self.problem, min(options.tolerance or 1, 1e-10)

        def visit(point: Array) -> None:
            deadline.enforce()
            self._peaks.stop_near(point)
            path.append(point)

        def ascend(most: int) -> Summit:
            if options.max_iterations:
                most = min(most, options.max_iterations + 1 - len(path))
            self._peaks.stop_near(path[-1])
            return self.terrain.ascend(path[-1], problem.basis, max(most, 0), tolerance, visit)

        if options.method != "auto":
            return ascend(options.max_iterations or _NEWTON_ITERATIONS)
        self._head_start(path, refined)
        summit = ascend(_BRIEF if refined and self.regression else _PATIENCE)
        if summit.converged or not np.isfinite(summit.value):
            return summit
        if unbounded(problem, summit):
            return summit
        if np.ptp(np.log10(problem.model.rows.weights)) > _LOPSIDED:
            self._leap(path, self._by_growing_weights(path[0]))
        elif self.regression:
            self._leap(path, self.regression.refine(path[-1][None])[0])
        elif summit.iterations < _PATIENCE:
            return summit
        return ascend(
            options.max_iterations or (_PATIENCE if self.regression else _NEWTON_ITERATIONS)
        )

    def _head_start(self, path: list[Array], refined: bool) -> None:
        """Goes most of the way by a subsample or by least squares, where either applies."""
        problem, model = self.problem, self.problem.model
        unguided = not (model.spec.formula or refined or model.has_start)
        if unguided and not model.effects and single_peaked(model):
            # A default slope of 1 on a column such as a year puts a link far out on its plateau.
            self._leap(path, np.where(problem.is_bounded, path[-1], 0))
        if problem.slow:
            point, promised = self._subsample_fit(path[-1])
            if promised < 1 and single_peaked(model):  # then it is the top
                path.append(point)
                return
            self._leap(path, point)
        if model.spec.formula:
            self._leap(path, linear_least_squares(problem, path[-1]))
        elif unguided and self.regression:
            wide = len(self.regression.curved) > _MANY_CURVED
            if not (wide and single_peaked(model)):
                self._leap(path, self.regression.refine(path[-1][None])[0])

    def _leap(self, path: list[Array], point: Array | None) -> None:
        if point is not None:
            new, old = self.problem.height(np.array([point, path[-1]]))
            path += [point] if new > old else []

    def _by_growing_weights(self, point: Array) -> Array:
        """Follows the maximum while a cap on the rows' weights is raised. For a gain in a few heavy
        rows, a step may throw the light ones so far out that no curvature leads them back."""
        problem, model = self.problem, self.problem.model
        totals = model.rows.weights[model.distinct_row]  # of each row and its repeats
        for cap in 10 ** np.arange(np.log10(totals.min()), np.log10(totals.max())):
            capped = Problem(model.reweighted(model.weights * np.minimum(cap / totals, 1)))
            point = climb(capped.surface, point, problem.basis, _PATIENCE, 0.1).point
        return self.terrain.ascend(point, problem.basis, _PATIENCE).point

    def _subsample_fit(self, start: Array) -> tuple[Array, float]:
        """A point near the top, and the rise that was last promised on the way there."""
        problem = self.problem
        surface = problem.coarse().surface
        share = problem.subsample.rows.rows / problem.model.rows.rows
        # Loosely, so that a level which the subsample separates stays near its start.
        summit = climb(surface, start, problem.basis, 30, 0.2 / share)
        if not summit.converged:
            return summit.point, np.inf
        point, hessian = summit.point, summit.hessian
        theta, moves = problem.theta(point[None])[0], problem.movement(point, problem.basis)
        slopes, bends = problem.subsample.error(problem.model.rows, theta, moves)
        mended = Expansion(summit.value, summit.gradient, hessian + bends)
        step, rise, concave = newton_step(
            mended, summit.gradient @ problem.basis + slopes, problem.basis
        )
        if concave and rise < 3 * len(slopes) / share:  # or it is more than sampling explains
            point, hessian = point + step, mended.hessian
        # Its curvature also serves for steps on all rows, at a fraction of the cost of their own.
        (value,), (gradient,) = problem.surface.gradient(point[None])
        return coast(
            problem.surface, point, problem.basis, Expansion(value, gradient, hessian), 3e-8
        )

    @np.errstate(all="ignore")
    def _scaled(self, path: list[Array], options: OptimizerOptions) -> None:
        """Runs the method in rounds, scaled anew by the curvature where the last one ended."""
        problem, tolerance = self.problem, options.tolerance or 1e-9
        for _ in range(_ROUNDS):
            origin = path[-1]
            curvatures = np.abs(np.diagonal(problem.surface.hessian(origin, problem.basis)))
            scales = np.where((curvatures > 1e-100) & (curvatures < np.inf), curvatures**-0.5, 1)
            surface = Rescaled(problem.surface, origin, problem.basis * scales)
            left = (options.max_iterations or _SCALED_ITERATIONS) + 1 - len(path)

            def visit(point: Array, surface: Rescaled = surface) -> None:
                path.append(surface.locate(point))

            task = Task(surface, len(scales), problem.model.n, left, tolerance, self.rng, visit)
            if left > 0:
                SCALED_METHODS[options.method](task)
            if not np.diff(problem.height(np.array([origin, path[-1]])))[0] > max(tolerance, 1e-3):
                return
