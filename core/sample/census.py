"""Weighted points from all over a target. Being drawn far too widely, they show the remote parts
that hold little of the mass but much of a variance, which a short run would seldom visit."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.arrays import Array
from core.model import Model
from core.sample.pilot import Pilot
from core.sample.population import Population
from core.sample.proposal import log_sum_exp

LONGEST_WAIT = 30  # steps; beyond this, a proposal's tails are too light to trust
PARAMETERS, LOG_DENSITY = slice(-1), slice(-1, None)  # whose variances are in question
_SLIGHT = 0.01  # of the mass, or of a variance
_REMOTE, _VISITS = 0.3, 8  # a share of a variance, and the draws that should fall there
_MOST_DRAWS, _MOST_CELLS = 40_000, 100_000_000  # the second is draws × rows


@dataclass(frozen=True)
class Census:
    model: Model
    points: Array
    log_density: Array
    weights: Array

    @classmethod
    def of(cls, model: Model, population: Population) -> "Census":
        count = len(population.points)
        return cls(model, population.points, population.log_density, np.full(count, 1 / count))

    @cached_property
    @np.errstate(all="ignore")
    def _squares(self) -> Array:
        """Of the distances from the mean, in sds: the parameters and the log density × points."""
        values = np.vstack([self.model.space.constrain(self.points).T, self.log_density])
        values = np.where(self.weights > 1e-14, values, values[:, [self.weights.argmax()]])
        squares = (values - (values @ self.weights)[:, None]) ** 2
        squares /= (squares @ self.weights)[:, None]
        return np.where(np.isfinite(squares), squares, 1)

    @cached_property
    def stakes(self) -> Array:
        """Each point's largest share in the mass or in a variance."""
        return self.weights * self._squares.max(axis=0, initial=1)

    def draws_needed(self, which: slice) -> float:
        """For a run to visit the farthest parts that hold a good share of a variance."""
        rarest = 1.0
        for squares in self._squares[which]:
            masses = self.weights[order := np.argsort(-squares)]
            held = (masses * squares[order]).cumsum()
            rarest = min(rarest, float(np.interp(_REMOTE, held, masses.cumsum())))
        return min(_VISITS / rarest, _MOST_DRAWS, _MOST_CELLS / self.model.rows.rows)

    def rare_error(self, draws: int) -> float:
        """Of the mean log density in so many draws, from their few visits to its lowest parts.
        Opposite draws make those visits together."""
        order = np.argsort(self.log_density)
        order = order[self.weights[order] > 0]
        heights, masses = self.log_density[order], self.weights[order]
        held = (masses * (heights - masses @ heights) ** 2).cumsum()
        return math.sqrt(2 * np.interp(_VISITS / draws, [0, *masses.cumsum()], [0, *held]) / draws)

    def is_covered_by(self, pilot: Pilot, log_proposal: Array | None = None) -> bool:
        """Whether all that matters lies where its proposal goes often enough. `log_proposal` is
        at these points, if that is known."""
        if log_proposal is None:
            log_proposal = pilot.proposal.log_density(self.points)
        with np.errstate(invalid="ignore"):
            covered = self.log_density - log_proposal < log_mass(pilot) + math.log(LONGEST_WAIT)
        return bool(self.stakes @ ~covered < _SLIGHT)


@np.errstate(invalid="ignore")
def log_mass(pilot: Pilot) -> float:
    """The target's, as far as the proposal covers it."""
    ratios = np.fmax(pilot.log_density - pilot.log_proposal, -np.inf)
    return float(log_sum_exp(ratios)) - math.log(len(ratios))
