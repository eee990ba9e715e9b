"""The runs of one search: where each sets out from, and which of them ends best."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from core.arrays import Array
from core.deadline import NEVER, Deadline
from core.distributions.law import Mixture
from core.errors import InputError
from core.kernel.surface import Total, expand
from core.model.shape import (
    curved_arguments,
    has_normal_errors,
    is_log_concave,
    scale_position,
    single_peaked,
)
from core.optimize.axes import regular_axes
from core.optimize.climb import Quadratic, Summit
from core.optimize.cores import core_starts, find_cores, may_have_cores
from core.optimize.curves import CurveSearch
from core.optimize.leverage import past_far_rows
from core.optimize.mixtures import MixtureSearch
from core.optimize.options import OptimizerOptions
from core.optimize.probes import COARSE, NEGLIGIBLE, rounding
from core.optimize.problem import Problem
from core.optimize.run import Run, Runner
from core.optimize.spikes import piles_up, spurious, unbounded
from core.optimize.starts import propose_starts
from core.sample.folding import Folding
from core.sample.peaks import Peak, find_peak
from core.sample.strays import strays
from core.sample.target import Target

_DEFAULTS = OptimizerOptions()
_MOST_HINTS = 3
_FEWEST_IN_BATCH = 4
_HOME = 1.5  # in standard errors
_DAMPING, _MARGIN = 1e-4, 1  # of a scaled curvature; nats


class Runs:
    """All the runs of one search, the one from the start first."""

    def __init__(self, runner: Runner, options: OptimizerOptions) -> None:
        self.runner, self.problem, self.deadline = runner, runner.problem, NEVER
        self.all, self.restarts = list[Run](), 0
        self._options, self._sound = options, dict[bytes, bool]()

    @cached_property
    def _curve(self) -> CurveSearch | None:
        regression = self.runner.regression
        return CurveSearch(regression, self.runner.rng) if regression else None

    def begin(self, deadline: Deadline) -> Run:
        """Raises `Overdue`. A curve's default start is all ones, so it sets out from its scan."""
        start, model, options = self.problem.start, self.problem.model, self._options
        guided = model.spec.formula or model.has_start or single_peaked(model)
        if not guided and replace(options, trace=False) == _DEFAULTS and self._curve:
            run = self.runner.run(self._curve.opening(), options, True, deadline)
            self.all.append(replace(run, path=[start, *run.path]))
        else:
            self.all.append(self.runner.run(start, options, deadline=deadline))
        return self.all[0]

    def restart(self, count: int, hints: Array | None, deadline: Deadline) -> None:
        """From about so many starts. Raises `Overdue`."""
        runner, problem, model, first = self.runner, self.problem, self.problem.model, self.all[0]
        mixture, self.deadline = isinstance(model.law, Mixture) and not model.effects, deadline
        if curve := self._curve:
            # Only a regular summit can cut the search short, and not against the user's wish.
            trusted = self._options.restarts is None and peaked(problem, first)
            summit = first.summit.point if trusted else None
            fits = curve.rivals(summit, count, self.deadline).points
            hopeful = fits
            if is_log_concave(model):  # or else least squares tells little of where they lead
                hopeful = curve.finished(self._hopeful(fits), first.summit.point)
            self.restarts += len(fits) - len(hopeful)
            self._run_from(hopeful)
        elif not mixture or curved_arguments(model) or not np.isfinite(first.summit.value):
            self._try(propose_starts(problem, count, runner.rng, self.deadline))
        past = past_far_rows(model, problem.surface, problem.start, problem.basis)
        self._try(np.vstack([past, _best_hints(problem, hints)]))
        if mixture:
            moves = MixtureSearch(problem, runner.rng, self.deadline)
            moves.run(self._leader, self._ends_soundly, count)
            self.restarts += moves.moves
        elif may_have_cores(model):
            top = self.choose()[0].summit.point
            cores = find_cores(model, problem.theta(top[None])[0], runner.rng)
            self._try(core_starts(problem, top, cores, self.deadline))

    def choose(self) -> tuple[Run, float, bool]:
        """The highest run, the slack within which heights tie, and whether a spike was higher.

        A tie goes to where a meaningful start led, or else to the maximum nearest the start.
        """
        problem, runs = self.problem, [run for run in self.all if np.isfinite(run.summit.value)]
        if not runs:
            raise _impossible(problem)
        highest = max(runs, key=lambda run: run.summit.value)
        stands = self.is_sound(highest.summit) or self._fits_perfectly(highest.summit)
        if (top := highest.summit if stands else self._leader(converged=True)) is None:
            return highest, NEGLIGIBLE, False
        slack = NEGLIGIBLE + 10 * min(rounding(problem, top.point), COARSE)
        tied = [run for run in runs if abs(run.summit.value - top.value) <= slack]
        tied = [run for run in tied if run.stop == "finished"] or tied[:1]
        nearest = min(tied, key=lambda run: float(problem.distance(run.summit.point)))
        # A curve's default start is all ones, and it leads to a mirror image as often as not.
        led = problem.model.spec.formula or problem.model.has_start
        stays = tied[0] is runs[0] and (led or nearest is runs[0] or not peaked(problem, nearest))
        return runs[0] if stays else nearest, slack, top is not highest.summit

    def _fits_perfectly(self, summit: Summit) -> bool:
        """Whether a spike is a perfect fit, which no lesser maximum should hide. With normal errors
        it is, unless their scale varies and vanishes in only a few rows."""
        model = self.problem.model
        return has_normal_errors(model) and (
            scale_position(model) is not None or not piles_up(self.problem, summit.point)
        )

    def _leader(self, converged: bool = False) -> Summit | None:
        """The highest summit that is no spike."""
        summits = (run.summit for run in self.all if np.isfinite(run.summit.value))
        summits = (each for each in summits if each.converged or not converged)
        return next(filter(self.is_sound, sorted(summits, key=lambda each: -each.value)), None)

    def is_sound(self, summit: Summit) -> bool:
        if (key := summit.point.tobytes()) not in self._sound:
            spike = unbounded(self.problem, summit) or spurious(self.problem, summit.point)
            self._sound[key] = not spike
        return self._sound[key]

    def _ends_soundly(self, fit: Array) -> bool:
        self._run_from(fit[None])
        return self.is_sound(self.all[-1].summit)

    def _hopeful(self, fits: Array) -> Array:
        """The fits that may climb past the best. With like units or jumps, any may."""
        problem, model = self.problem, self.problem.model
        if not len(fits) or model.exchangeable or not model.smooth:
            return fits

        def ceiling(fit: Array) -> float:
            value, gradient, hessian = expand(problem.surface, fit, problem.basis)
            if not np.isfinite(hessian).all():
                return np.inf
            local = Quadratic.of(gradient, hessian, problem.basis)
            return value + _MARGIN + local.slopes**2 @ (2 / (np.abs(local.curvatures) + _DAMPING))

        bar = max(problem.height(fits).max(), top.value if (top := self._leader()) else -np.inf)
        return fits[[not ceiling(fit) < bar for fit in fits]]

    def _try(self, starts: Array) -> None:
        away = _not_led_to(self.problem, self.all[0], starts, self.deadline)
        self.restarts += len(starts) - len(away)
        self._run_from(away, refined=False)

    def _run_from(self, starts: Array, refined: bool = True) -> None:
        scouting = OptimizerOptions(max_iterations=self._options.max_iterations)
        for start in starts:
            self.deadline.enforce()
            self.all.append(self.runner.run(start, scouting, refined, self.deadline))
            self.restarts += 1
        self.deadline.enforce()


