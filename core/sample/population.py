"""A cloud of points that follows a target, and the stirring that keeps it doing so."""

from dataclasses import dataclass, replace
from functools import cached_property

import emcee
import numpy as np

from core import progress
from core.arrays import Array
from core.model import Model
from core.sample.fitting import fit_best
from core.sample.moves import DifferentialMove, HamiltonianMove, IndependenceMove
from core.sample.options import Deadline
from core.sample.peaks import Peak, as_proposal
from core.sample.proposal import Proposal
from core.sample.run import Moves
from core.sample.target import Target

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
) -> tuple[Population, float]:
    """Moves the points without changing their distribution. Also gives the quality of `proposal`.

    On the way through the temperatures a `rough` stir will do, which minds acceptance alone.
    """
    target, points, step = population.target, population.points, population.step
    independent = IndependenceMove(target, rng, proposal)
    state = emcee.State(points, log_prob=population.log_density)

    def advance(moves: Moves, steps: int) -> None:
        """These are no draws, so the moves act without a sampler, which is slow to set up."""
        marks, edges = rng.random(steps), np.cumsum([share for _, share in moves])
        chosen = [moves[k][0] for k in np.searchsorted(edges[:-1], marks)]
        independent.ahead = max(1, chosen.count(independent))
        for move in chosen:
            move.propose(None, state)
            progress.creep()
            if deadline.passed:
                break

    advance([(independent, 1)], 2 * rounds)
    quality = independent.acceptance if rough else independent.quality
    if quality < 0.4 and not deadline.passed:
        advance(
            [(independent, 0.4), (DifferentialMove(target, rng, state.coords), 0.6)], 3 * rounds
        )
    if quality < GOOD_QUALITY / (1 + rough) and points.shape[1] > 2 and not deadline.passed:
        hamiltonian = HamiltonianMove(target, rng, proposal, step)
        hamiltonian.adapting = True
        advance([(hamiltonian, 1)], (1 if step else 4) * rounds)
        step = hamiltonian.step
    return replace(
        population, points=state.coords, step=step, known=state.log_prob
    ), independent.quality


def settle(
    population: Population, peaks: list[Peak], rng: np.random.Generator, deadline: Deadline
) -> tuple[Population, Proposal, float]:
    """Refits a proposal and stirs, in turn, until the quality stops rising. A peak that the
    population has missed gets a component of its own, so that it draws its share of the points."""
    history, quality = [population.points], 0.0
    for round_ in range(12):
        points = np.vstack(history[len(history) // 3 :])
        proposal = fit_best(points, np.full(len(points), 1 / len(points)), rng)
        usual = np.median(population.log_density - proposal.log_density(population.points))
        missed = [p for p in peaks if p.height - proposal.log_density(p.point[None])[0] > usual + 3]
        if missed:
            proposal, history = proposal.joined(as_proposal(missed), 0.3), []
        earlier = quality
        population, quality = stir(population, proposal, rng, deadline, 3 if missed else 1)
        history.append(population.points)
        settled = quality > 0.7 or (
            round_ > 1 and quality * round_ > 0.9 and quality < earlier + 0.02
        )
        if (settled and not missed) or deadline.passed:
            break
    # Thin arms hold too few points to be fitted, but the hotter populations covered them.
    for hotter in population.trail[-3:-1]:
        proposal = proposal.joined(hotter, 0.02 if quality > 0.7 else 0.1)
    return population, proposal, quality
