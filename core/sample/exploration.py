"""Looks for all of a posterior's mass, for a model that may have several modes."""

from dataclasses import dataclass

import numpy as np

from core.arrays import Array
from core.sample.annealing import Annealing
from core.sample.basin import strays, suspects
from core.sample.folding import Folding
from core.sample.options import Deadline
from core.sample.peaks import CLIMBS, Peak, climb_from, distinct
from core.sample.population import Population
from core.sample.target import Target


@dataclass(frozen=True)
class Terrain:
    """What a search has found. Without a `population`, all the mass is about the `peaks`."""

    target: Target  # kept to one mirror image
    folding: Folding
    peaks: list[Peak]
    annealed: bool = False
    population: Population | None = None


@dataclass(frozen=True)
class Exploration:
    """Annealing and climbs, toward one target.

    `hints` are where the data points. Even with no peak there, a heavy-tailed prior can leave mass.
    """

    annealing: Annealing
    target: Target
    hints: list[Peak]

    def survey(self, peak: Peak | None, start: Array, deadline: Deadline) -> Terrain:
        """Anneals until the population has gathered about the only peak, or else to the end."""
        folding = self.annealing.folding
        target = folding.confine(self.target)
        # Climbs from the best prior draws are for a mode too narrow for annealing to meet.
        scouts = [start, *self.annealing.best_draws[:CLIMBS], *(each.point for each in self.hints)]
        starts, peaks = (
            folding.fold(np.array(scouts)),
            self._inside(folding, distinct([peak]), deadline),
        )

        def climb() -> None:
            nonlocal starts, peaks
            found = climb_from(starts, peaks, target, folding.model.basis, deadline)
            starts, peaks = starts[:0], self._inside(folding, found, deadline)

        for population in self.annealing.stages(target, deadline):
            # The climbs wait for the chance to join a batch, unless the first peak leads nowhere.
            if not peaks or population.target.beta == target.beta:
                climb()
            if deadline.passed or not self._alone(peaks, folding):
                continue
            if (points := suspects(population, target.beta, peaks[0])) is None:
                continue
            lost, reached = strays(np.vstack([starts, points]), target, peaks[0])
            scouting = lost < len(starts)
            starts = reached[scouting]
            if scouting.all():
                climb()
                if self._alone(peaks, folding):
                    return Terrain(target, folding, peaks, annealed=True)
        return self.complete(peaks, deadline)

    def complete(self, peaks: list[Peak], deadline: Deadline) -> Terrain:
        """With a population of the target itself."""
        for _ in self.annealing.stages(self.target, deadline):
            pass
        population, folding = self.annealing.refolded()
        peaks = self._inside(folding, peaks, deadline) + self._hints(folding)
        return Terrain(population.target, folding, peaks, True, population)

    def _alone(self, peaks: list[Peak], folding: Folding) -> bool:
        one = len(peaks) == 1 and len(distinct(peaks + self._hints(folding))) == 1
        return one and folding.model.smooth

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
