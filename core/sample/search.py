"""Finds where a posterior's mass is, and that it is finite."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from core.arrays import Array
from core.deadline import Deadline
from core.model import Model
from core.model.shape import single_peaked
from core.optimize.regression import Regression
from core.sample.annealing import Annealing, prior_points
from core.sample.chart import Chart, needs_no_annealing
from core.sample.conflict import data_peak, priors_agree
from core.sample.exploration import Exploration, Terrain
from core.sample.folding import Folding, find_folding, to_points
from core.sample.glance import lone_peak
from core.sample.peaks import CLIMBS, Peak, climb_from, distinct, find_peak
from core.sample.population import Population
from core.sample.propriety import require_no_collapse, require_proper
from core.sample.ridge import Ridge
from core.sample.scouting import Report, Scouting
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
        self._several = False  # whether some temperature has shown more peaks than one
        self._start = to_points(model, model.start[None])[0]
        self._scouting = Scouting(model, self._start, rng, self._timed, frugal)
        self._exploration: Exploration | None = None
        self._chart: Chart | None = None

    @property
    def _curve(self) -> Regression | None:
        """Where the mean is not linear in all its parameters."""
        search = None if self.frugal else self._scouting.curve
        return search.regression if search and len(search.regression.curved) else None

    def survey(self, target: Target) -> Terrain:
        model, report = self.model, None
        concave = single_peaked(model) and model.smooth
        peak = find_peak(target, self._start, model.basis) if concave else None
        if not peak:
            report = self._scouting.report(target, self._start, self._folding)
            peak, self._start = report.peak, report.points[report.heights.argmax()]
        if model.priors.improper:
            # A statement's hyperparameters can enter in any way, so that the peak has a plateau.
            concave = not report and bool(model.spec.formula or not model.effects)
            require_proper(model, target, *self._around(peak), concave)
        if not (peak.resolved if peak else self.hurried):
            require_no_collapse(model, target, self._start)

        hints = report.others if report else []
        if peak and not report:
            if priors_agree(Folding(model, [], []), target, peak, self.rng):
                return self._about(target, [peak])
            # The data's own peak may be one that the prior never visits.
            hints = distinct([data_peak(target, peak)])
        if peak and self.frugal and not model.exchangeable:
            starts, known = prior_points(model, CLIMBS, self.rng), hints if report else []
            with self._timed(0.25) as deadline:
                peaks = climb_from(starts, [peak, *known], target, model.basis, deadline)
            return self._about(target, peaks)
        return self._explore(target, peak, hints, report)

    def complete(self, terrain: Terrain) -> Terrain:
        """With a population, for a searched terrain whose peak turns out not to describe it."""
        if not self._exploration:
            target, peak = terrain.target, terrain.peaks[0]
            annealing = self._from_prior(target, terrain.folding, peak)
            self._exploration = Exploration(annealing, target, [], peak.point[None])
        with self._timed(0.5) as deadline:
            return self._charted(self._exploration.complete(terrain.peaks, deadline))

    def resume_from(self, population: Population, folding: Folding) -> None:
        """A population that has settled is a better start for the next temperature."""
        assert self._exploration
        annealing = self._exploration.annealing
        annealing.population, annealing.folding = population, folding

    def _explore(
        self, target: Target, peak: Peak | None, hints: list[Peak], report: Report | None
    ) -> Terrain:
        """By annealing, unless the peak is plainly alone or a chart will do."""
        fits = report.fits if report else np.empty((0, self.model.fixed))
        annealing = self._exploration.annealing if self._exploration else None
        annealing = annealing if annealing and annealing.goal <= target.beta else None
        folding = annealing.folding if annealing else self._folding(target, peak, fits)
        self._exploration = Exploration(annealing, target, hints, fits) if annealing else None
        report = None if self._several else report
        if report and (lone := lone_peak(target, report, folding, self.rng, self.deadline)):
            self._start = lone.point
            return Terrain(folding.confine(target), folding, [lone], searched=True)
        if peak and not annealing and (charted := self._by_chart(target, folding, [peak, *hints])):
            self._several |= len(charted.peaks) > 1
            return charted
        annealing = annealing or self._from_prior(target, folding, peak)
        self._exploration = Exploration(annealing, target, hints, fits)
        with self._timed(0.5) as deadline:
            terrain = self._exploration.survey(peak, self._around(peak)[0], deadline)
        self._several |= len(terrain.peaks) > 1
        return self._charted(terrain)

    def _by_chart(self, target: Target, folding: Folding, peaks: list[Peak]) -> Terrain | None:
        """If one covers the curve. It may show that another parameter orders the units better."""
        if not (self._curve and needs_no_annealing(self._curve)):
            return None
        for _ in range(2):
            chart = self._charted(Terrain(target, folding, peaks)).chart
            if not (chart and chart.faithful):
                return None
            with self._timed(0.25) as deadline:
                if not (chart.compact or chart.refine(deadline)) or chart.pressed:
                    return None
            terrain = Terrain(chart.target, folding, chart.peaks, searched=True, chart=chart)
            if not (chart.pilot and folding.sets):
                break
            folding = folding.fitted_to(chart.pilot.resampled(self.rng))
            if folding.keys == terrain.folding.keys:
                break
        return terrain

    def _charted(self, terrain: Terrain) -> Terrain:
        """With a curve's ridge, and its chart if it can have one."""
        if not self._curve or self.deadline.passed:
            return terrain
        target, folding, population = terrain.target, terrain.folding, terrain.population
        if not (self._chart and self._chart.knows(target, terrain.peaks)):
            with self._timed(0.25) as deadline:
                known = target, folding, terrain.peaks
                self._chart = Chart.of(self._curve, *known, self.rng, deadline)
        chart = self._chart
        if chart or not (population and len(self._curve.linear)):
            return replace(terrain, ridge=chart.ridge if chart else None, chart=chart)
        highest = population.points[population.log_density.argmax()]
        return replace(terrain, ridge=Ridge(self._curve, folding, target.beta, highest, self.rng))

    @contextmanager
    def _timed(self, share: float) -> Iterator[Deadline]:
        yield (deadline := self.deadline.share(share))
        self.hurried |= deadline.passed

    def _about(self, target: Target, peaks: list[Peak]) -> Terrain:
        self._start = peaks[0].point
        return Terrain(target, Folding(self.model, [], []), peaks)

    def _around(self, peak: Peak | None) -> tuple[Array, Array]:
        """The best place known, and a basis that has its scales."""
        return (peak.point, peak.root) if peak else (self._start, self.model.basis)

    def _folding(self, target: Target, peak: Peak | None, fits: Array) -> Folding:
        model, rng, (centre, basis) = self.model, self.rng, self._around(peak)
        spreads = np.fmin(np.linalg.norm(basis, axis=1), 1)
        probes = centre + spreads * rng.standard_normal((3, model.fixed))
        elsewhere = np.vstack([fits[:CLIMBS], rng.standard_normal((2, model.fixed))])
        folding = find_folding(model, target, np.vstack([probes, elsewhere]))
        if peak and folding.log_images:
            folding = folding.fitted_to(replace(peak.normal, heavy=0).draw(rng, 256))
        return folding

    def _from_prior(self, target: Target, folding: Folding, peak: Peak | None) -> Annealing:
        centre, basis = self._around(peak)
        place = centre, np.linalg.norm(basis, axis=1)
        with self._timed(0.5) as deadline:
            return Annealing(self.model, target, folding, place, self.rng, deadline)
