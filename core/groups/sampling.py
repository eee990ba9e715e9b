"""Draws of all coordinates, from a run over the fixed ones with the effects integrated out."""

import math

import numpy as np

from core.arrays import Array
from core.groups.draws.completed import Completed
from core.groups.draws.warmup import warm_up
from core.groups.marginal import Integrated
from core.model.model import Model
from core.sample.run import CHAINS, FEWEST_STEPS, Draws, Run, draws_for

_FIRST_NUMBERS = 20_000_000  # stored before any diagnostic has asked for more
_CHEAP_CELLS = 150_000  # walkers × rows; up to here, further walkers cost little time
_FEWEST_WALKERS = 32  # unless memory is short
_STEPS_TO_REPAY = 24  # a walker's warm-up


def with_effects(
    model: Model, integrated: Integrated, fixed: Run, rng: np.random.Generator, ess: float = 0
) -> Draws:
    """It starts with about as many effective draws as `fixed` has, or `ess`, and takes it over.

    At the inverse temperature β of `fixed`, they are from prior × marginal^β × p(effects | data).
    """
    joint = integrated.joint
    assert joint
    walkers, steps, _ = fixed.points.shape
    most = _FIRST_NUMBERS // model.space.dimension  # draws
    # With fewer independent draws, chance alone would put some effect's R-hat above 1.01.
    least = min(160 * math.log(20 * joint.size), 2 * ess, most)
    if joint.exact:
        some = _whole_chains(most // FEWEST_STEPS, walkers)
        if (lacking := math.ceil(least / len(some)) - steps) > 0:
            fixed.extend(lacking)
        return Completed(joint, fixed, rng, some, max(most // len(some), FEWEST_STEPS))
    wanted = max(_CHEAP_CELLS // joint.rows, _FEWEST_WALKERS, int(ess) // _STEPS_TO_REPAY)
    run = warm_up(
        joint, fixed, _whole_chains(min(wanted, _FIRST_NUMBERS // joint.cells), walkers), rng
    )
    draws = min(draws_for(run, max(ess, walkers * steps * fixed.efficiency)), most)
    run.extend(max(FEWEST_STEPS, math.ceil(max(draws, least) / len(run.points))))
    return run


def _whole_chains(wanted: int, available: int) -> Array:
    """About that many of the walkers, and as many from each ensemble."""
    each = min(max(wanted // CHAINS, 2), available // CHAINS)
    return np.arange(available).reshape(CHAINS, -1)[:, :each].ravel()
