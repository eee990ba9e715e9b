"""Steps along the differences of earlier draws (ter Braak and Vrugt 2008). It needs no gradient."""

import numpy as np

from core.arrays import Array
from core.sample.moves.metropolis import MetropolisMove
from core.sample.target import Target


class DifferentialMove(MetropolisMove):
    name = "differential"

    def __init__(self, target: Target, rng: np.random.Generator, archive: Array) -> None:
        super().__init__(target, rng)
        self.archive = archive
        self._jitter = 1e-4 * archive.std(axis=0) + 1e-13 * np.abs(archive).mean(axis=0)

    def offer(self, points: Array, log_density: Array) -> tuple[Array, Array, Array]:
        rng, (walkers, size) = self.rng, points.shape
        ends = self.archive[rng.integers(len(self.archive), size=(2, walkers))]
        # Mostly near the best length for a normal; some far shorter, for narrow parts; and some
        # whole differences, which jump between modes.
        lengths = 2.38 / np.sqrt(2 * size) * 0.01 ** (rng.random(walkers) ** 3)
        lengths[rng.random(walkers) < 0.1] = 1
        steps = ends[0] - ends[1] + self._jitter * rng.standard_normal(points.shape)
        offered = points + lengths[:, None] * steps
        density = self.target.log_density(offered)
        return offered, density, density - log_density
