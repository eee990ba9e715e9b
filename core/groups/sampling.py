"""Draws of all coordinates, from a run over the fixed ones with the effects integrated out."""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from core.arrays import Array
from core.groups.joint import Joint, in_parallel
from core.groups.laplace import find_mode, opposed
from core.groups.marginal import Integrated
from core.groups.moves import EffectsMove
from core.groups.together import Trajectories
from core.kernel.tiles import cut
from core.model.model import Model
from core.model.shape import single_peaked
from core.sample.moves import AntitheticMove, HamiltonianMove
from core.sample.proposal import fit_normal
from core.sample.run import CHAINS, Draws, Run

_FEWEST_STEPS = 8
_BATCHES_AT_ONCE = 24  # between looks at the deadline
_COMPLETED_CELLS = 48_000
_FIRST_NUMBERS = 20_000_000  # stored before any diagnostic has asked for more
_CHEAP_CELLS = 40_000  # walkers × rows; up to here, further walkers cost little time
_FEWEST_WALKERS = 32  # unless memory is short
_STEPS_TO_REPAY = 24  # a walker's warm-up
_MOST_ROUNDS = 40
_ROUND = 4  # steps
_GOOD_LANDING = 0.35  # of independent proposals
_GOOD_STRIDE = 0.4
_HOPELESS, _SAFE_LANDING = 0.05, 0.6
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
    wanted = max(_CHEAP_CELLS // joint.rows, _FEWEST_WALKERS, int(ess) // _STEPS_TO_REPAY)
    run = _warm_up(
        joint, fixed, _whole_chains(min(wanted, _FIRST_NUMBERS // joint.cells), walkers), rng
    )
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
        points = np.empty((walkers, count, size + joint.size))
        points[:, :, :size] = fixed

        def fill(job: tuple[slice, slice, np.random.Generator]) -> None:
            some, pairs, rng = job
            tile = points[some, 2 * pairs.start : 2 * pairs.stop].swapaxes(0, 1)
            theta = joint.parameters(tile[:, :, :size].reshape(math.prod(tile.shape[:2]), size))
            noise = rng.standard_normal((joint.size, *tile.shape[:2]))
            noise[:, 1::2] = opposed(noise[:, 1::2], noise[:, :-1:2])
            effects = find_mode(joint, theta).at(noise.reshape(joint.size, -1))
            tile[:, :, size:] = joint.coordinates(theta, effects).T.reshape(*tile.shape[:2], -1)

        most = max(joint.walkers_in(_COMPLETED_CELLS) // 2, 1)  # pairs of steps
        tiles = list(product(cut(-(-count // 2), most // walkers), cut(walkers, most)))
        jobs = [
            (some, pairs, rng)
            for (pairs, some), rng in zip(tiles, self._rng.spawn(len(tiles)), strict=True)
        ]
        for first in range(0, len(jobs), _BATCHES_AT_ONCE):
            in_parallel(fill, jobs[first : first + _BATCHES_AT_ONCE])
            waiting = jobs[first + _BATCHES_AT_ONCE :]
            if waiting and waiting[0][1].start and run.deadline.passed:
                count = 2 * waiting[0][1].start
                break
        return points[:, :count], run.log_prob[self._walkers, steps][:, :count]


class _Walked(Run):
    """A run of one `EffectsMove`."""

    @property
    def moves(self) -> list[str]:
        ((move, _),) = self.weighted_moves
        kinds = {AntitheticMove.name: move.pairing, HamiltonianMove.name: move.together}
        return [move.name, *(name for name, used in kinds.items() if used)]

    @property
    def divergences(self) -> float:
        ((move, _),) = self.weighted_moves
        return move.trajectories.divergences / max(move.trajectories.cautious, 1)


def _warm_up(joint: Joint, fixed: Run, walkers: Array, rng: np.random.Generator) -> Run:
    """Tunes the move, and carries its proposal from Laplace's posterior to the true one."""
    assert fixed.proposal
    last = fixed.points[walkers, -1], fixed.log_prob[walkers, -1]
    move = EffectsMove(joint, fixed.target, fixed.proposal, *last, rng)
    start, log_prob = move.state
    run = _Walked(fixed.target, start, [(move, 1)], rng, fixed.deadline, log_prob=log_prob)
    size = move.points.shape[1]

    def advance(steps: int) -> Array:
        """The fixed coordinates of so many new steps."""
        run.extend(steps)
        points = run.points[:, :, :size].copy()
        run.keep(slice(0))
        return points

    def poor() -> bool:
        return move.landing < _GOOD_LANDING or move.shortest_stride < _GOOD_STRIDE

    advance(_ROUND // 2)
    # Outside generalised linear models, jumps alone may leave walkers in a tail.
    calm, least = 0, _HOPELESS if single_peaked(joint.model) else _SAFE_LANDING
    for _ in range(_MOST_ROUNDS):
        if move.together or move.landing < least or move.shortest_stride < _GOOD_STRIDE:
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
        elif (calm := calm + 1) >= (3 if poor() else 1):
            break
    if size and poor() and not fixed.deadline.passed:
        steps = min(math.ceil(_REFIT_DRAWS * size / len(walkers)), _ROUND * _MOST_ROUNDS // 2)
        points = np.hstack([advance(_ROUND) for _ in range(0, steps, _ROUND)]).reshape(-1, size)
        refitted = fit_normal(points, np.full(len(points), 1 / len(points)))
        move.use(replace(move.proposal.joined(refitted, 0.5), heavy=0.15))
        advance(_ROUND)
        if move.together or poor():
            move.join()
            advance(2 * _ROUND)

    move.adapting, landing = False, move.landing
    move.trajectories = Trajectories(move.trajectories.step)
    move.striding = 0.1 if landing > 0.6 else 0.3 if landing > _GOOD_LANDING else 1
    move.pairing = landing > 0.5 and not move.together
    move.jumps = 1 if move.together or landing > 0.85 else 2 if landing > 0.65 else 3
    run.efficiency = float(np.clip(1.1 * landing - 0.1, 0.15, 0.85))
    return run
