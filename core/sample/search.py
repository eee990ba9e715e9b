"""Finds where a posterior's mass is, and that it is finite."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

import numpy as np

from core.arrays import Array
from core.deadline import Deadline
from core.distributions.law import Mixture
from core.model import Model
from core.model.shape import single_peaked
from core.optimize.leverage import past_far_rows
from core.optimize.problem import Problem
from core.optimize.starts import propose_starts
from core.sample.annealing import Annealing, prior_points
from core.sample.basin import strays
from core.sample.conflict import data_peak, priors_agree
from core.sample.exploration import Exploration, Terrain
from core.sample.folding import Folding, find_folding, to_points
from core.sample.peaks import CLIMBS, NEGLIGIBLE, Peak, climb_from, distinct, find_peak
from core.sample.population import Population
from core.sample.propriety import require_no_collapse, require_proper
from core.sample.target import Target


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
        self._exploration: Exploration | None = None

    def survey(self, target: Target) -> Terrain:
        model = self.model
        peak = find_peak(target, self._start, model.basis)
        one_peak = peak is not None and single_peaked(model) and model.smooth
        if not one_peak:
            peak = self._past_far_rows(target, self._better_start(target, peak))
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
            starts = prior_points(model, CLIMBS, self.rng)
            with self._timed(0.25) as deadline:
                return self._about(
                    target, climb_from(starts, [peak], target, model.basis, deadline)
                )
        return self._explore(target, peak, around)

    def complete(self, terrain: Terrain) -> Terrain:
        """With a population, for an annealed terrain whose peak turns out not to describe it."""
        assert self._exploration
        with self._timed(0.5) as deadline:
            return self._exploration.complete(terrain.peaks, deadline)

    def resume_from(self, population: Population, folding: Folding) -> None:
        """A population that has settled is a better start for the next temperature."""
        assert self._exploration
        annealing = self._exploration.annealing
        annealing.population, annealing.folding = population, folding

    @contextmanager
    def _timed(self, share: float) -> Iterator[Deadline]:
        yield (deadline := self.deadline.share(share))
        self.hurried |= deadline.passed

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
        return propose_starts(Problem(model), CLIMBS, self.rng)

    def _better_start(self, target: Target, peak: Peak | None) -> Peak | None:
        """Moves the start to where the data points, if the posterior is higher there."""
        if not len(self._other_starts):
            return peak
        elsewhere = self._other_starts
        if peak:
            lost, reached, _ = strays(elsewhere, target, peak)
            elsewhere = reached[lost]
        peaks = climb_from(elsewhere, distinct([peak]), target, self.model.basis, self.deadline)
        starts = np.vstack([self._start, self._other_starts])
        heights = target.log_density(starts)
        self._start, self._scouted = starts[heights.argmax()], peaks
        return peaks[0] if peaks and peaks[0].height > heights.max() - NEGLIGIBLE else None

    def _past_far_rows(self, target: Target, peak: Peak | None) -> Peak | None:
        """The heavier of this peak and one that gives up rows of high leverage."""
        if self.deadline.passed:
            return peak
        starts = past_far_rows(self.model, target.surface, self._start, self.model.basis)
        if not len(starts):
            return peak
        peaks = climb_from(starts, distinct([peak]), target, self.model.basis, self.deadline)
        self._scouted = distinct([*self._scouted, *peaks])
        return peaks[0] if peak else None

    def _explore(self, target: Target, peak: Peak | None, around: tuple[Array, Array]) -> Terrain:
        with self._timed(0.5) as deadline:
            annealing = self._exploration.annealing if self._exploration else None
            if not annealing or annealing.goal > target.beta:
                annealing = self._from_prior(target, peak, around, deadline)
            self._exploration = Exploration(annealing, target, self._scouted)
            return self._exploration.survey(peak, around[0], deadline)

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
