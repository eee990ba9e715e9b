"""Metropolis steps for the fixed coordinates, on which the effects keep their deviations."""

from dataclasses import replace

import numpy as np

from core.arrays import Array
from core.groups.draws.walkers import Density, Walkers
from core.sample.proposal import Proposal, fit_normal


class Offers:
    """Each method moves some of the walkers, and gives how many."""

    def __init__(self, proposal: Proposal, rng: np.random.Generator) -> None:
        self.proposal = normal = proposal
        if len(proposal.weights) > 1:
            sample = proposal.draw(rng, 200 * proposal.means.shape[1])
            normal = fit_normal(sample, np.full(len(sample), 1 / len(sample)))
        self.normal = replace(normal, heavy=0)

    def jump(
        self, walkers: Walkers, density: Density, rng: np.random.Generator, opposite: bool
    ) -> int:
        """To draws of the proposal."""
        points, proposal = walkers.points, self.proposal
        offered = proposal.opposite(points, rng) if opposite else proposal.draw(rng, len(points))
        return _offer(walkers, density, offered, proposal, rng)

    def stride(
        self, walkers: Walkers, density: Density, rng: np.random.Generator, longest: float
    ) -> int:
        """It leaves the normal as it is (Crank–Nicolson), and a short one is a random walk."""
        points, normal = walkers.points, self.normal
        strides = longest * 0.1 ** (rng.random((len(points), 1)) ** 2)
        kept = np.sqrt(1 - strides**2) * (points - normal.means)
        offered = normal.means + kept + strides * (normal.draw(rng, len(points)) - normal.means)
        return _offer(walkers, density, offered, normal, rng)


def _offer(
    walkers: Walkers, density: Density, offered: Array, source: Proposal, rng: np.random.Generator
) -> int:
    """A move that would leave `source` as it is."""
    there, back = source.log_density(np.vstack([offered, walkers.points])).reshape(2, -1)
    other = density.at(offered, walkers.deviations)
    log_odds = (found := other.log_density) - walkers.log_density + back - there
    accepted = (log_odds > -rng.standard_exponential(len(found))) & np.isfinite(found)
    walkers.adopt(other, accepted)
    return int(accepted.sum())
