"""The accept-or-reject step that all our moves share."""

from typing import Any

import emcee
import numpy as np

from core.arrays import Array
from core.sample.target import Target


class MetropolisMove(emcee.moves.Move):
    name = ""

    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        self.target, self.rng = target, rng
        self.proposed = self.accepted = 0

    @property
    def acceptance(self) -> float:
        return self.accepted / max(self.proposed, 1)

    def offer(self, points: Array, log_density: Array) -> tuple[Array, Array, Array]:
        """New points, the target's log density at them, and the log odds of accepting each."""
        raise NotImplementedError

    def on_accept(self, accepted: Array, points: Array) -> None:
        """For a move that remembers something about the walkers."""

    @np.errstate(all="ignore")
    def propose(self, model: Any, state: emcee.State) -> tuple[emcee.State, Array]:
        points, log_density, log_odds = self.offer(state.coords, state.log_prob)
        accepted = log_odds > -self.rng.standard_exponential(len(points))
        state.coords = np.where(accepted[:, None], points, state.coords)
        state.log_prob = np.where(accepted, log_density, state.log_prob)
        self.proposed += len(points)
        self.accepted += int(np.count_nonzero(accepted))
        self.on_accept(accepted, state.coords)
        return state, accepted
