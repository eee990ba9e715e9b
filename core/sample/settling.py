"""Fits a proposal to a population that is at its target, and the population to the proposal."""

import numpy as np

from core.deadline import Deadline
from core.sample.fitting import fit_best, refit_by_gradients, reweighted
from core.sample.moves import IndependenceMove
from core.sample.peaks import Peak, as_proposal, neglected
from core.sample.population import Population, stir
from core.sample.proposal import Proposal


def settle(
    population: Population, peaks: list[Peak], rng: np.random.Generator, deadline: Deadline
) -> tuple[Population, IndependenceMove]:
    """Refits a proposal and stirs, in turn, until it does no better. Each peak keeps a
    component, and one that the population has missed gets a large one, to draw its share."""
    history, acceptance, components = [population.points], 0.0, 1
    for round_ in range(12):
        points = np.vstack(history[len(history) // 3 :])
        fitted = fit_best(points, np.full(len(points), 1 / len(points)), rng, components)
        proposal, components = fitted, len(fitted.weights)
        if peaks:
            fitted = reweighted(fitted.joined(as_proposal(peaks), 0.5), points)
            proposal = fitted.joined(as_proposal(peaks), 0.1 if len(peaks) > 1 else 0.03)
        log_mass = np.median(population.log_density - fitted.log_density(population.points))
        if missed := neglected(peaks, fitted, log_mass):
            proposal, history = proposal.joined(as_proposal(missed), 0.3), []
        population, move = stir(population, proposal, rng, deadline, 3 if missed else 1)
        history.append(population.points)
        earlier, acceptance = acceptance, move.acceptance
        level = round_ > 1 and acceptance * round_ > 0.9 and acceptance < 1.04 * earlier
        if ((move.quality > 0.7 or level) and not missed) or deadline.passed:
            break
    # Thin arms hold too few points to be fitted, but the hotter populations covered them.
    for hotter in population.trail[-3:-1]:
        move.proposal = move.proposal.joined(hotter, 0.02 if move.quality > 0.7 else 0.1)
    return population, move


def settle_widely(
    population: Population, proposal: Proposal, rng: np.random.Generator, deadline: Deadline
) -> tuple[Population, IndependenceMove]:
    """As `settle`, where there are too many coordinates to fit a mixture to the points."""
    for _ in range(5):
        history = []
        for _ in range(4):
            population, _ = stir(population, proposal, rng, deadline)
            history.append(population.points)
        points = np.vstack(history[1:])
        gradients = population.target.surface.gradient(points)[1]
        if deadline.passed or not np.isfinite(gradients).all():
            break
        proposal = refit_by_gradients(proposal, points, gradients)
    return stir(population, proposal, rng, deadline, rounds=3)
