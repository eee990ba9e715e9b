"""Carries a population from the prior to a target, so that no mode of any size is passed over."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq

from core.arrays import Array
from core.deadline import Deadline
from core.errors import InputError
from core.kernel.surface import Surface, Total
from core.model import Model
from core.sample.fitting import fit_mixture, most_components
from core.sample.folding import Folding, to_points
from core.sample.population import Population, effective_share, population_size, resample, stir
from core.sample.proposal import normalised
from core.sample.propriety import improper_coordinates, is_logged
from core.sample.target import Target

_SURVIVING = 0.4  # the effective share of the points that each rise in temperature leaves
_MOST_STAGES = 500
_FEWEST_POINTS = 128  # when time is up


class Annealing:
    """It can be left at any stage, and taken up again toward the same β or a higher one.

    `around` is a point and the spread there, for parameters whose prior cannot be drawn from.
    """

    def __init__(
        self,
        model: Model,
        target: Target,
        folding: Folding,
        around: tuple[Array, Array],
        rng: np.random.Generator,
        deadline: Deadline,
    ) -> None:
        self.model, self.folding, self.rng, self.goal = model, folding, rng, target.beta
        self._rows, self._around = max(64, 16 * model.fixed), around
        self._set_out(target, deadline)

    def _set_out(self, target: Target, deadline: Deadline) -> None:
        model, folding, around, rng = self.model, self.folding, self._around, self.rng
        first, fence = self._next_rung(target), _Fence(model, *around)
        points, heights = _possible_draws(model, first, folding, fence, around, rng, deadline)
        self.best_draws = points[np.argsort(-heights)]
        points = np.resize(points, (population_size(model), model.fixed))
        self.population = Population(first.tempered(0), points)
        if len(fence.loose):
            likelihood: Surface = Total([first.likelihood, fence], [1, -1 / first.beta])
            fenced = Target(likelihood, Total([first.prior, fence]), 0, first.inside)
            *_, last = _rise(Population(fenced, points), first.beta, rng, deadline)
            self.population = replace(last, target=first)

    def stages(self, target: Target, deadline: Deadline) -> Iterator[Population]:
        """The population as it is, and then after each rise in β up to the target's."""
        self.goal = target.beta
        while True:
            beta = min(self._serves, target.beta)
            for self.population in _rise(self.population, beta, self.rng, deadline):  # noqa: B020
                yield self.population
            if self._serves == math.inf:
                return
            rung = self._next_rung(target).tempered(beta)
            if carried := _carry(self.population, rung, self.rng, deadline):
                self.population = carried
            else:  # a row that the samples lacked rules out every point, so start again on all
                self._rows = self.model.rows.rows
                self._set_out(target, deadline)

    def refolded(self) -> tuple[Population, Folding]:
        """In the mirror image whose walls it stays clearest of."""
        population = self.population
        if not self.folding.log_images:
            return population, self.folding
        folding = self.folding.fitted_to(population.points)
        target, points = folding.confine(population.target), folding.fold(population.points)
        return replace(population, target=target, points=points), folding

    def _next_rung(self, target: Target) -> Target:
        """A stand-in for the target on more of the rows than the last, at the β up to which it
        serves. At a low β the likelihood says no more than a few rows would."""
        model, size, target = self.model, self._rows, self.folding.confine(target)
        self._serves = size / (model.fixed + 2) / model.n
        sampled = 2 * size < model.rows.rows and model.smooth and not model.effects
        if not sampled or self._serves >= target.beta:
            self._serves = math.inf
            return target
        self._rows *= 6
        counts = self.rng.multinomial(size, model.weights / model.n)
        stand_in = model.reweighted(counts * (model.n / size))
        return replace(target, likelihood=stand_in.log_likelihood, beta=self._serves)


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


def prior_points(model: Model, count: int, rng: np.random.Generator) -> Array:
    draws = [
        to_points(model, model.priors.draw(rng, np.tile(model.start, (min(step, count - done), 1))))
        for step in [max(1, 4_000_000 // len(model.names))]
        for done in range(0, count, step)
    ]
    return np.vstack(draws)


def _possible_draws(
    model: Model,
    first: Target,
    folding: Folding,
    fence: _Fence,
    around: tuple[Array, Array],
    rng: np.random.Generator,
    deadline: Deadline,
) -> tuple[Array, Array]:
    """Draws of the prior that the data allow, and the log density of `first` at them."""
    count = population_size(model)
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
        if len(points) >= count // 2 or (len(points) and deadline.passed):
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
    return points, heights


def _rise(
    population: Population, beta: float, rng: np.random.Generator, deadline: Deadline
) -> Iterator[Population]:
    """Raises the inverse temperature in stages, resampling and stirring at each."""
    yield population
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
            rise = affordable_rise(relative, rise, _SURVIVING)
        weights = normalised(rise * relative)
        components = min(2 * most_components(points, weights), 6)  # a rough fit may overfit
        proposal = fit_mixture(points, weights, components, rng, rounds=4)
        target = target.tempered(beta if rise == beta - target.beta else target.beta + rise)
        chosen = resample(weights, _FEWEST_POINTS if deadline.passed else len(points), rng)
        known = (log_prior + target.beta * values)[chosen]
        trail = (*population.trail, proposal)
        population = Population(target, points[chosen], population.step, known, trail)
        population = stir(population, replace(proposal, heavy=0.2), rng, deadline, rough=True)[0]
        yield population


def _carry(
    population: Population, target: Target, rng: np.random.Generator, deadline: Deadline
) -> Population | None:
    """Anneals from the population's target to another one, unless that allows none of it."""
    if deadline.passed:  # a few points, moved as they are, will have to do
        points = population.points[:_FEWEST_POINTS]
        if not len(possible := np.flatnonzero((known := target.log_density(points)) > -np.inf)):
            return None
        chosen = np.resize(possible, len(points))
        return replace(population, target=target, points=points[chosen], known=known[chosen])
    old = population.target.surface
    between = Target(Total([target.surface, old], [1, -1]), old, 0, target.inside)
    change = target.log_density(population.points) - population.log_density
    if not np.isfinite(change).any():
        return None
    if effective_share(weights := normalised(change)) > _SURVIVING / 2:
        chosen = resample(weights, len(weights), rng)
        known = (population.log_density + change)[chosen]
        return replace(population, target=target, points=population.points[chosen], known=known)
    *_, carried = _rise(replace(population, target=between), 1, rng, deadline)
    return replace(carried, target=target)


def affordable_rise(values: Array, most: float, surviving: float) -> float:
    """The power of exp(values), as weights, that leaves an effective share `surviving`."""
    wanted = surviving * np.isfinite(values).mean()

    def surplus(log_rise: float) -> float:
        return effective_share(normalised(np.exp(log_rise) * values)) - wanted

    if surplus(np.log(most)) >= 0:
        return most
    return (
        float(np.exp(brentq(surplus, -700, np.log(most), xtol=0.05)))
        if surplus(-700) > 0
        else 1e-300
    )
