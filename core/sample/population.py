"""A cloud of points that follows a target: carried from the prior by annealing, and stirred."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import brentq

from core.arrays import Array
from core.kernel.surface import Total
from core.sample.moves import DifferentialMove, HamiltonianMove, IndependenceMove
from core.sample.options import Deadline
from core.sample.proposal import Proposal, fit_mixture, most_components, normalised
from core.sample.run import Moves, Run
from core.sample.target import Target

_SURVIVING = 0.4  # the effective share of the points that each rise in temperature leaves
_MOST_STAGES = 500
_GOOD_QUALITY = 0.2  # above this, independent proposals beat gradients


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
    return float(np.nan_to_num(1 / (len(weights) * (weights @ weights))))


def anneal(
    population: Population, beta: float, rng: np.random.Generator, deadline: Deadline
) -> Population:
    """Raises the inverse temperature in stages, resampling and stirring at each."""
    for stage in range(_MOST_STAGES):
        target, points = population.target, population.points
        if target.beta >= beta:
            break
        log_prior = target.prior.value(points)
        if target.beta > 1e-6:  # the likelihood can be read back without losing its digits
            values = (population.log_density - log_prior) / target.beta
        else:
            values = target.likelihood.value(points)
        values = np.where(np.isfinite(values), values, -np.inf)
        relative, rise = values - values.max(), beta - target.beta
        if stage < _MOST_STAGES - 1 and not deadline.passed:
            rise = _affordable_rise(relative, rise)
        weights = normalised(rise * relative)
        proposal = fit_mixture(points, weights, min(most_components(points, weights), 6), rng, 4)
        target = target.tempered(beta if rise == beta - target.beta else target.beta + rise)
        chosen = resample(weights, len(points), rng)
        known = (log_prior + target.beta * values)[chosen]
        trail = (*population.trail, proposal)
        population = Population(target, points[chosen], population.step, known, trail)
        population = stir(population, replace(proposal, heavy=0.2), rng, deadline, rough=True)[0]
    return population


def carry(
    population: Population, target: Target, rng: np.random.Generator, deadline: Deadline
) -> Population:
    """Anneals from the population's target to another one on the same coordinates."""
    old = population.target.surface
    between = Target(Total([target.surface, old], [1, -1]), old, 0, target.inside)
    change = target.log_density(population.points) - population.log_density
    if effective_share(weights := normalised(change)) > _SURVIVING / 2:
        chosen = resample(weights, len(weights), rng)
        known = (population.log_density + change)[chosen]
        return replace(population, target=target, points=population.points[chosen], known=known)
    carried = anneal(replace(population, target=between), 1, rng, deadline)
    return replace(carried, target=target)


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
    rough: bool = False,
) -> tuple[Population, float]:
    """Moves the points without changing their distribution. Also gives the quality of `proposal`.

    On the way through the temperatures a `rough` stir will do, which minds acceptance alone.
    """
    target, points, step = population.target, population.points, population.step
    independent = IndependenceMove(target, rng, proposal)
    log_prob = population.log_density

    def advance(moves: Moves, steps: int) -> None:
        nonlocal points, log_prob
        run = Run(target, points, moves, rng, deadline, log_prob=log_prob)
        run.extend(steps)
        points, log_prob = run.points[:, -1], run.log_prob[:, -1]

    advance([(independent, 1)], 2 * rounds)
    quality = independent.acceptance if rough else independent.quality
    if quality < 0.4 and not deadline.passed:
        advance([(independent, 0.4), (DifferentialMove(target, rng, points), 0.6)], 3 * rounds)
    if quality < _GOOD_QUALITY / (1 + rough) and points.shape[1] > 2 and not deadline.passed:
        hamiltonian = HamiltonianMove(target, rng, proposal, step)
        hamiltonian.adapting = True
        advance([(hamiltonian, 1)], (1 if step else 4) * rounds)
        step = hamiltonian.step
    return replace(population, points=points, step=step, known=log_prob), independent.quality


def mixed_moves(
    population: Population, proposal: Proposal, quality: float, rng: np.random.Generator
) -> Moves:
    """For a target that the proposal does not cover by itself."""
    target = population.target
    independent = IndependenceMove(target, rng, proposal)
    differential = DifferentialMove(target, rng, population.points)
    if quality >= 2 * _GOOD_QUALITY or population.step is None:
        local = 0.1 if quality > 0.6 else 0.2
        return [(independent, 1 - local), (differential, local)]
    hamiltonian = HamiltonianMove(target, rng, proposal, population.step)
    if len(proposal.weights) == 1 and quality < _GOOD_QUALITY:
        return [(independent, 0.2), (differential, 0.05), (hamiltonian, 0.75)]
    return [(independent, 0.7), (differential, 0.12), (hamiltonian, 0.18)]
