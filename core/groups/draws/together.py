"""Hamiltonian trajectories on which the fixed parameters and the effects move together."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from core.arrays import Array
from core.groups.elimination import factorise
from core.groups.joint import Joint
from core.sample.moves.hamiltonian import leapfrog

_NUDGE = 1e-3  # posterior sds
_MOST_LEAPS = 32
_DIVERGENCE = 1000.0  # an error in energy, in nats
_CAUTIOUS_SHARE = 0.15  # of the walkers take short steps, which get away from a steep wall


@dataclass
class Trajectories:
    """Hamiltonian trajectories on a density that is roughly standard normal."""

    step: float
    cautious: int = 0  # how many took short steps
    divergences: int = 0  # how many of those failed

    def follow(
        self,
        gradient: Callable[[Array], tuple[Array, Array]],
        start: Array,
        rng: np.random.Generator,
        adapting: bool,
    ) -> tuple[Array, Array]:
        """The end points, and which to accept."""
        walkers = len(start)
        cautious = rng.random(walkers) < _CAUTIOUS_SHARE
        factors = np.where(cautious, 0.1 ** rng.uniform(0.3, 1.3, walkers), 1)
        steps = self.step * factors * rng.uniform(0.8, 1.2, walkers)
        leaps = min(math.ceil(rng.uniform(1.2, 1.9) / self.step), _MOST_LEAPS)  # a quarter turn
        momenta = rng.standard_normal(start.shape[::-1]).T  # in memory, walkers stay the last axis
        end, _, gain = leapfrog(gradient, start, momenta, steps[:, None], leaps)
        self.cautious += int(cautious.sum())
        self.divergences += int((np.isfinite(gain) & (gain < -_DIVERGENCE))[cautious].sum())
        if adapting and not cautious.all():
            chances = np.nan_to_num(np.exp(np.minimum(gain[~cautious], 0)))
            self.step = float(np.clip(self.step * math.exp(chances.mean() - 0.8), 1e-4, 0.9))
        return end, np.isfinite(gain) & (gain > -rng.standard_exponential(walkers))


class Together:
    """The log posterior of shifts from a place, in units that would make it standard normal if it
    were normal. A place is walkers × (fixed coordinates, then standard effects).

    The curvature is taken at the walkers' mean, for the mode can be far from where they are: with
    effects that multiply each other, it shrinks the many to inflate the few.
    """

    def __init__(self, joint: Joint, places: Array, root: Array) -> None:
        """`root` is a square root of the fixed coordinates' covariance."""
        self.joint, self.root, self.size = joint, root, len(root)
        point, effects = np.split(places.mean(axis=0), [self.size])
        theta = joint.parameters(np.vstack([point, point + _NUDGE * root.T]))
        self.factor = factorise(joint.pattern, joint.expand(theta[:, :1], effects[:, None])[2])
        forces = np.hstack(
            [joint.gradient(theta[:, [k]], effects[:, None])[2] for k in range(self.size + 1)]
        )
        # How the effects follow the fixed coordinates, in their own units.
        self.following = self.factor.whiten((forces[:, 1:] - forces[:, :1]) / _NUDGE)

    def shifted(self, places: Array, shifts: Array) -> Array:
        fixed, own = shifts.T[: self.size], shifts.T[self.size :]
        effects = self.factor.colour(own + self.following @ fixed)
        return places + np.vstack([self.root @ fixed, effects]).T

    def gradient(self, starts: Array, shifts: Array) -> tuple[Array, Array]:
        """The log posterior at the shifted places, and its gradient by the shifts."""
        places = self.shifted(starts, shifts)
        joint, points = self.joint, places[:, : self.size]
        theta, effects = joint.parameters(points), np.ascontiguousarray(places.T[self.size :])
        parts = joint.each(
            lambda some: joint.gradient(theta[:, some], effects[:, some]),
            joint.batches(len(places)),
        )
        value, by_theta, by_effects = map(np.hstack, zip(*parts, strict=True))
        outside, outside_slopes = joint.outside.gradient(theta.T)
        prior, prior_slopes = joint.prior.gradient(points)
        by_points = joint.space.pull_back(points, by_theta.T + outside_slopes) + prior_slopes
        own = self.factor.whiten(by_effects)
        fixed = (by_points @ self.root).T + self.following.T @ own
        return value + outside + prior, np.vstack([fixed, own]).T
