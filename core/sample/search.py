"""Finds where a posterior's mass is, and that it is finite."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from core.arrays import Array
from core.distributions.law import Mixture
from core.model import Model
from core.model.shape import single_peaked
from core.optimize.problem import Problem
from core.optimize.starts import propose_starts
from core.sample.annealing import Annealing, prior_points
from core.sample.basin import strays, suspects
from core.sample.conflict import data_peak, priors_agree
from core.sample.folding import Folding, find_folding, to_points
from core.sample.options import Deadline
from core.sample.peaks import NEGLIGIBLE, Peak, distinct, find_peak
from core.sample.population import Population
from core.sample.propriety import require_no_collapse, require_proper
from core.sample.target import Target

_CLIMBS = 3  # from each kind of start
_ITERATIONS = 40  # of each


@dataclass(frozen=True)
class Terrain:
    """What a search has found. Without a `population`, all the mass is about the `peaks`."""

    target: Target  # kept to one mirror image
    folding: Folding
    peaks: list[Peak]
    annealed: bool = False
    population: Population | None = None


class Search:
    """Ask for low inverse temperatures first: one pass of annealing then serves them all.

    A `frugal` search is for where annealing would take all the time there is.
    """

    def __init__(
        self, model: Model, rng: np.random.Generator, deadline: Deadline, frugal: bool
    ) -> None:
        self.model, self.rng, self.deadline, self.frugal = model, rng, deadline, frugal
        self.hurried = False  # whether time has ever cut it short
        self._start = to_points(model, model.start[None])[0]
        self._scouted: list[Peak] = []  # places that the prior's draws may never reach
        self._annealing: Annealing | None = None

    def survey(self, target: Target) -> Terrain:
        model = self.model
        peak = find_peak(target, self._start, model.basis)
        one_peak = peak is not None and single_peaked(model) and model.smooth
        if not one_peak:
            peak = self._better_start(target, peak)
        around = (peak.point, peak.root) if peak else (self._start, model.basis)
        if model.priors.improper:
            # A statement's hyperparameters can enter in any way, so that the peak has a plateau.
            concave = one_peak and bool(model.spec.formula or not model.effects)
            require_proper(model, target, around[0], around[1], concave)
        if peak is None or not peak.resolved:
            require_no_collapse(model, target, self._start)

        if peak and one_peak:
            if priors_agree(model, target, peak, self.rng):
                return self._about(target, [peak])
            # The data's own peak may be one that the prior never visits.
            self._scouted = distinct([data_peak(target, peak)])
        if peak and self.frugal and not model.exchangeable:
            starts = prior_points(model, _CLIMBS, self.rng)
            return self._about(target, self._climbs(target, starts, [peak], 0.25))
        return self._explore(target, peak, around)

    def complete(self, terrain: Terrain) -> Terrain:
        """With a population, for an annealed terrain whose peak turns out not to describe it."""
        assert self._annealing
        deadline = self.deadline.share(0.5)
        for _ in self._annealing.stages(terrain.target, deadline):
            pass
        return self._annealed(terrain.peaks, deadline)

    def resume_from(self, population: Population, folding: Folding) -> None:
        """A population that has settled is a better start for the next temperature."""
        assert self._annealing
        self._annealing.population, self._annealing.folding = population, folding

    def _about(self, target: Target, peaks: list[Peak]) -> Terrain:
        self._start = peaks[0].point
        return Terrain(target, Folding(self.model, [], []), peaks)

    @cached_property
    def _other_starts(self) -> Array:
        """On the scales of the data, for a statement whose priors may be too vague to suggest any.
        Formulas and mixtures start there anyway."""
        model = self.model
        if model.spec.formula or model.effects or isinstance(model.law, Mixture):
            return np.empty((0, model.fixed))
        return propose_starts(Problem(model), _CLIMBS, self.rng)

    def _better_start(self, target: Target, peak: Peak | None) -> Peak | None:
        """Moves the start to where the data points, if the posterior is higher there."""
        if not len(self._other_starts):
            return peak
        peaks = self._climbs(target, self._other_starts, distinct([peak]))
        starts = np.vstack([self._start, self._other_starts])
        heights = target.log_density(starts)
        self._start, self._scouted = starts[heights.argmax()], peaks
        return peaks[0] if peaks and peaks[0].height > heights.max() - NEGLIGIBLE else None

    def _climbs(
        self, target: Target, starts: Array, known: list[Peak], time_share: float = 1
    ) -> list[Peak]:
        peaks, deadline = list(known), self.deadline.share(time_share)
        for start in starts:
            if not deadline.passed and not any(peak.covers(start) for peak in known):
                found = find_peak(target, start, self.model.basis, _ITERATIONS)
                peaks += [found] if found else []
        return distinct(peaks)

    def _explore(self, target: Target, peak: Peak | None, around: tuple[Array, Array]) -> Terrain:
        """Anneals until the population has gathered about the only peak, or else to the end."""
        deadline = self.deadline.share(0.5)
        if not self._annealing or self._annealing.goal > target.beta:
            self._annealing = self._from_prior(target, peak, around, deadline)
        annealing, folding = self._annealing, self._annealing.folding
        target = folding.confine(target)
        # Climbs from the best prior draws are for a mode too narrow for annealing to meet.
        scouts = [around[0], *annealing.best_draws[:_CLIMBS], *(p.point for p in self._scouted)]
        starts, peaks = (
            folding.fold(np.array(scouts)),
            self._inside(target, folding, distinct([peak])),
        )

        def climbed(starts: Array) -> list[Peak]:
            return self._inside(target, folding, self._climbs(target, starts, peaks, 0.5))

        if not peaks:
            starts, peaks = starts[:0], climbed(starts)
        for population in annealing.stages(target, deadline):
            if population.target.beta == target.beta:  # the first peak may not be the highest
                starts, peaks = starts[:0], climbed(starts)
            if deadline.passed or not self._alone(peaks, folding):
                continue
            if (points := suspects(population, target.beta, peaks[0])) is None:
                continue
            lost, reached = strays(np.vstack([starts, points]), target, peaks[0])
            doubtful = lost >= len(starts)
            starts = reached[~doubtful]
            if not doubtful.any():
                starts, peaks = starts[:0], climbed(starts)
                if self._alone(peaks, folding):
                    return Terrain(target, folding, peaks, annealed=True)
        return self._annealed(peaks, deadline)

    def _from_prior(
        self, target: Target, peak: Peak | None, around: tuple[Array, Array], deadline: Deadline
    ) -> Annealing:
        model, rng, spreads = self.model, self.rng, np.linalg.norm(around[1], axis=1)
        probes = around[0] + np.fmin(spreads, 1) * rng.standard_normal((3, model.fixed))
        elsewhere = np.vstack([self._other_starts, rng.standard_normal((2, model.fixed))])
        folding = find_folding(model, target, np.vstack([probes, elsewhere]))
        if peak and folding.log_images:
            folding = folding.fitted_to(replace(peak.normal, heavy=0).draw(rng, 256))
        return Annealing(model, target, folding, (around[0], spreads), rng, deadline)

    def _alone(self, peaks: list[Peak], folding: Folding) -> bool:
        if len(peaks) != 1 or not self.model.smooth:
            return False
        return len(distinct(peaks + self._hints(folding))) == 1

    def _hints(self, folding: Folding) -> list[Peak]:
        """Even with no peak there, a heavy-tailed prior can leave mass where the data points."""
        return [] if folding.log_images else self._scouted

    def _annealed(self, peaks: list[Peak], deadline: Deadline) -> Terrain:
        assert self._annealing
        self.hurried |= deadline.passed
        population, folding = self._annealing.refolded()
        peaks = self._inside(population.target, folding, peaks) + self._hints(folding)
        return Terrain(population.target, folding, peaks, True, population)

    def _inside(self, target: Target, folding: Folding, peaks: list[Peak]) -> list[Peak]:
        """The peaks, or their mirror images where those are what the target keeps."""
        if not peaks or not target.inside:
            return list(peaks)
        points = np.array([peak.point for peak in peaks])
        inside = target.inside(points)
        kept = [peak for peak, holds in zip(peaks, inside, strict=True) if holds]
        return kept if inside.all() else self._climbs(target, folding.fold(points[~inside]), kept)