def peaked(problem: Problem, run: Run) -> bool:
    """A run that ends on a plateau is no sign of another peak."""
    return regular_axes(problem, run.summit) is not None


def _not_led_to(problem: Problem, run: Run, starts: Array, deadline: Deadline) -> Array:
    """How far the starts get that fail to reach the run's summit, when all climb at once."""
    model = problem.model
    if len(starts) < _FEWEST_IN_BATCH or model.effects or len(model.aliased) or not model.smooth:
        return starts
    if (axes := regular_axes(problem, run.summit)) is None:
        return starts
    folding, target = Folding(model, model.exchangeable, []), Target(problem.surface, Total([]))
    peak = Peak(run.summit.point, axes, run.summit.value)
    if not peak.covers(image := folding.fold(peak.point[None])[0]):
        peak = find_peak(target, image, problem.basis) or peak
    lost, reached, _ = strays(folding.fold(starts), target, peak, deadline, _HOME, folding.fold)
    return np.where(np.isfinite(reached), reached, starts)[lost]


def _best_hints(problem: Problem, hints: Array | None) -> Array:
    hints = problem.admit(np.empty((0, problem.size)) if hints is None else hints)
    return hints[np.argsort(-problem.height(hints))[:_MOST_HINTS]]


def _impossible(problem: Problem) -> InputError:
    model = problem.model
    values = model.all_rows.pointwise(model.start[None])[0]
    bad = model.frame.positions[~np.isfinite(values) & (model.weights > 0)]
    row = int(bad[0]) + 1 if len(bad) else None
    detail = (
        "The likelihood is zero or undefined at the start, and everywhere else that was tried."
        + (f" Row {row} is the first at fault." if row else "")
        + " Correct the data or the model, or give a 'start' at which every row is possible."
    )
    return InputError("impossible_data", detail, model.path, row)
