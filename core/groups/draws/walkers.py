"""Walkers that hold the fixed coordinates φ and deviations z: effects = mode(φ) + R(φ)⁻ᵀ z.

The mode and the root R of the precision are a guide's. If it were exact, z would be standard normal
whatever φ is. So the two can move in turn, with no funnel, however much or little the data says.
"""

from dataclasses import dataclass

import numpy as np

from core.arrays import Array
from core.groups.joint import Joint
from core.groups.laplace import Mode, Patience, find_mode
from core.groups.parallel import even_cut
from core.groups.shares import Shares
from core.sample.target import Target

_ROUGH = 0.1  # nats by which a guide's search may stop short of its mode


@dataclass(frozen=True, eq=False)
class Density:
    """prior(φ) × marginal(φ)^(β − 1) × joint(φ, effects), which is the posterior at β = 1.

    `fixed` is the target of φ under Laplace's approximation. Below β = 1 the guide is `joint`
    itself, which gives the marginal too. Each search for a mode starts from `anchor`, so that it is
    a function of φ alone.
    """

    joint: Joint
    fixed: Target
    shares: Shares
    guide: Joint
    anchor: Array

    def at(
        self, points: Array, deviations: Array | None, effects: Array | None = None
    ) -> "Walkers":
        """Walkers with these deviations, or else with these standard effects."""
        theta, beta = self.joint.parameters(points), self.fixed.beta
        mode = find_mode(self.guide, theta, self.anchor, Patience(_ROUGH if beta == 1 else 0))
        if deviations is None:
            deviations = mode.factor.uncolour(effects - mode.effects)
        rest = self.fixed.prior.value(points) + beta * self.joint.outside.value(theta.T)
        rest += beta * mode.log_integral - mode.value if beta != 1 else mode.log_volume
        pooled = self.shares.pooled(theta)
        shares = self.shares(theta, pooled, mode.at(deviations))
        return Walkers(
            points, theta, pooled, mode, deviations, shares, self.fixed.admit(points, rest)
        )


@dataclass(frozen=True, kw_only=True)
class Guided(Target):
    """φ's posterior as a guide has it: the mean joint density at two opposite deviations, times the
    guide's volume. That is a lower bound, but for noise, and errs only as the guide's error
    squared. It costs a small part of a search for the mode. Its `surface` is still Laplace's."""

    density: Density
    signs: Array  # the deviations, as effects × 1
    shift: float = 0  # to the level of `surface`

    def log_density(self, points: Array) -> Array:
        density, joint = self.density, self.density.joint

        def batch(some: slice) -> Array:
            one = density.at(points[some], np.repeat(self.signs, some.stop - some.start, axis=1))
            other = density.shares(one.theta, one.pooled, one.mode.at(-one.deviations))
            return (one.log_density + one.rest + other.sum(axis=0)) / 2

        batches = even_cut(len(points), density.shares.walkers)
        return self.admit(points, np.concatenate(joint.each(batch, batches)) + self.shift)


@dataclass(eq=False)
class Walkers:
    """The log density of φ and z is `rest` plus the `shares`. Walkers are the last axis of all but
    `points`."""

    points: Array
    theta: Array
    pooled: list[Array]
    mode: Mode
    deviations: Array
    shares: Array
    rest: Array

    @property
    def effects(self) -> Array:
        return self.mode.at(self.deviations)

    @property
    def log_density(self) -> Array:
        return self.rest + self.shares.sum(axis=0)

    def adopt(self, other: "Walkers", chosen: Array) -> None:
        self.points = np.where(chosen[:, None], other.points, self.points)
        self.theta = np.where(chosen, other.theta, self.theta)
        self.pooled = [
            np.where(chosen, *pair) for pair in zip(other.pooled, self.pooled, strict=True)
        ]
        self.mode = self.mode.mixed(other.mode, chosen)
        if other.deviations is not self.deviations:
            self.deviations = np.where(chosen, other.deviations, self.deviations)
        self.shares = np.where(chosen, other.shares, self.shares)
        self.rest = np.where(chosen, other.rest, self.rest)
