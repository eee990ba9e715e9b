"""Hamiltonian trajectories for all walkers at once (Neal 2011)."""

import math
from collections.abc import Callable

import numpy as np

from core.arrays import Array
from core.sample.moves.metropolis import MetropolisMove
from core.sample.target import Target

_MOST_LEAPS = 48
_DIVERGENCE = 1000.0  # an error in energy, in nats
# Some walkers take shorter steps, which enter the narrow places that the tuned step cannot.
_STEP_FACTORS = np.array([1, 1, 1, 1, 1, 0.4, 0.4, 0.1])


def leapfrog(
    gradient: Callable[[Array], tuple[Array, Array]],
    points: Array,
    momenta: Array,
    steps: Array,
    leaps: int,
) -> tuple[Array, Array, Array]:
    """The end points, the log density there, and the gain in log density less kinetic energy."""
    start, force = gradient(points)
    moving = momenta + steps / 2 * force
    for leap in range(leaps):
        points = points + steps * moving
        density, force = gradient(points)
        moving += steps * force * (1 if leap < leaps - 1 else 0.5)
    return points, density, density - start + 0.5 * (momenta**2 - moving**2).sum(axis=1)


class HamiltonianMove(MetropolisMove):
    """`root` is a square root of the target's covariance. While `adapting`, the step is tuned."""

    name = "hamiltonian"

    def __init__(
        self, target: Target, rng: np.random.Generator, root: Array, step: float | None = None
    ) -> None:
        super().__init__(target, rng)
        self.root, self.step = root, step or 0.8 * len(root) ** -0.25
        self.adapting = False
        self.cautious = self.divergences = 0  # trajectories at the shortest step; those that failed

    def offer(self, points: Array, log_density: Array) -> tuple[Array, Array, Array]:
        rng, surface, walkers = self.rng, self.target.surface, len(points)

        def gradient(shifts: Array) -> tuple[Array, Array]:
            values, gradients = surface.gradient(points + shifts @ self.root.T)
            return values, gradients @ self.root

        factors = rng.choice(_STEP_FACTORS, walkers)
        steps = self.step * factors * rng.uniform(0.8, 1.2, walkers)
        leaps = min(
            math.ceil(rng.uniform(1.0, 2.2) / self.step), _MOST_LEAPS
        )  # about a quarter turn
        momenta = rng.standard_normal(points.shape)
        shifts, density, gain = leapfrog(gradient, 0 * points, momenta, steps[:, None], leaps)
        offered = points + shifts @ self.root.T

        cautious = factors == _STEP_FACTORS.min()
        self.cautious += np.count_nonzero(cautious)
        self.divergences += np.count_nonzero(cautious & ~(gain > -_DIVERGENCE))
        if self.adapting and (factors == 1).any():
            chances = np.nan_to_num(np.exp(np.minimum(gain[factors == 1], 0)))
            self.step = min(max(self.step * math.exp(1.5 * (chances.mean() - 0.7)), 1e-6), 1.5)
        density = self.target.admit(offered, density)
        return offered, density, np.where(density > -np.inf, gain, -np.inf)
