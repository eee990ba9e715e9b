"""A cloud of points that follows a target, and the stirring that keeps it doing so."""

from dataclasses import dataclass, replace
from functools import cached_property

import emcee
import numpy as np

from core import progress
from core.arrays import Array
from core.deadline import Deadline
from core.model import Model
from core.sample.bend import FEW_COORDINATES
from core.sample.moves import DifferentialMove, HamiltonianMove, IndependenceMove, MetropolisMove
from core.sample.proposal import Proposal
from core.sample.target import Target

_FEWEST_MOVED = 128
MOVING = 0.05  # an acceptance at which independent proposals still do most of the work
GOOD_QUALITY = 0.2  # above this, independent proposals beat gradients


@dataclass(frozen=True)
class Population:
    target: Target
    points: Array
    step: float | None = None  # the Hamiltonian step, once one has been tuned
    known: Array | None = None  # the target's log density at the points
    trail: tuple[Proposal, ...] = ()  # fitted at each temperature on the way here

    @cached_property
    def log_density(self) -> Array:
        return self.target.log_density(self.points) if self.known is None else self.known


def resample(weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Systematic resampling, in random order."""
    marks = (rng.random() + np.arange(count)) / count
    chosen = np.searchsorted(weights.cumsum() / weights.sum(), marks, side="right")
    return rng.permutation(np.minimum(chosen, np.flatnonzero(weights)[-1]))


def effective_share(weights: Array) -> float:
    share = 1 / (len(weights) * (weights @ weights))
    return float(share) if share > 0 else 0.0


def population_size(model: Model) -> int:
    cost = model.rows.rows * (10 if model.effects else 1)
    return int(np.clip(max(400_000 / cost, 48 * model.fixed), 512, 2048))


def stir(
    population: Population,
    proposal: Proposal,
    rng: np.random.Generator,
    deadline: Deadline,
    rounds: int = 1,
    rough: bool = False,
) -> tuple[Population, IndependenceMove]:
    """Moves the points without changing their distribution. The move tells how `proposal` did.

    On the way through the temperatures a `rough` stir will do, which with few coordinates minds
    acceptance alone.
    """
    target, step, size = population.target, population.step, population.points.shape[1]
    independent = IndependenceMove(target, rng, proposal)
    state = emcee.State(population.points, log_prob=population.log_density, copy=True)

    def advance(moves: list[MetropolisMove], some: slice | Array = slice(None)) -> None:
        """These are no draws, so the moves act without a sampler, which is slow to set up."""
        part = emcee.State(state.coords[some], log_prob=state.log_prob[some])
        independent.ahead = 1 if deadline.passed else moves.count(independent)
        for move in moves:
            move.propose(None, part)
            progress.creep()
            if deadline.passed:
                break
        state.coords[some], state.log_prob[some] = part.coords, part.log_prob

    advance([independent] * 2 * rounds)
    few = size <= FEW_COORDINATES
    quality = independent.acceptance if rough and few else independent.quality
    if quality < 0.4 and few and not deadline.passed:
        local = DifferentialMove(target, rng, state.coords.copy())
        advance([local, independent, local] * rounds * (1 if rough or quality > 0.1 else 2))
    if quality < GOOD_QUALITY / (1 + (rough and few)) and size > 2 and not deadline.passed:
        hamiltonian = HamiltonianMove(target, rng, proposal, step)
        hamiltonian.adapting = True
        order = rng.permutation(len(state.coords))
        advance([hamiltonian] * (0 if step else 3 * rounds), order[:_FEWEST_MOVED])
        # A trajectory costs as much as thirty other steps, so it is for where they hardly move.
        share = 0.2 if independent.acceptance > MOVING and few else 1
        advance([hamiltonian] * rounds, order[: max(_FEWEST_MOVED, int(share * len(order)))])
        step = hamiltonian.step
    return replace(population, points=state.coords, step=step, known=state.log_prob), independent
