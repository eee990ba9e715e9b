"""Steps along a curve's ridge: its nonlinear parameters move, and the others follow."""

import numpy as np

from core.arrays import Array
from core.sample.moves.independence import IndependenceMove
from core.sample.moves.metropolis import MetropolisMove
from core.sample.ridge import Ridge
from core.sample.target import Target

_SHORTEST, _LONGEST = 0.1, 2.5  # step, in differences between earlier draws
_JUMPS = 0.3  # the share that go anywhere in the priors, and so to and from any plateau


class ChartMove(IndependenceMove):
    """Draws from a `Straightened` proposal, beside those from a usual one."""

    name = "chart"


class RidgeMove(MetropolisMove):
    name = "ridge"

    def __init__(
        self, target: Target, rng: np.random.Generator, ridge: Ridge, archive: Array
    ) -> None:
        super().__init__(target, rng)
        self.ridge, self.archive = ridge, archive[:, ridge.kept]

    def offer(self, points: Array, log_density: Array) -> tuple[Array, Array, Array]:
        rng, ridge, count = self.rng, self.ridge, len(points)
        straight, log_volume = ridge.straighten(points)
        here, was = straight[:, ridge.kept], straight[:, ridge.linear]
        ends = self.archive[rng.integers(len(self.archive), size=(2, count))]
        lengths = _SHORTEST * (_LONGEST / _SHORTEST) ** rng.random((count, 1))
        there, noise = here + lengths * (ends[0] - ends[1]), rng.standard_normal(was.shape)
        jumps = rng.random(count) < _JUMPS
        there[jumps] = ridge.prior.draw(rng, count)[jumps]
        straight[:, ridge.kept], straight[:, ridge.linear] = there, noise
        offered, new_volume = ridge.place(straight)
        odds = new_volume - log_volume + (np.vecdot(noise, noise) - np.vecdot(was, was)) / 2
        odds += jumps * (ridge.prior.log_density(here) - ridge.prior.log_density(there))
        density = self.target.log_density(offered)
        return offered, density, density - log_density + odds
