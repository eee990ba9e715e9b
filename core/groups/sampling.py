"""Draws of all coordinates, from a run over the fixed ones with the effects integrated out."""

import math
from dataclasses import replace

import numpy as np

from core.arrays import Array
from core.groups.joint import Joint, in_parallel
from core.groups.laplace import find_mode
from core.groups.marginal import Integrated
from core.groups.moves import EffectsMove, Trajectories
from core.model.model import Model
from core.model.shape import single_peaked
from core.sample.proposal import fit_normal
from core.sample.run import CHAINS, Draws, Run

_FEWEST_STEPS = 8
_BATCHES_AT_ONCE = 24  # between looks at the deadline
_FIRST_NUMBERS = 20_000_000  # stored before any diagnostic has asked for more
_CHEAP_CELLS = 40_000  # walkers × rows; up to here, further walkers cost little time
_FEWEST_WALKERS = 32  # unless memory is short
_MOST_ROUNDS = 40
_ROUND = 4  # steps
_GOOD_LANDING = 0.35  # of independent proposals
_REFIT_DRAWS = 100  # for each fixed coordinate


def with_effects(
    model: Model, integrated: Integrated, fixed: Run, rng: np.random.Generator, ess: float = 0
) -> Draws:
    """The result starts with about as many effective draws as `fixed` has, and takes it over.

    At the inverse temperature β of `fixed`, they are from prior × marginal^β × p(effects | data).
    """
    joint = integrated.joint
    assert joint
    walkers, steps, _ = fixed.points.shape
    most = _FIRST_NUMBERS // model.space.dimension  # draws
    if joint.exact:
        return _Completed(joint, fixed, rng, _whole_chains(most // _FEWEST_STEPS, walkers), most)
    affordable = min(
        max(_CHEAP_CELLS // joint.rows, _FEWEST_WALKERS), _FIRST_NUMBERS // joint.cells
    )
    run = _warm_up(joint, fixed, _whole_chains(affordable, walkers), rng)
    draws = min(max(1.12 * ess, walkers * steps * fixed.efficiency) / run.efficiency, most)
    run.extend(max(_FEWEST_STEPS, math.ceil(draws / len(run.points))))
    return run


def _whole_chains(wanted: int, available: int) -> Array:
    """About that many of the walkers, and as many from each ensemble."""
    each = min(max(wanted // CHAINS, 2), available // CHAINS)
    return np.arange(available).reshape(CHAINS, -1)[:, :each].ravel()


class _Completed:
    """`Draws` for normal errors: given the fixed coordinates, the effects are exactly normal."""

    def __init__(
        self, joint: Joint, fixed: Run, rng: np.random.Generator, walkers: Array, most: int
    ) -> None:
        self._joint, self._fixed, self._rng, self._walkers = joint, fixed, rng, walkers
        self.efficiency = fixed.efficiency
        steps = slice(-max(most // len(walkers), _FEWEST_STEPS), None)
        self.points, self.log_prob = self._complete(steps)

    @property
    def moves(self) -> list[str]:
        return [*self._fixed.moves, "conditional"]

    @property
    def divergences(self) -> float:
        return self._fixed.divergences

    def extend(self, steps: int) -> None:
        done = self._fixed.points.shape[1]
        self._fixed.extend(steps)
        points, log_prob = self._complete(slice(done, None))
        self.points = np.concatenate([self.points, points], axis=1)
        self.log_prob = np.concatenate([self.log_prob, log_prob], axis=1)

    def keep(self, steps: slice) -> None:
        self._fixed.keep(steps)
        self.points, self.log_prob = self.points[:, steps], self.log_prob[:, steps]

    def _complete(self, steps: slice) -> tuple[Array, Array]:
        """Adds effects to those steps of the fixed run or, past the deadline, to the first few."""
        joint, run = self._joint, self._fixed
        fixed = run.points[self._walkers, steps]
        walkers, count, size = fixed.shape
        flat = fixed.swapaxes(0, 1).reshape(walkers * count, size)
        theta, points = joint.parameters(flat), np.empty((len(flat), size + joint.size))
        points[:, :size] = flat

        def fill(job: tuple[slice, np.random.Generator]) -> None:
            some, rng = job
            mode = find_mode(joint, theta[:, some])
            effects = mode.effects + mode.factor.colour(rng.standard_normal(mode.effects.shape))
            points[some, size:] = joint.coordinates(theta[:, some], effects).T

        batches = joint.batches(len(flat))
        jobs = list(zip(batches, self._rng.spawn(len(batches)), strict=True))
        for first in range(0, len(jobs), _BATCHES_AT_ONCE):
            in_parallel(fill, some := jobs[first : first + _BATCHES_AT_ONCE])
            count = some[-1][0].stop // walkers
            if count and run.deadline.passed:
                break
        by_step = points[: count * walkers].reshape(count, walkers, -1)
        return by_step.swapaxes(0, 1).copy(), run.log_prob[self._walkers, steps][:, :count]


class _Walked(Run):
    """A run of one `EffectsMove`."""

    @property
    def divergences(self) -> float:
        ((move, _),) = self.weighted_moves
        return move.trajectories.divergences / max(move.trajectories.cautious, 1)


def _warm_up(joint: Joint, fixed: Run, walkers: Array, rng: np.random.Generator) -> Run:
    """Tunes the move, and carries its proposal from Laplace's posterior to the true one."""
    assert fixed.proposal
    move = EffectsMove(joint, fixed.target, fixed.proposal, fixed.points[walkers, -1], rng)
    start, log_prob = move.state
    run = _Walked(fixed.target, start, [(move, 1)], rng, fixed.deadline, log_prob=log_prob)
    size = move.points.shape[1]

    def advance(steps: int) -> Array:
        """The fixed coordinates of so many new steps."""
        run.extend(steps)
        points = run.points[:, :, :size].copy()
        run.keep(slice(0))
        return points

    advance(_ROUND)
    # Outside generalised linear models, the effects' mode may be far from their mass.
    calm, hard = 0, not single_peaked(joint.model)
    for _ in range(_MOST_ROUNDS):
        if hard:
            move.join()
        points = advance(_ROUND)
        if fixed.deadline.passed:
            break
        # Follow the walkers while their mean is clearly not the proposal's.
        proposal, means = move.proposal, points.mean(axis=1)
        shift = means.mean(axis=0) - proposal.weights @ proposal.means
        errors = means.std(axis=0) / math.sqrt(len(means))
        if (np.abs(shift) > (2.5 + math.log1p(size) / 3) * errors).any():
            calm = 0
            move.use(replace(proposal, means=proposal.means + shift))
        elif (calm := calm + 1) >= (3 if hard or move.landing < _GOOD_LANDING else 1):
            break
    if size and (hard or move.landing < _GOOD_LANDING) and not fixed.deadline.passed:
        steps = min(math.ceil(_REFIT_DRAWS * size / len(walkers)), _ROUND * _MOST_ROUNDS // 2)
        points = np.hstack([advance(_ROUND) for _ in range(0, steps, _ROUND)]).reshape(-1, size)
        refitted = fit_normal(points, np.full(len(points), 1 / len(points)))
        move.use(replace(move.proposal.joined(refitted, 0.5), heavy=0.15))
        advance(_ROUND)
        if hard or move.landing < _GOOD_LANDING:
            move.join()
            advance(2 * _ROUND)

    move.adapting, move.jumping = False, float(np.clip(3 * move.landing, 0.1, 0.9))
    move.trajectories = Trajectories(move.trajectories.step)
    run.efficiency = float(np.clip(move.landing / (2 - move.landing), 0.15, 0.4))
    return run
