"""Runs the optimizer from the start, looks for higher maxima elsewhere, and keeps the best."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from core.arrays import Array
from core.deadline import NEVER, Deadline, Overdue
from core.distributions.law import Mixture, Single
from core.errors import InputError
from core.kernel.surface import Total
from core.model.shape import single_peaked
from core.optimize.axes import regular_axes
from core.optimize.cores import core_starts, find_cores, may_have_cores
from core.optimize.curves import CurveSearch
from core.optimize.images import preferred_image
from core.optimize.leverage import past_far_rows
from core.optimize.options import OptimizerOptions
from core.optimize.probes import NEGLIGIBLE, rounding
from core.optimize.problem import Problem
from core.optimize.run import Run, Runner
from core.optimize.spikes import spurious, unbounded
from core.optimize.starts import propose_starts
from core.sample.folding import Folding
from core.sample.peaks import Peak, find_peak
from core.sample.strays import strays
from core.sample.target import Target

_MOST_HINTS = 3
_FEWEST_IN_BATCH = 4
_HOME = 1.5  # in standard errors


@dataclass(frozen=True)
class Search:
    run: Run  # the one that is reported
    restarts: int = 0
    gain: float = 0.0  # over the run from the start
    passed_spike: bool = False  # whether a higher but degenerate maximum was left aside
    rival: float | None = None  # how much lower the next distinct maximum was
    hurried: bool = False  # whether the deadline left some starts untried


def search(
    runner: Runner, options: OptimizerOptions, hints: Array | None, deadline: Deadline
) -> Search:
    problem = runner.problem
    first = runner.run(problem.start, options)
    count = _restarts(runner, first, options)
    runs, hurried, homed = [first], False, 0
    if count:
        scouting = OptimizerOptions(max_iterations=options.max_iterations)
        deadline = deadline if np.isfinite(first.summit.value) else NEVER
        try:
            for starts, refined in _further_starts(runner, runs, options, count, hints, deadline):
                away = starts if refined else _not_led_to(problem, first, starts, deadline)
                homed += len(starts) - len(away)
                for start in away:
                    deadline.enforce()
                    runs.append(runner.run(start, scouting, refined, deadline))
                deadline.enforce()
        except Overdue:
            hurried = True
    elif not problem.model.exchangeable and np.isfinite(first.summit.value):
        return Search(first)
    best, slack, passed_spike = _choose(problem, runs)
    started = problem.model.has_start
    if best.stop == "finished" and not options.textbook:
        led_there = started and best is first and len(first.path) <= 40
        point = best.summit.point
        if ((image := preferred_image(problem, point, slack, not led_there)) != point).any():
            summit = runner.terrain.ascend(image, problem.basis)
            best = replace(best, path=[*best.path, summit.point], summit=summit)
    gain = best.summit.value - np.nan_to_num(first.summit.value, nan=-np.inf, neginf=-np.inf)
    # Like units can share out the data in many ways, so there a lesser peak hints at unseen ones.
    peaks = [run for run in runs if problem.model.exchangeable and _peaked(problem, run)]
    gaps = [best.summit.value - run.summit.value for run in peaks]
    rival = min((gap for gap in gaps if gap > slack + 0.01), default=None)
    restarts = len(runs) - 1 + homed
    return Search(best, restarts, gain if gain > slack else 0.0, passed_spike, rival, hurried)


def _peaked(problem: Problem, run: Run) -> bool:
    """A run that ends on a plateau is no sign of another peak."""
    return regular_axes(problem, run.summit) is not None


def _restarts(runner: Runner, first: Run, options: OptimizerOptions) -> int:
    problem, model = runner.problem, runner.problem.model
    if not problem.basis.size:
        return 0
    if not np.isfinite(first.summit.value):
        return max(options.restarts or 0, 8)
    if options.restarts is not None:
        return options.restarts
    if options.textbook or (first.stop == "iteration_limit" and len(first.path) <= 100):
        return 0  # the user wants to see this very iteration
    if isinstance(model.law, Mixture):
        return 3 if model.effects else 4 * len(model.law.components)
    if single_peaked(model) and not model.effects:
        return 0 if first.summit.converged or not model.has_start else 2
    if model.effects and model.spec.formula:
        return 0 if first.summit.converged else 2
    if model.spec.formula or model.effects:
        return 2
    curved = len(runner.regression.curved) if runner.regression else problem.size
    led_to_a_peak = first.summit.converged and model.has_start
    return int(np.clip(4 * curved - 2, 4, 16 if runner.regression and not led_to_a_peak else 8))


def _further_starts(
    runner: Runner,
    runs: list[Run],
    options: OptimizerOptions,
    count: int,
    hints: Array | None,
    deadline: Deadline,
) -> Iterator[tuple[Array, bool]]:
    """Batches, each with whether it holds least-squares fits. The caller adds to the `runs`."""
    problem, model, rng = runner.problem, runner.problem.model, runner.rng
    if runner.regression:
        # Only a regular summit can cut the search short, and not against the user's wish.
        trusted = options.restarts is None and _peaked(problem, runs[0])
        summit = runs[0].summit.point if trusted else None
        fits = CurveSearch(runner.regression, rng).rivals(summit, count, deadline)
        yield fits.points, True
    else:
        yield propose_starts(problem, count, rng, deadline), False
    past = past_far_rows(model, problem.surface, problem.start, problem.basis)
    yield np.vstack([past, _best_hints(problem, hints)]), False
    if may_have_cores(model):
        top = _choose(problem, runs)[0].summit.point
        cores = find_cores(model, problem.theta(top[None])[0], rng)
        yield core_starts(problem, top, cores, deadline), False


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


def _choose(problem: Problem, runs: list[Run]) -> tuple[Run, float, bool]:
    """The highest run, the slack within which heights tie, and whether a spike was higher still.

    A tie goes to where a meaningful start led, or else to the maximum nearest the start.
    """
    runs = [run for run in runs if np.isfinite(run.summit.value)]
    if not runs:
        raise _impossible(problem)
    ranked = sorted(runs, key=lambda run: -run.summit.value)
    law = problem.model.law
    # With normal errors, a spike is a perfect fit, which no lesser maximum should hide.
    if not (isinstance(law, Single) and law.family.name in ("normal", "lognormal")):
        top = next((run for run in ranked if not _degenerate(problem, run)), None)
    else:
        top = ranked[0]
    if top is None or (top is not ranked[0] and not top.summit.converged):
        return ranked[0], NEGLIGIBLE, False
    slack = NEGLIGIBLE + 10 * min(rounding(problem, top.summit.point), 0.3)
    tied = [run for run in runs if abs(run.summit.value - top.summit.value) <= slack]
    tied = [run for run in tied if run.stop == "finished"] or [top]
    nearest = min(tied, key=lambda run: float(problem.distance(run.summit.point)))
    # A curve's default start is all ones, and it leads to a mirror image as often as not.
    led = problem.model.spec.formula or problem.model.has_start
    stays = tied[0] is runs[0] and (led or nearest is runs[0] or not _peaked(problem, nearest))
    return runs[0] if stays else nearest, slack, top is not ranked[0]


def _degenerate(problem: Problem, run: Run) -> bool:
    summit = run.summit
    return unbounded(problem, summit.point, summit.value) or spurious(problem, summit.point)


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
