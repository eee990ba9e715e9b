"""Tunes the move of group effects, and carries it from an approximate posterior to the true one."""

import math
from dataclasses import replace

import numpy as np

from core.arrays import Array
from core.deadline import Deadline
from core.groups.draws.move import EffectsMove
from core.groups.draws.together import Trajectories
from core.groups.draws.walkers import Guided
from core.groups.joint import Joint
from core.sample.exploration import Terrain
from core.sample.funnels import widened
from core.sample.moves import AntitheticMove, HamiltonianMove
from core.sample.pilot import FINE, fit_proposal
from core.sample.proposal import Proposal, fit_normal
from core.sample.run import Run
from core.sample.target import Target

_MOST_ROUNDS = 40
_MOST_TO_WIDEN = 40  # fixed coordinates
# With so many levels, and no draw so far beyond the usual distance from the peak, the guide also
# shows whether there is a funnel or a shelf.
_MANY_LEVELS, _COMPACT = 25, 4
_PILOT_DRAWS = 128
_LEAST_SHARE = 0.02  # of effective draws among those
_ROUND = 4  # steps
_REFIT_DRAWS = 100  # for each fixed coordinate
# A step's autocorrelation: above the first the move is refitted, and then trajectories help it.
_FAIR, _POOR = 0.45, 0.7
_GOOD_LANDING = 0.8  # the share of jumps accepted
_RARE_STRIDES = 0.1  # of the steps, where jumps do well
_LEAST_STRIDE = 0.4  # of a set of effects; below it, too, they help


class Walked(Run):
    """A run of one `EffectsMove`."""

    @property
    def move(self) -> EffectsMove:
        return self.weighted_moves[0][0]

    @property
    def moves(self) -> list[str]:
        move = self.move
        kinds = {AntitheticMove.name: move.pairing, HamiltonianMove.name: move.together}
        return [move.name, *(name for name, used in kinds.items() if used)]

    @property
    def divergences(self) -> float:
        return self.move.trajectories.divergences / max(self.move.trajectories.cautious, 1)


def from_run(joint: Joint, fixed: Run, walkers: Array, rng: np.random.Generator) -> Run:
    """From the last step of those walkers of a run under Laplace's approximation."""
    points = fixed.points[:, -1]
    move = EffectsMove(joint, fixed.target, points[walkers], len(walkers), rng)
    assert fixed.proposal
    proposal = _widened(joint, fixed.target, fixed.proposal, points, rng, fixed.deadline)
    return _warm_up(move, proposal, points[walkers], fixed.deadline)


def from_peak(
    joint: Joint, terrain: Terrain, walkers: int, rng: np.random.Generator, deadline: Deadline
) -> Run | None:
    """With a proposal that is fitted to the guide's posterior. None where that gives no start."""
    target, (peak,) = terrain.target, terrain.peaks
    move = EffectsMove(joint, target, peak.point[None], walkers, rng)
    signs = rng.choice([-1.0, 1.0], (joint.size, 1))
    guided = Guided(target.likelihood, target.prior, density=move.density, signs=signs)
    pilot = fit_proposal(joint.model, guided, peak.normal, 0, rng, deadline, 1, _PILOT_DRAWS)
    if not pilot.share > _LEAST_SHARE:
        return None
    points = rng.permutation(pilot.resampled(rng, max(walkers, _PILOT_DRAWS)))
    compact = peak.distances(points).max() < math.sqrt(points.shape[1]) + _COMPACT
    if compact and min(map(len, joint.model.effects.values())) >= _MANY_LEVELS:
        target = replace(guided, shift=peak.height - guided.log_density(peak.point[None])[0])
    proposal = _widened(joint, target, pilot.proposal, points, rng, deadline)
    move.striding = move.striding if pilot.share < FINE else _RARE_STRIDES
    return _warm_up(move, proposal, points[:walkers], deadline)


def _widened(
    joint: Joint,
    target: Target,
    proposal: Proposal,
    points: Array,
    rng: np.random.Generator,
    deadline: Deadline,
) -> Proposal:
    """Few groups leave a funnel, whose mouth a first sketch of the proposal does not reach."""
    may_climb = not (target.inside or deadline.passed) and 0 < points.shape[1] <= _MOST_TO_WIDEN
    if len(proposal.weights) > 1 or not may_climb:
        return proposal
    return widened(joint.model, target, proposal, points, rng)


