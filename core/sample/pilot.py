"""Tries a proposal on a target by importance sampling, and refits it until it is good."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from core import progress
from core.arrays import Array
from core.deadline import Deadline
from core.model import Model
from core.sample.bend import FEW_COORDINATES, Bend
from core.sample.fitting import fit_best
from core.sample.population import effective_share, resample
from core.sample.proposal import Proposal, normalised
from core.sample.target import Target

FINE = 0.96  # an effective share at which the proposal has the target's shape, tails and all
_FINE_FOR_MANY = 0.87  # coordinates, whose many slight bends add up
_FAIR = 0.7  # one that a mixture would hardly improve
_FEWEST_DRAWS = 256
_DRAWS_PER_COEFFICIENT = 3
_MOST_COEFFICIENTS = 850  # the fit takes time as their cube
_MOST_REFIT_DRAWS = 20_000


@dataclass(frozen=True)
class Pilot:
    """The second half of the points are the opposites of the first."""

    proposal: Proposal
    points: Array
    log_density: Array
    log_proposal: Array

    @cached_property
    def weights(self) -> Array:
        return normalised(self.log_density - self.log_proposal)

    @property
    def rugged(self) -> bool:
        """Whether the target is so far from normal that the proposal was given heavier tails."""
        return self.proposal.heavy > Proposal.heavy

    @cached_property
    def share(self) -> float:
        return effective_share(self.weights)

    @property
    def acceptance(self) -> float:
        """That of an independence sampler: one less the Gini coefficient of the weights."""
        count = len(self.weights)
        return float(np.sort(self.weights) @ (2 * np.arange(count, 0, -1) - 1) / count)

    def pairs(self, chosen: Array) -> tuple[Array, Array, Array]:
        """Those points and then their opposites, with the target's and the proposal's density."""
        both = np.append(chosen, chosen - len(self.points) // 2)
        return self.points[both], self.log_density[both], self.log_proposal[both]

    def resampled(self, rng: np.random.Generator, count: int = 0) -> Array:
        """Rough draws of the target."""
        return self.points[resample(self.weights, count or len(self.points), rng)]


@np.errstate(all="ignore")
def try_proposal(
    target: Target,
    proposal: Proposal,
    count: int,
    rng: np.random.Generator,
    fewest: int = _FEWEST_DRAWS,
) -> Pilot:
    progress.creep()
    points = proposal.draw_pairs(rng, (max(count, fewest) + 1) // 2)
    return Pilot(proposal, points, target.log_density(points), proposal.log_density(points))


def fit_proposal(
    model: Model,
    target: Target,
    laplace: Proposal,
    count: int,
    rng: np.random.Generator,
    deadline: Deadline,
    rounds: int = 3,
    fewest: int = _FEWEST_DRAWS,
) -> Pilot:
    """The normal at a lone peak is bent to the target in up to so many rounds. The pilot has at
    least `count` draws."""
    normal, scales = _scales_first(model, laplace)
    bend = Bend.none(model.fixed, scales)
    if len(laplace.weights) > 1 or bend.coefficients > _MOST_COEFFICIENTS:
        return _shifted(target, laplace, max(count, min(16 * model.fixed, 2048)), rng)
    pilots = [try_proposal(target, normal, _DRAWS_PER_COEFFICIENT * bend.coefficients, rng, fewest)]
    few = model.fixed <= FEW_COORDINATES
    for _ in range(rounds):
        points, log_density, log_source = (
            np.concatenate([getattr(each, part) for each in pilots])
            for part in ("points", "log_density", "log_proposal")
        )
        known = log_density > -np.inf
        if deadline.passed or known.sum() < 2 * bend.coefficients:
            break
        standard = normal.whitening[0][0].T @ (points[known] - normal.means).T
        bend = bend.fitted(standard, log_density[known], log_source[known])
        # Where the first fit fell short, wider draws show the next one more of the tails.
        heavy = 0.15 if few and len(pilots) > 1 else normal.heavy
        proposal = replace(normal.bent(bend, rng), heavy=heavy)
        pilots.append(try_proposal(target, proposal, max(count, bend.coefficients), rng, fewest))
        earlier, share = (each.share for each in pilots[-2:])
        if share > (_FAIR if len(pilots) > 2 else FINE if few else _FINE_FOR_MANY):
            return pilots[-1]
        if len(pilots) > 2 and share < earlier + 0.04:
            break
    return max(pilots, key=lambda pilot: pilot.share)


def refit_as_mixture(
    target: Target, pilot: Pilot, rng: np.random.Generator, deadline: Deadline
) -> Pilot:
    """For a target that a bent normal does not fit."""
    size = pilot.points.shape[1]
    count = max(1000, 6 * size**2)
    fair = _FAIR if count <= 2000 else 0.5
    if pilot.share > fair or count > _MOST_REFIT_DRAWS or deadline.passed:
        return pilot
    latest = try_proposal(target, replace(pilot.proposal, heavy=0.7), count, rng)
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


def _shifted(target: Target, laplace: Proposal, count: int, rng: np.random.Generator) -> Pilot:
    """Moved to the target's mean, where a bend cannot be had."""
    pilot = try_proposal(target, laplace, count, rng)
    if not pilot.share > 0.3:
        return pilot
    # The plain mean estimates what is known, so subtracting it cancels most of the noise.
    shift = pilot.weights @ pilot.points - pilot.points.mean(axis=0)
    return try_proposal(target, replace(laplace, means=laplace.means + shift), count, rng)


def _scales_first(model: Model, normal: Proposal) -> tuple[Proposal, int]:
    """The same normal, with a root that is triangular in the order in which a bend does best:
    scales, other bounded parameters, and the rest, each the loosest first. Also how many scales."""
    own, root = model.space.free[: model.fixed], normal.roots[0]
    ends = 1 * np.isfinite(model.lower[own]) + np.isfinite(model.upper[own])
    spreads = np.linalg.norm(root, axis=1)
    order = np.lexsort((-spreads, ends == 0, ends != 1))
    turn = np.linalg.qr((root / spreads[:, None])[order].T)[0]
    return Proposal.single(normal.means[0], root @ turn), int((ends == 1).sum())
