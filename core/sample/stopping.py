"""Samples until the answers are precise enough, and says what is wrong if they never are."""

import math
from collections.abc import Callable

import numpy as np

from core import progress
from core.arrays import Array
from core.deadline import Deadline
from core.errors import Notice
from core.sample.diagnostics import bulk_ess
from core.sample.run import Draws, as_chains

LARGEST_R_HAT = 1.01
_MOST_NUMBERS = 40_000_000  # stored by one run
_LEAST_ESS_PER_WALKER = 3
_MOST_DIVERGENCES = 0.01
_SHORTEST_STINT = 64  # steps


def sample_until(draws: Draws, shortfall: Callable[[], float], deadline: Deadline) -> list[Notice]:
    """`shortfall` says how many times as many draws are needed. Its last call sees the final ones.

    Returns what keeps the draws from being trusted.
    """
    late = False
    while True:
        before = deadline.remaining
        if _drift(draws.log_prob) > 4:
            draws.keep(slice(draws.points.shape[1] // 2, None))
        walkers, steps, size = draws.points.shape
        stuck = _stuck(draws.points)
        ess = _least_ess(draws.log_prob)
        factor = max(shortfall(), 1.3 if stuck else 0, _LEAST_ESS_PER_WALKER * walkers / ess)
        checking = (before - deadline.remaining) / steps  # seconds for each step kept
        late = late or deadline.passed
        progress.report(1 / max(factor, 1))
        if factor <= 1:
            return _divergent(draws)
        if steps * walkers > 20_000 and ess < steps * walkers / 8 and not late:
            draws.keep(slice(None, None, 2))  # neighbours say nearly the same, so spare the memory
            steps = draws.points.shape[1]
        room = _MOST_NUMBERS // (walkers * size) - steps
        if late or room < steps / 10:
            return [_unfinished(late, stuck), *_divergent(draws)]
        more = min(room, math.ceil(steps * (min(1.15 * factor, 4) - 1)))
        stint = max(_SHORTEST_STINT, steps // 4)  # the run itself minds only the last deadline
        for done in range(0, more, stint):
            reached = min(done + stint, more)
            with progress.toward(0.95 * min((1 + reached / steps) / factor, 1)):
                draws.extend(reached - done)
            if late := deadline.remaining <= checking * (steps + reached):
                break


def mixing_shortfall(ess: Array, r_hat: Array, min_ess: float) -> float:
    """R-hat's excess over 1 shrinks in proportion to the draws, as the ESS grows."""
    known = np.isfinite(ess) & np.isfinite(r_hat)
    if not known.any():
        return 4.0 if known.size else 0.0
    return float(max(min_ess / ess[known].min(), (r_hat[known].max() - 1) / (LARGEST_R_HAT - 1)))


def _least_ess(log_prob: Array) -> float:
    """Of the log density, which moves slowly where walkers linger in a tail or a minor mode."""
    ess = bulk_ess(as_chains(log_prob))
    return ess if ess > 0 else math.inf  # a flat density has none to measure


def _drift(log_prob: Array) -> float:
    """How far the log density has moved between the halves of the run, in standard errors."""
    half = log_prob.shape[1] // 2
    if half < 4:
        return 0.0
    change = log_prob[:, -half:].mean(axis=1) - log_prob[:, :half].mean(axis=1)
    return float(abs(change.mean()) / (change.std() + 1e-9) * math.sqrt(len(change) - 1))


def _stuck(points: Array) -> int:
    """How many walkers have not moved at all."""
    # Group effects, which come last, are drawn afresh even where the rest of a walker is stuck.
    return int((points[:, 0, 0] == points[:, -1, 0]).sum()) if points.size else 0


def _unfinished(late: bool, stuck: int) -> Notice:
    state = f", with {stuck} walkers stuck" if stuck else ""
    if late:
        message = (
            f"Sampling ran out of time before the draws were precise and well mixed{state}. Raise"
            " sampler.max_seconds, or give firmer priors."
        )
        return Notice("time_limit", message)
    message = (
        f"Sampling stopped at the limit of {_MOST_NUMBERS:,} stored numbers before the draws were"
        f" precise and well mixed{state}. Ask for a lower min_ess or a coarser precision."
    )
    return Notice("draw_limit", message)


def _divergent(draws: Draws) -> list[Notice]:
    if draws.divergences <= _MOST_DIVERGENCES:
        return []
    message = (
        f"{draws.divergences:.0%} of the most cautious Hamiltonian trajectories diverged, so the"
        " draws may miss a narrow part of the posterior. Give scales firmer priors, or list indexed"
        " parameters in 'group_effects'."
    )
    return [Notice("divergences", message)]
