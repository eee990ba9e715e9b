"""Looks for all of a posterior's mass, for a model that may have several modes."""

from dataclasses import dataclass

import numpy as np

from core.arrays import Array
from core.deadline import Deadline
from core.distributions.law import Mixture
from core.sample.annealing import Annealing
from core.sample.arms import LEAST_FALL, falls
from core.sample.basin import suspects
from core.sample.chart import Chart
from core.sample.folding import Folding
from core.sample.ledges import find_ledges
from core.sample.peaks import CLIMBS, Peak, climb_from, distinct
from core.sample.population import Population
from core.sample.ridge import Ridge
from core.sample.strays import strays
from core.sample.target import Target

_MOST_LIKENED = 3  # peaks, whose units and signs are tried in other arrangements


@dataclass(frozen=True)
class Terrain:
    """What a search has found. Without a `population`, all the mass is about the `peaks`."""

    target: Target  # kept to one mirror image
    folding: Folding
    peaks: list[Peak]
    annealed: bool = False
    population: Population | None = None
    searched: bool = False  # whether the model could have had other modes
    ridge: Ridge | None = None  # of a curve
    chart: Chart | None = None  # of one with few parameters


@dataclass(frozen=True)
class Exploration:
    """Annealing and climbs, toward one target.

    `hints` are where the data points. Even with no peak there, a heavy-tailed prior can leave mass.
    `fits` are points that fit the data well, for a density whose jumps defeat the climbs.
    """

    annealing: Annealing
    target: Target
    hints: list[Peak]
    fits: Array

    def survey(self, peak: Peak | None, start: Array, deadline: Deadline) -> Terrain:
        """Anneals until the population has gathered about the only peak, or else to the end."""
        folding = self.annealing.folding
        target = folding.confine(self.target)
        # Climbs from the best prior draws are for a mode too narrow for annealing to meet.
        scouts = [start, *self.annealing.best_draws[:CLIMBS], *(each.point for each in self.hints)]
        scouts += list(folding.likenesses(start, target.likelihood))
        starts = folding.fold(np.array(scouts))
        peaks = self._inside(folding, distinct([peak]), deadline)

        def climb() -> None:
            nonlocal starts, peaks
            found = climb_from(starts, peaks, target, folding.model.basis, deadline)
            starts, peaks = starts[:0], self._inside(folding, found, deadline)

        seen = 0  # stages whose clusters have been climbed
        armed = False  # then only a population describes the peak
        for population in self.annealing.stages(target, deadline):
            cold = population.target.beta == target.beta
            # The climbs wait for the chance to join a batch, unless the first peak leads nowhere.
            if not peaks or (cold and not folding.model.smooth):
                climb()
            if deadline.passed or not peaks or not folding.model.smooth:
                continue
            alone = not armed and self._alone(peaks, folding)
            points = suspects(population, target.beta, peaks[0]) if alone else starts[:0]
            if not (cold or len(points)):
                continue
            # Chance can empty a mode of its points, so each cluster that ever formed is climbed.
            clusters = np.vstack([starts[:0], *(each.means for each in population.trail[seen:])])
            batch, seen = np.vstack([starts, points, clusters]), len(population.trail)
            if not len(batch):
                continue
            lost, reached, hopeful = strays(batch, target, peaks[0], deadline, fold=folding.fold)
            scouting = np.arange(len(batch)) < len(starts)
            doubted = lost[len(starts) :][: len(points)].any()
            starts = folding.fold(reached[(lost & scouting) | hopeful])
            if cold or not doubted:
                climb()
            if len(points) and not doubted and self._alone(peaks, folding):
                armed = self._has_arm(target, peaks[0])
                if not armed:
                    return Terrain(target, folding, peaks, True, searched=True)
        return self.complete(peaks, deadline)

    def complete(self, peaks: list[Peak], deadline: Deadline) -> Terrain:
        """With a population of the target itself."""
        for _ in self.annealing.stages(self.target, deadline):
            pass
        population, folding = self.annealing.refolded()
        model, target = folding.model, population.target
        peaks = self._inside(folding, peaks, deadline)
        for peak in [] if deadline.passed else peaks[:_MOST_LIKENED]:
            images = folding.likenesses(peak.point, target.likelihood)
            peaks = climb_from(images, peaks, target, model.basis, deadline)
        peaks = self._inside(folding, peaks, deadline)
        hints = self._hints(folding)
        peaks = peaks + [
            each for each in hints if not any(peak.covers(each.point) for peak in peaks)
        ]
        peaks += find_ledges(model, target, folding.fold(self.fits), deadline)
        return Terrain(target, folding, peaks, True, population, searched=True)

    def _has_arm(self, target: Target, peak: Peak) -> bool:
        """In any model but a mixture, a slow fall is mostly skew, to which a proposal can bend."""
        mixture = isinstance(self.annealing.model.law, Mixture)
        return mixture and bool(falls(target, peak, self.annealing.rng).min() < LEAST_FALL)

    def _alone(self, peaks: list[Peak], folding: Folding) -> bool:
        return len(peaks) == 1 and len(distinct(peaks + self._hints(folding))) == 1

    def _hints(self, folding: Folding) -> list[Peak]:
        return [] if folding.log_images else self.hints

    def _inside(self, folding: Folding, peaks: list[Peak], deadline: Deadline) -> list[Peak]:
        """The peaks, or their mirror images where those are what the folding keeps."""
        if not peaks or not folding.log_images:
            return peaks
        points = np.array([peak.point for peak in peaks])
        if (inside := folding.inside(points)).all():
            return peaks
        kept = [peak for peak, holds in zip(peaks, inside, strict=True) if holds]
        images = folding.fold(points[~inside])
        return climb_from(images, kept, self.target, folding.model.basis, deadline)
