"""Tunes the move of group effects, and carries it from Laplace's posterior to the true one."""

import math
from dataclasses import replace

import numpy as np

from core.arrays import Array
from core.groups.joint import Joint
from core.groups.moves import EffectsMove
from core.groups.together import Trajectories
from core.sample.moves import AntitheticMove, HamiltonianMove
from core.sample.proposal import fit_normal
from core.sample.run import Run

_MOST_ROUNDS = 40
_ROUND = 4  # steps
_REFIT_DRAWS = 100  # for each fixed coordinate
_POOR_LANDING = 0.35  # of the jumps
# Below this share of jumps that land, or this stride of some effects, trajectories must help.
# Without concavity the effects' mode may be far from their mass, and a tail may hold walkers up.
_LEAST_IF_CONCAVE, _LEAST_OTHERWISE = (0.05, 0.4), (0.6, 1.0)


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


def warm_up(joint: Joint, fixed: Run, walkers: Array, rng: np.random.Generator) -> Run:
    """A run with no draws yet, from the last step of those walkers of `fixed`."""
    assert fixed.proposal
    last = fixed.points[walkers, -1], fixed.log_prob[walkers, -1]
    move = EffectsMove(joint, fixed.target, fixed.proposal, *last, rng)
    start, log_prob = move.state
    run = _Walked(fixed.target, start, [(move, 1)], rng, fixed.deadline, log_prob=log_prob)
    _follow(run, move)
    if move.proposal.means.size and move.landing < _POOR_LANDING and not run.deadline.passed:
        _refit(run, move)

    move.adapting, landing = False, move.landing
    move.trajectories = Trajectories(move.trajectories.step)
    move.striding = 0.1 if landing > 0.6 else 0.3 if landing > _POOR_LANDING else 1
    move.pairing = landing > 0.5 and not move.together
    move.jumps = 1 if move.together or landing > 0.85 else 2 if landing > 0.65 else 3
    run.efficiency = float(np.clip(1.1 * landing - 0.1, 0.15, 0.85))
    return run


def _follow(run: Run, move: EffectsMove) -> None:
    """Moves the proposal after the walkers, until their mean is its own and they stop drifting."""
    size, calm = move.proposal.means.shape[1], 0
    landing, stride = _LEAST_IF_CONCAVE if move.joint.concave else _LEAST_OTHERWISE
    before = _advance(run, _ROUND // 2).mean(axis=1)
    for _ in range(_MOST_ROUNDS):
        if move.together or move.landing < landing or move.shortest_stride < stride:
            move.join()
        means, proposal = _advance(run, _ROUND).mean(axis=1), move.proposal
        if run.deadline.passed:
            return
        shifts = means[:, :size] - proposal.weights @ proposal.means
        if moved := _is_off_zero(shifts):
            move.use(replace(proposal, means=proposal.means + shifts.mean(axis=0)))
        calm, before = 0 if moved or _is_off_zero(means - before) else calm + 1, means
        slow = move.together or move.landing < _POOR_LANDING or move.shortest_stride < 1
        if calm >= (3 if slow else 1):
            return


def _refit(run: Run, move: EffectsMove) -> None:
    """Adds the normal of the walkers' own draws to the proposal."""
    walkers, size = move.points.shape
    steps = min(math.ceil(_REFIT_DRAWS * size / walkers), _ROUND * _MOST_ROUNDS // 2)
    rounds = [_advance(run, _ROUND)[:, :, :size].copy() for _ in range(0, steps, _ROUND)]
    points = np.hstack(rounds).reshape(-1, size)
    refitted = fit_normal(points, np.full(len(points), 1 / len(points)))
    move.use(replace(move.proposal.joined(refitted, 0.5), heavy=0.15))
    run.burn(_ROUND)
    if move.together or move.landing < _POOR_LANDING:
        move.join()
        run.burn(2 * _ROUND)


def _advance(run: Run, steps: int) -> Array:
    """So many new steps, which the run does not keep."""
    run.extend(steps)
    points = run.points
    run.keep(slice(0))
    return points


def _is_off_zero(values: Array) -> bool:
    """Whether the mean over the walkers is clearly not 0 in some column."""
    walkers, columns = values.shape
    errors = math.sqrt(2 * math.log(40 * max(columns, 1))) * (1 + 5 / walkers) * values.std(axis=0)
    return bool((np.abs(values.mean(axis=0)) > errors / math.sqrt(walkers)).any())