def _warm_up(move: EffectsMove, proposal: Proposal, points: Array, deadline: Deadline) -> Run:
    """The run has the steps that showed it to need no tuning, if they did."""
    move.start(proposal, points)
    state = move.state
    run = Walked(move.fixed, state.coords, [(move, 1)], move.rng, deadline, log_prob=state.log_prob)
    run.burn(_ROUND // 2)
    memory, moved = _follow(run, move, hurried=True)
    astray = moved and move.landing < _GOOD_LANDING
    if (astray or memory > _FAIR or move.shortest_stride < 1) and not run.deadline.passed:
        memory = _improve(run, move)
        run.keep(slice(0))

    move.adapting, move.trajectories = False, Trajectories(move.trajectories.step)
    move.redrawing &= move.outgrown
    move.striding = _RARE_STRIDES if memory < _FAIR else 0.5
    move.pairing = memory < _FAIR and not move.together
    move.jumps = 1 if move.together or memory < 0.18 else 2 if memory < 0.35 else 3
    run.efficiency = float(np.clip(1 - 1.25 * memory, 0.15, 0.85))
    return run


def _improve(run: Run, move: EffectsMove) -> float:
    """For walkers that have left the approximation, or move slowly. Gives their `_memory`."""

    def refit() -> float:
        _refit(run, move)
        return _follow(run, move)[0]

    # Without concavity the effects' mode may be far from their mass, and tails may be sticky.
    poor, stride = (_POOR, _LEAST_STRIDE) if move.joint.concave else (_FAIR, 1)
    move.striding = 0.5
    move.reguide()
    memory = _follow(run, move, hurried=True)[0]
    if (memory > _FAIR or move.landing < 0.7) and move.shortest_stride >= stride:
        memory = refit()
    if memory > poor or move.shortest_stride < stride:
        for _ in range(2):  # the first trajectories carry the walkers to a better scale
            move.join()
            run.burn(2 * _ROUND)
        memory, moved = _follow(run, move)
        memory = refit() if moved else memory
    return memory


def _follow(run: Run, move: EffectsMove, hurried: bool = False) -> tuple[float, bool]:
    """Moves the proposal after the walkers, until their mean is its own and they have not drifted
    for a few autocorrelation times or, if `hurried`, for a round. Gives their `_memory`, and
    whether it moved."""
    size, calm, moved = move.proposal.means.shape[1], 0, False
    before, memories = move.state.coords, []
    for _ in range(_MOST_ROUNDS):
        points, proposal = _advance(run, _ROUND), move.proposal
        if run.deadline.passed:
            return _POOR, moved
        memories.append(_memory(points[:, :, :size]))
        memory, means = float(np.mean(memories, axis=0).max(initial=0)), points.mean(axis=1)
        shifts = means[:, :size] - proposal.centre
        if off := _is_off_zero(shifts):
            move.use(replace(proposal, means=proposal.means + shifts.mean(axis=0)))
        pace = 1 if move.together else move.shortest_stride**2
        calm, moved = calm + _ROUND, moved or off
        if off or _is_off_zero(means - before):
            before, calm, memories = points[:, -1], 0, []
        elif hurried or calm * (1 - memory) * pace >= 4 * (1 + memory):
            break
    return memory, moved


def _memory(points: Array) -> Array:
    """Each coordinate's correlation from one step to the next, less the noise that would
    otherwise decide which is the largest."""
    jumps = np.diff(points, axis=1)
    found = 1 - (jumps**2).mean(axis=(0, 1)) / (2 * points.var(axis=(0, 1)) + 1e-300)
    return found - (1 - found) / math.sqrt(math.prod(jumps.shape[:2]))


def _refit(run: Run, move: EffectsMove) -> None:
    """Adds to the proposal the normal of the walkers' own draws, with heavier tails."""
    walkers, size = move.points.shape
    steps = min(math.ceil(_REFIT_DRAWS * (size + 4) / walkers), _ROUND * _MOST_ROUNDS // 2)
    if size and not run.deadline.passed:
        rounds = [_advance(run, _ROUND)[:, :, :size].copy() for _ in range(0, steps, _ROUND)]
        points = np.hstack(rounds).reshape(-1, size)
        refitted = fit_normal(points, np.full(len(points), 1 / len(points)))
        move.use(replace(move.proposal.joined(refitted, 0.5), heavy=0.15))


def _advance(run: Run, steps: int) -> Array:
    """So many new steps, in place of the run's earlier ones."""
    run.keep(slice(0))
    run.extend(steps)
    return run.points


def _is_off_zero(values: Array) -> bool:
    """Whether the mean over the walkers is clearly not 0 in some column."""
    walkers, columns = values.shape
    errors = math.sqrt(2 * math.log(40 * max(columns, 1))) * (1 + 5 / walkers) * values.std(axis=0)
    return bool((np.abs(values.mean(axis=0)) > errors / math.sqrt(walkers)).any())
