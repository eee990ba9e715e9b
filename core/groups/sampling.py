"""Draws of all coordinates, from a run over the fixed ones with the effects integrated out."""

import math

import numpy as np

from core.arrays import Array
from core.groups.draws.completed import Completed
from core.groups.draws.warmup import from_peak, from_run
from core.sample.moves import AntitheticMove
from core.sample.run import CHAINS, FEWEST_STEPS, Draws, draws_for
from core.sample.sampler import Sampler, Warm

_FIRST_NUMBERS = 20_000_000  # stored before any diagnostic has asked for more
_CHEAP_CELLS = 300_000  # walkers × rows; up to here, further walkers cost little time
_FEWEST_WALKERS = 32  # unless memory is short
_STEPS_TO_REPAY = 24  # a walker's warm-up
_FOR_SQUARES = 1.2


def with_effects(sampler: Sampler, warm: Warm, ess: float) -> Draws:
    """It starts with about `ess` effective draws, and may take over the run of `warm`.

    At that run's inverse temperature β, they are from prior × marginal^β × p(effects | data).
    """
    joint, rng, walkers = sampler.integrated.joint, sampler.rng, sampler.walkers
    assert joint
    most = _FIRST_NUMBERS // sampler.model.space.dimension  # draws
    # With fewer independent draws, chance alone would put some effect's R-hat above 1.01.
    least = min(160 * math.log(20 * joint.size), 2 * ess, most)
    if joint.exact:
        some = _whole_chains(most // FEWEST_STEPS, walkers)
        if (lacking := math.ceil(least / len(some)) - warm.run.points.shape[1]) > 0:
            warm.run.extend(lacking)
        return Completed(joint, warm.run, rng, some, max(most // len(some), FEWEST_STEPS))
    lone = warm.lone_peak if joint.has_guide else None
    # Where the warm-up is short, more walkers make for longer calls, which threads share better.
    steps = _STEPS_TO_REPAY // (2 if lone and joint.concave and joint.large else 1)
    wanted = max(_CHEAP_CELLS // joint.rows, _FEWEST_WALKERS, int(ess) // steps)
    some, run = _whole_chains(min(wanted, _FIRST_NUMBERS // joint.cells), walkers), None
    if lone and lone.target.beta == 1:
        run = from_peak(joint, lone, len(some), rng, sampler.deadline)
    run = run or from_run(joint, warm.run, some, rng)
    # An effect's square is much the same in opposite draws, even more so than a fixed parameter's.
    draws = draws_for(run, ess) * (_FOR_SQUARES if AntitheticMove.name in run.moves else 1)
    steps = max(FEWEST_STEPS, math.ceil(max(min(draws, most), least) / len(some)))
    run.extend(steps - run.points.shape[1])
    return run


def _whole_chains(wanted: int, available: int) -> Array:
    """About that many of the walkers, and as many from each ensemble."""
    each = min(max(wanted // CHAINS, 2), available // CHAINS)
    return np.arange(available).reshape(CHAINS, -1)[:, :each].ravel()
