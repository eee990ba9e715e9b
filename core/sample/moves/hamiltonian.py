"""Hamiltonian trajectories for all walkers at once (Neal 2011)."""

import math
from collections.abc import Callable

import numpy as np

from core.arrays import Array
from core.sample.moves.metropolis import MetropolisMove
from core.sample.proposal import Proposal, log_sum_exp
from core.sample.target import Target

_MOST_LEAPS = 24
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
    """Each walker takes its scales from a component of `shape` that is near it, so that one step
    size serves the wide and the narrow parts of a target. While `adapting`, that size is tuned."""

    name = "hamiltonian"

    def __init__(
        self, target: Target, rng: np.random.Generator, shape: Proposal, step: float | None = None
    ) -> None:
        super().__init__(target, rng)
        self.shape, self.step = shape, step or 0.8 * shape.means.shape[1] ** -0.25
        self.adapting = False
        self.cautious = self.divergences = 0  # trajectories at the shortest step; those that failed

    def offer(self, points: Array, log_density: Array) -> tuple[Array, Array, Array]:
        rng, surface, walkers = self.rng, self.target.surface, np.arange(len(points))
        nearness = self._log_nearness(points)
        chosen = (nearness + rng.gumbel(size=nearness.shape)).argmax(axis=0)
        roots = self.shape.roots[chosen] if len(nearness) > 1 else self.shape.roots[0]

        def gradient(shifts: Array) -> tuple[Array, Array]:
            values, gradients = surface.gradient(points + _times(shifts, roots.mT))
            return values, _times(gradients, roots)

        factors = rng.choice(_STEP_FACTORS, len(points))
        steps = self.step * factors * rng.uniform(0.8, 1.2, len(points))
        quarter_turn = math.ceil(rng.uniform(1.0, 2.2) / self.step)
        leaps = min(quarter_turn, _MOST_LEAPS // 3 if self.adapting else _MOST_LEAPS)
        momenta = rng.standard_normal(points.shape)
        shifts, density, gain = leapfrog(gradient, 0 * points, momenta, steps[:, None], leaps)
        offered = points + _times(shifts, roots.mT)

        cautious = factors == _STEP_FACTORS.min()
        self.cautious += int(cautious.sum())
        self.divergences += int((cautious & (gain < -_DIVERGENCE) & (gain > -np.inf)).sum())
        if self.adapting and (factors == 1).any():
            chances = np.nan_to_num(np.exp(np.minimum(gain[factors == 1], 0)))
            self.step = min(max(self.step * math.exp(1.5 * (chances.mean() - 0.65)), 1e-6), 1.5)
        density = self.target.admit(offered, density)
        gain += (self._log_nearness(offered) - nearness)[
            chosen, walkers
        ]  # of choosing the way back
        return offered, density, np.where(density > -np.inf, gain, -np.inf)

    def _log_nearness(self, points: Array) -> Array:
        """The log chance of each component, softened so that a trajectory may leave its own."""
        if len(self.shape.weights) == 1:
            return np.zeros((1, len(points)))
        parts = 0.5 * self.shape.log_parts(points)
        return parts - log_sum_exp(parts)


def _times(vectors: Array, matrices: Array) -> Array:
    """Each walker's vector times one matrix, or times its own."""
    return vectors @ matrices if matrices.ndim == 2 else (vectors[:, None] @ matrices)[:, 0]
