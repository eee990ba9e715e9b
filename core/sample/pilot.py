"""Tries a proposal on a target by importance sampling, and refits it until it is good."""

from dataclasses import dataclass, replace

import numpy as np

from core.arrays import Array
from core.sample.options import Deadline
from core.sample.population import effective_share
from core.sample.proposal import Proposal, fit_best, normalised
from core.sample.target import Target

_FINE = 0.85  # an effective share that refitting would hardly improve
_FEW, _FINE_FOR_FEW = 3, 0.97  # with so few coordinates, a small loss means a missed tail
_MOST_REFIT_DRAWS = 20_000


@dataclass(frozen=True)
class Pilot:
    proposal: Proposal
    points: Array
    log_density: Array
    weights: Array

    @property
    def refitted(self) -> bool:
        """Whether the normal at the peak had to give way to something with heavier tails."""
        return self.proposal.heavy > Proposal.heavy

    @property
    def share(self) -> float:
        return effective_share(self.weights)

    @property
    def acceptance(self) -> float:
        """That of an independence sampler: one less the Gini coefficient of the weights."""
        count = len(self.weights)
        return float(np.sort(self.weights) @ (2 * np.arange(count, 0, -1) - 1) / count)


def try_proposal(target: Target, proposal: Proposal, count: int, rng: np.random.Generator) -> Pilot:
    points = proposal.draw(rng, count)
    log_density = target.log_density(points)
    return Pilot(
        proposal, points, log_density, normalised(log_density - proposal.log_density(points))
    )


def fit_proposal(
    target: Target,
    laplace: Proposal,
    walkers: int,
    rng: np.random.Generator,
    deadline: Deadline,
    refit: bool = True,
) -> Pilot:
    size = laplace.means.shape[1]
    count = max(1000, 6 * size**2)
    fine = _FINE if size > _FEW else _FINE_FOR_FEW
    best = try_proposal(target, laplace, max(256, 2 * walkers, min(16 * size, 2048)), rng)
    if best.share > 0.3:
        # The plain mean estimates what is known, so subtracting it cancels most of the noise.
        shifted = replace(
            laplace, means=laplace.means + best.weights @ best.points - best.points.mean(axis=0)
        )
        if best.share > fine:
            return replace(best, proposal=shifted)
        best = try_proposal(target, shifted, len(best.points), rng)
    if best.share > (fine if count <= 2000 else 0.6) or count > _MOST_REFIT_DRAWS or not refit:
        return best
    latest = try_proposal(target, replace(best.proposal, heavy=0.7), count, rng)
    for _ in range(4):
        damped = np.minimum(latest.weights, np.sort(latest.weights)[-size - 2])  # no few may rule
        if not damped.sum() > 0 or deadline.passed:
            break
        earlier = latest
        latest = try_proposal(
            target, fit_best(latest.points, damped / damped.sum(), rng), count, rng
        )
        if latest.share > 0.75 or latest.share < earlier.share + 0.04:
            return max(earlier, latest, key=lambda pilot: pilot.share)
    return latest
