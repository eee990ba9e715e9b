"""A cloud of points that follows a target: carried from the prior by annealing, and stirred."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq

from core.arrays import Array
from core.sample.moves import DifferentialMove, HamiltonianMove, IndependenceMove
from core.sample.options import Deadline
from core.sample.proposal import Proposal, fit_mixture, fit_normal, most_components, normalised
from core.sample.run import Moves, Run
from core.sample.target import Target

_SURVIVING = 0.5  # the effective share of the points that each rise in temperature leaves
_MOST_STAGES = 500
_GOOD_QUALITY = 0.2  # above this, independent proposals beat gradients


@dataclass(frozen=True)
class Population:
    target: Target
    points: Array
    step: float | None = None  # the Hamiltonian step, once one has been tuned

    @property
    def even(self) -> Array:
        return np.full(len(self.points), 1 / len(self.points))


def resample(weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Systematic resampling, in random order."""
    marks = (rng.random() + np.arange(count)) / count
    chosen = np.searchsorted(weights.cumsum() / weights.sum(), marks, side="right")
    return rng.permutation(np.minimum(chosen, np.flatnonzero(weights)[-1]))


def effective_share(weights: Array) -> float:
    return float(np.nan_to_num(1 / (len(weights) * (weights @ weights))))


def anneal(
    population: Population, beta: float, rng: np.random.Generator, deadline: Deadline
) -> Population:
    """Raises the inverse temperature in stages, resampling and stirring at each."""
    for stage in range(_MOST_STAGES):
        target, points = population.target, population.points
        if target.beta >= beta:
            break
        values = target.likelihood.value(points)
        values = np.where(np.isfinite(values), values - np.nanmax(values[values < np.inf]), -np.inf)
        rise = beta - target.beta
        if stage < _MOST_STAGES - 1 and not deadline.passed:
            rise = _affordable_rise(values, rise)
        weights = normalised(rise * values)
        proposal = fit_mixture(points, weights, min(most_components(points, weights), 6), rng, 4)
        target = target.tempered(beta if rise == beta - target.beta else target.beta + rise)
        population = Population(
            target, points[resample(weights, len(points), rng)], population.step
        )
        population = stir(population, replace(proposal, heavy=0.2), rng, deadline)[0]
    return population


def _affordable_rise(values: Array, most: float) -> float:
    wanted = _SURVIVING * np.isfinite(values).mean()

    def surplus(log_rise: float) -> float:
        return effective_share(normalised(np.exp(log_rise) * values)) - wanted

    if surplus(np.log(most)) >= 0:
        return most
    return (
        float(np.exp(brentq(surplus, -700, np.log(most), xtol=0.05)))
        if surplus(-700) > 0
        else 1e-300
    )


def stir(
    population: Population,
    proposal: Proposal,
    rng: np.random.Generator,
    deadline: Deadline,
    rounds: int = 1,
) -> tuple[Population, float]:
    """Moves the points without changing their distribution. Also gives the quality of `proposal`."""
    target, points, step = population.target, population.points, population.step
    independent = IndependenceMove(target, rng, proposal)
    log_prob = None

    def advance(moves: Moves, steps: int) -> None:
        nonlocal points, log_prob
        run = Run(target, points, moves, rng, deadline, log_prob=log_prob)
        run.extend(steps)
        points, log_prob = run.points[:, -1], run.log_prob[:, -1]

    advance([(independent, 1)], 2 * rounds)
    if independent.quality < 0.4:
        advance([(independent, 0.4), (DifferentialMove(target, rng, points), 0.6)], 3 * rounds)
    if independent.quality < _GOOD_QUALITY and points.shape[1] > 2:
        hamiltonian = HamiltonianMove(target, rng, proposal, step)
        hamiltonian.adapting = True
        advance([(hamiltonian, 1)], (1 if step else 4) * rounds)
        step = hamiltonian.step
    return Population(target, points, step), independent.quality


def mixed_moves(
    population: Population, proposal: Proposal, quality: float, rng: np.random.Generator
) -> Moves:
    """For a target that the proposal does not cover by itself."""
    target = population.target
    independent = IndependenceMove(target, rng, proposal)
    differential = DifferentialMove(target, rng, population.points)
    if quality >= 2 * _GOOD_QUALITY or population.step is None:
        return [(independent, 0.8), (differential, 0.2)]
    hamiltonian = HamiltonianMove(target, rng, proposal, population.step)
    if len(proposal.weights) == 1 and quality < _GOOD_QUALITY:
        return [(independent, 0.2), (differential, 0.05), (hamiltonian, 0.75)]
    return [(independent, 0.7), (differential, 0.12), (hamiltonian, 0.18)]
