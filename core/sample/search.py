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
from core.model.shape import curved_arguments, is_log_concave, single_peaked
from core.optimize.cores import core_starts, find_cores, may_have_cores
from core.optimize.curves import CurveSearch, Fits
from core.optimize.leverage import past_far_rows
from core.optimize.problem import Problem
from core.optimize.regression import Regression
from core.optimize.starts import propose_starts
from core.sample.annealing import Annealing, prior_points
from core.sample.basin import strays
from core.sample.conflict import data_peak, priors_agree
from core.sample.exploration import Exploration, Terrain
from core.sample.folding import Folding, find_folding, to_points, to_theta
from core.sample.glance import Glance
from core.sample.peaks import CLIMBS, NEGLIGIBLE, Peak, climb_from, distinct, find_peak
from core.sample.population import Population
from core.sample.propriety import require_no_collapse, require_proper
from core.sample.target import Target

_CURVE_STARTS = 8


class Search:
    """Ask for low inverse temperatures first: one pass of annealing then serves them all.

    A `frugal` search is for where annealing would take all the time there is.
    """

    def __init__(
        self, model: Model, rng: np.random.Generator, deadline: Deadline, frugal: bool
    ) -> None:
        self.model, self.rng, self.deadline, self.frugal = model, rng, deadline, frugal
        self.hurried = False  # whether time has ever cut it short
        self._given = self._start = to_points(model, model.start[None])[0]
        self._scouted: list[Peak] = []  # places that the prior's draws may never reach
        self._fits = Fits(np.empty((0, model.fixed)), settled=True)
        self._cores: list[Array] = []
        self._exploration: Exploration | None = None

    def survey(self, target: Target) -> Terrain:
        model, concave = self.model, single_peaked(self.model) and self.model.smooth
        scan = self._curve.scan[0] if self._curve and not concave else self._fits.points[:0]
        if len(scan):
            scan = np.vstack([self._start, scan])
            heights = target.log_density(scan)
            self._start = scan[heights.argmax()]
        peak = find_peak(target, self._start, model.basis)
        if not (one_peak := concave and peak is not None):
            peak = self._better_start(target, peak)
        around = (peak.point, peak.root) if peak else (self._start, model.basis)
        if model.priors.improper:
            # A statement's hyperparameters can enter in any way, so that the peak has a plateau.
            concave = one_peak and bool(model.spec.formula or not model.effects)
            require_proper(model, target, around[0], around[1], concave)
        if peak is None or not peak.resolved:
            require_no_collapse(model, target, self._start)

        if peak and one_peak:
            if priors_agree(Folding(model, [], []), target, peak, self.rng):
                return self._about(target, [peak])
            # The data's own peak may be one that the prior never visits.
            self._scouted = distinct([data_peak(target, peak)])
        if peak and self.frugal and not model.exchangeable:
            starts = prior_points(model, CLIMBS, self.rng)
            with self._timed(0.25) as deadline:
                return self._about(
                    target, climb_from(starts, [peak], target, model.basis, deadline)
                )
        if self._exploration and self._exploration.annealing.goal <= target.beta:
            return self._explore(target, peak, around[0], self._exploration.annealing)
        self._exploration, folding = None, self._folding(target, peak, around)
        if peak and not one_peak and self._may_be_plain():
            glance = Glance(target, peak, self.rng)
            seen = not len(scan) or glance.accounts_for(folding.fold(scan), heights)
            if lone := seen and self._lone_peak(glance, folding):
                self._start = lone.point
                return Terrain(folding.confine(target), folding, [lone], searched=True)
        return self._explore(target, peak, around[0], self._from_prior(target, folding, around))

    def complete(self, terrain: Terrain) -> Terrain:
        """With a population, for a searched terrain whose peak turns out not to describe it."""
        if not self._exploration:
            peak = terrain.peaks[0]
            annealing = self._from_prior(terrain.target, terrain.folding, (peak.point, peak.root))
            self._exploration = Exploration(annealing, terrain.target, [], self._fits.points)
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
    def _problem(self) -> Problem:
        return Problem(self.model)

    @cached_property
    def _curve(self) -> CurveSearch | None:
        if self.model.spec.formula or self.model.effects:
            return None
        regression = Regression.of(self._problem)
        return CurveSearch(regression, self.rng) if regression else None

    def _other_starts(self, peak: Peak | None) -> Array:
        """On the scales of the data, for a statement whose priors may be too vague to suggest any.
        Formulas and mixtures start there anyway. A long search serves every temperature."""
        model = self.model
        if self._fits.settled and not (
            model.spec.formula or model.effects or isinstance(model.law, Mixture)
        ):
            with self._timed(0.25) as deadline:
                self._fits = (
                    self._curve.rivals(peak.point if peak else None, _CURVE_STARTS, deadline)
                    if self._curve
                    else Fits(propose_starts(self._problem, CLIMBS, self.rng, deadline), False)
                )
        return self._fits.points

    def _better_start(self, target: Target, peak: Peak | None) -> Peak | None:
        """The heaviest of this peak and those where the data points. Moves the start there."""
        model, starts = self.model, self._other_starts(peak)
        if self._curve:  # the priors may favour another image of any fit
            fits = [*([peak.point] if peak else []), *starts[: 0 if self._fits.settled else CLIMBS]]
            starts = np.vstack([starts, *map(self._curve.images, fits)])
        if not self._fits.settled:
            starts = np.vstack([self._given, starts])
        if not self.deadline.passed:
            far = past_far_rows(model, target.surface, self._start, model.basis)
            starts = np.vstack([starts, far, self._at_cores(peak)])
        if not len(starts):
            self._scouted = []
            return peak
        heights = target.log_density(known := np.vstack([self._start, starts]))
        self._start = known[heights.argmax()]
        if peak:
            lost, reached, _ = strays(starts, target, peak)
            starts = reached[lost]
        with self._timed(0.25) as deadline:
            peaks = self._scouted = climb_from(
                starts, distinct([peak]), target, model.basis, deadline
            )
        return peaks[0] if peaks and peaks[0].height > heights.max() - NEGLIGIBLE else None

    def _at_cores(self, peak: Peak | None) -> Array:
        model, point = self.model, peak.point if peak else self._start
        if may_have_cores(model):
            self._cores = find_cores(model, to_theta(model, point[None])[0], self.rng)
        if not self._cores:
            return np.empty((0, model.fixed))
        return core_starts(self._problem, point, self._cores, self.deadline.share(0.25))

    def _may_be_plain(self) -> bool:
        """Whether whatever is curved in the model has been scanned, with no rival in sight."""
        model = self.model
        if not model.law or model.effects or not model.smooth or self._cores:
            return False
        scanned = bool(self._curve and len(self._curve.regression.curved))
        return (self._fits.settled or not self._curve) and curved_arguments(model) <= scanned

    def _lone_peak(self, glance: Glance, folding: Folding) -> Peak | None:
        """The peak, in the mirror image that is sampled, if it plainly holds all the mass."""
        model, target = self.model, glance.target
        starts = np.vstack([glance.peak.point, *(each.point for each in self._scouted)])
        starts = np.vstack([folding.fold(starts), folding.likenesses(starts[0], target.likelihood)])
        known = [glance.peak] if glance.peak.covers(starts[0]) else []
        peaks = climb_from(starts, known, target, model.basis, self.deadline)
        if len(peaks) != 1 or not folding.inside(peaks[0].point[None])[0]:
            return None
        glance = replace(glance, peak=peaks[0])
        if not (glance.regular() and priors_agree(folding, target, peaks[0], self.rng)):
            return None
        given = folding.fold(self._given[None])
        doubted = model.has_start and not glance.overlooks(given[0])
        if doubted and strays(given, target, peaks[0], fold=folding.fold)[0].any():
            return None
        # Least squares stands in well for a log-concave family, but sees no other's modes.
        scanned = self._curve and is_log_concave(model)
        return peaks[0] if scanned or glance.attracts_scouts(folding) else None

    def _folding(self, target: Target, peak: Peak | None, around: tuple[Array, Array]) -> Folding:
        model, rng, spreads = self.model, self.rng, np.linalg.norm(around[1], axis=1)
        probes = around[0] + np.fmin(spreads, 1) * rng.standard_normal((3, model.fixed))
        elsewhere = np.vstack([self._fits.points[:CLIMBS], rng.standard_normal((2, model.fixed))])
        folding = find_folding(model, target, np.vstack([probes, elsewhere]))
        if peak and folding.log_images:
            folding = folding.fitted_to(replace(peak.normal, heavy=0).draw(rng, 256))
        return folding

    def _from_prior(
        self, target: Target, folding: Folding, around: tuple[Array, Array]
    ) -> Annealing:
        place = around[0], np.linalg.norm(around[1], axis=1)
        with self._timed(0.5) as deadline:
            return Annealing(self.model, target, folding, place, self.rng, deadline)

    def _explore(
        self, target: Target, peak: Peak | None, start: Array, annealing: Annealing
    ) -> Terrain:
        self._exploration = Exploration(annealing, target, self._scouted, self._fits.points)
        with self._timed(0.5) as deadline:
            return self._exploration.survey(peak, start, deadline)
