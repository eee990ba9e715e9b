"""Runs the optimizer from the start, looks for higher maxima elsewhere, and keeps the best."""

from dataclasses import dataclass, replace

import numpy as np

from core.arrays import Array
from core.deadline import NEVER, Deadline, OutOfTimeError, Overdue
from core.distributions.law import Mixture
from core.errors import Notice
from core.model.shape import single_peaked
from core.optimize.images import preferred_image
from core.optimize.options import OptimizerOptions
from core.optimize.restarts import Runs, peaked
from core.optimize.run import Run, Runner

_LEAST_SECONDS = 0.5  # for the first climb, which a small model then always finishes
_UNFINISHED = Notice(
    "time_limit",
    "Time ran out before the maximum of the likelihood was reached. Raise sampler.max_seconds.",
)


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
    problem, runs = runner.problem, Runs(runner, options)
    try:
        first = runs.begin(Deadline(max(deadline.remaining, _LEAST_SECONDS)))
    except Overdue:
        raise OutOfTimeError(_UNFINISHED) from None
    possible, hurried = bool(np.isfinite(first.summit.value)), False
    if count := _restarts(runner, first, options):
        try:
            runs.restart(count, hints, deadline if possible else NEVER)
        except Overdue:
            hurried = True
    elif possible and not problem.model.exchangeable:
        return Search(first)
    top, slack, passed_spike = runs.choose()
    started = problem.model.has_start
    if top.stop == "finished" and not options.textbook:
        led_there = started and top is first and len(first.path) <= 40
        point = top.summit.point
        if ((image := preferred_image(problem, point, slack, not led_there)) != point).any():
            summit = runner.terrain.ascend(image, problem.basis)
            if runs.is_sound(summit):  # smoothing a corner may lead away, and up a spike
                top = replace(top, path=[*top.path, summit.point], summit=summit)
    gain = top.summit.value - np.nan_to_num(first.summit.value, nan=-np.inf, neginf=-np.inf)
    # Like units can share out the data in many ways, so there a lesser peak hints at unseen ones.
    peaks = [run for run in runs.all if problem.model.exchangeable and peaked(problem, run)]
    gaps = [top.summit.value - run.summit.value for run in peaks]
    rival = min((gap for gap in gaps if gap > slack + 0.01), default=None)
    return Search(top, runs.restarts, gain if gain > slack else 0.0, passed_spike, rival, hurried)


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
