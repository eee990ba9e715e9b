"""Looks for all of a posterior's mass, for a model that may have several modes."""

from dataclasses import replace

import numpy as np

from core.arrays import Array
from core.distributions.law import Mixture
from core.errors import InputError
from core.kernel.surface import Surface, Total
from core.model import Model
from core.optimize.problem import Problem
from core.optimize.starts import propose_starts
from core.sample.folding import Folding, to_points
from core.sample.options import Deadline
from core.sample.peaks import Peak, as_proposal, distinct, find_peak
from core.sample.population import Population, anneal, carry, stir
from core.sample.proposal import Proposal, fit_best, refit_by_gradients
from core.sample.propriety import improper_coordinates, is_logged
from core.sample.target import Target

_SCOUTS = 3  # climbs from the best prior draws, for a mode too narrow for annealing to meet


class _Fence:
    """A wide normal on the coordinates with improper priors, for annealing to start from."""

    def __init__(self, model: Model, centre: Array, spreads: Array) -> None:
        self.loose, self.centre = improper_coordinates(model), centre
        widths = np.maximum(10 * spreads, np.abs(centre))[self.loose]
        self.widths = np.where(is_logged(model, self.loose), 2.0, widths)

    def value(self, points: Array) -> Array:
        return self.gradient(points)[0]

    def gradient(self, points: Array) -> tuple[Array, Array]:
        standard = (points - self.centre)[:, self.loose] / self.widths
        gradients = np.zeros(points.shape)
        gradients[:, self.loose] = -standard / self.widths
        return -0.5 * (standard**2).sum(axis=1), gradients

    def hessian(self, point: Array, basis: Array) -> Array:
        scaled = basis[self.loose] / self.widths[:, None]
        return -scaled.T @ scaled


def population_size(model: Model) -> int:
    return int(np.clip(max(400_000 / model.rows.rows, 48 * model.fixed), 512, 2048))


def prior_points(model: Model, count: int, rng: np.random.Generator) -> Array:
    draws = [
        to_points(model, model.priors.draw(rng, np.tile(model.start, (min(step, count - done), 1))))
        for step in [max(1, 4_000_000 // len(model.names))]
        for done in range(0, count, step)
    ]
    return np.vstack(draws)


def from_data(model: Model, rng: np.random.Generator) -> Array:
    """Starts on the scales of the data, for a statement whose priors may be too vague to suggest
    any. Formulas and mixtures start there anyway."""
    if model.spec.formula or model.effects or isinstance(model.law, Mixture):
        return np.empty((0, model.fixed))
    return propose_starts(Problem(model), _SCOUTS, rng)


def from_prior(
    model: Model,
    target: Target,
    folding: Folding,
    around: tuple[Array, Array],
    rng: np.random.Generator,
    deadline: Deadline,
) -> tuple[Population, Array]:
    """A population of `target`, and the most promising prior draws. `around` is a point and the
    spread there, for parameters whose prior cannot be drawn from."""
    count, fence = population_size(model), _Fence(model, *around)
    ladder = _ladder(model, target, rng)
    first = ladder[0]
    likelihood: Surface = Total([first.likelihood, fence], [1, -1 / first.beta])
    fenced = Target(likelihood, Total([first.prior, fence]), 0, first.inside)
    base = fenced if len(fence.loose) else first.tempered(0)

    points, heights = np.empty((0, model.fixed)), np.empty(0)
    for _ in range(20):
        more = prior_points(model, count, rng)
        noise = rng.standard_normal((count, len(fence.loose)))
        more[:, fence.loose] = fence.centre[fence.loose] + fence.widths * noise
        more = folding.fold(more[np.isfinite(more).all(axis=1)])
        values = first.log_density(more) if len(more) else heights[:0]
        points, heights = (
            np.vstack([points, more[values > -np.inf]]),
            np.append(heights, values[values > -np.inf]),
        )
        if len(points) >= count // 2:
            break
    if not len(points):  # the prior all but misses the data, so spread out from where both allow
        points = around[0] + 1e-3 * around[1] * rng.standard_normal((count, model.fixed))
        points = folding.fold(points)
        heights = first.log_density(points)
        points, heights = points[heights > -np.inf], heights[heights > -np.inf]
    if not len(points):
        detail = (
            "The data is impossible at the start and at every value drawn from the priors. Check"
            " the model, or give a 'start' at which the likelihood is above 0."
        )
        raise InputError("impossible_data", detail, model.path)
    scouts = points[np.argsort(-heights)[:_SCOUTS]]
    population = Population(base, np.resize(points, (count, model.fixed)))
    population = replace(anneal(population, first.beta, rng, deadline), target=first)
    for rung in ladder[1:]:
        population = carry(population, rung.tempered(population.target.beta), rng, deadline)
        population = anneal(population, rung.beta, rng, deadline)
    return population, scouts


def _ladder(model: Model, target: Target, rng: np.random.Generator) -> list[Target]:
    """Stand-ins for the target, on ever more of the rows, each with the β up to which it serves.

    At a low β the likelihood says no more than a few rows would, so a sample of them will do.
    """
    rows, size, ladder = model.rows.rows, max(128, 16 * model.fixed), []
    while 3 * size < rows and model.smooth and not model.effects:
        counts = rng.multinomial(size, model.weights / model.n)
        beta = size / (model.fixed + 2) / model.n
        if beta < target.beta:
            stand_in = model.reweighted(counts * (model.n / size))
            ladder.append(replace(target, likelihood=stand_in.log_likelihood, beta=beta))
        size *= 6
    return [*ladder, target]


def climb_from(starts: Array, model: Model, target: Target, folding: Folding) -> list[Peak]:
    peaks = []
    for start in starts:
        peak = find_peak(target, start, model.basis, iterations=40)
        if peak and target.inside and not target.inside(peak.point[None])[0]:
            peak = find_peak(target, folding.fold(peak.point[None])[0], model.basis, iterations=5)
        peaks.append(peak)
    return distinct(peaks)


def settle_widely(
    population: Population, proposal: Proposal, rng: np.random.Generator, deadline: Deadline
) -> tuple[Population, Proposal, float]:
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
    population, quality = stir(population, proposal, rng, deadline, rounds=3)
    return population, proposal, quality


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
