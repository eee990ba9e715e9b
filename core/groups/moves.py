"""Exact draws where the integral over the effects is only approximate.

A walker holds the fixed coordinates φ and deviations z, with effects = mode(φ) + R(φ)⁻ᵀ z. If
Laplace's approximation were exact, z would be standard normal whatever φ is. It is nearly so, and
the two can therefore move in turn: there is no funnel, however much or little the data says. The
moves are accepted by the true joint density, so the approximation's error costs time alone.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import emcee
import numpy as np

from core.arrays import Array
from core.groups.elimination import factorise
from core.groups.joint import Joint, in_parallel
from core.groups.laplace import Mode, find_mode
from core.sample.moves.hamiltonian import leapfrog
from core.sample.proposal import Proposal, fit_normal
from core.sample.target import Target

_MOST_LEAPS = 32
_DIVERGENCE = 1000.0  # an error in energy, in nats
_CAUTIOUS_SHARE = 0.15  # of the walkers take short steps, which get away from a steep wall


class _Batch:
    """Some walkers' fixed parameters, and the approximation that those give."""

    def __init__(self, joint: Joint, points: Array, anchor: Array, offset: Array | None) -> None:
        self.joint, self.theta = joint, joint.parameters(points)
        self.centre = mode = find_mode(joint, self.theta, anchor)
        self.log_marginal = mode.log_integral + joint.outside.value(self.theta.T)
        if offset is not None:
            effects = mode.effects + mode.factor.colour(np.tile(offset[:, None], len(points)))
            factor = factorise(joint.pattern, joint.expand(self.theta, effects)[2])
            stretch = np.log(mode.factor.diagonal / factor.diagonal).sum(axis=0)
            self.centre = Mode(effects, mode.value - stretch, factor)

    def effects(self, deviations: Array) -> Array:
        return self.centre.effects + self.centre.factor.colour(np.ascontiguousarray(deviations.T))

    def value(self, deviations: Array) -> Array:
        return self.joint.value(self.theta, self.effects(deviations)) - self.centre.value

    def gradient(self, deviations: Array) -> Array:
        """With the value as its first row."""
        value, gradient = self.joint.gradient(self.theta, self.effects(deviations))
        return np.vstack([value - self.centre.value, self.centre.factor.whiten(gradient)])

    def coordinates(self, deviations: Array) -> Array:
        return self.joint.coordinates(self.theta, self.effects(deviations))


class Conditional:
    """The log density of each walker's deviations given its `points`, less that at the mode."""

    def __init__(self, joint: Joint, points: Array, anchor: Array, offset: Array | None) -> None:
        """The search for every mode starts from `anchor`, so that it is a function of φ alone.
        With an `offset`, the centre and the curvature are taken at those deviations from it."""
        self._slices = joint.batches(len(points))
        self._batches = in_parallel(
            lambda some: _Batch(joint, points[some], anchor, offset), self._slices
        )

    @property
    def log_marginal(self) -> Array:
        return np.concatenate([batch.log_marginal for batch in self._batches])

    @property
    def definite(self) -> bool:
        return all(batch.centre.factor.definite.all() for batch in self._batches)

    def value(self, deviations: Array) -> Array:
        return self._gather(_Batch.value, deviations)

    def gradient(self, deviations: Array) -> tuple[Array, Array]:
        found = self._gather(_Batch.gradient, deviations)
        return found[:, 0], found[:, 1:]

    def coordinates(self, deviations: Array) -> Array:
        """The model's own coordinates of the effects."""
        return self._gather(_Batch.coordinates, deviations)

    def adopt(self, other: "Conditional", chosen: Array) -> None:
        for some, mine, theirs in zip(self._slices, self._batches, other._batches, strict=True):
            walkers = np.flatnonzero(chosen[some])
            mine.theta[:, walkers] = theirs.theta[:, walkers]
            mine.log_marginal[walkers] = theirs.log_marginal[walkers]
            mine.centre.put(walkers, theirs.centre.take(walkers))

    def _gather(self, method: Callable[[_Batch, Array], Array], deviations: Array) -> Array:
        pairs = list(zip(self._batches, self._slices, strict=True))
        return np.hstack(in_parallel(lambda pair: method(pair[0], deviations[pair[1]]), pairs)).T


class EffectsMove(emcee.moves.Move):
    """Moves φ with z held, then z along a Hamiltonian trajectory.

    `fixed` is the target of φ under the approximation. With the conditional it makes the target
    prior(φ) × marginal(φ)^(β − 1) × joint(φ, effects), which is the posterior at β = 1. The move
    keeps its walkers' z and modes, and hands emcee the model's own coordinates.
    """

    name = "laplace_hamiltonian"

    @np.errstate(all="ignore")
    def __init__(
        self,
        joint: Joint,
        fixed: Target,
        proposal: Proposal,
        points: Array,
        rng: np.random.Generator,
    ) -> None:
        self.joint, self.fixed, self.points, self.rng = joint, fixed, points, rng
        self._anchor = find_mode(joint, joint.parameters(points[:1])).effects[:, 0]
        self._offset: Array | None = None
        self._conditional = Conditional(joint, points, self._anchor, None)
        self._log_fixed = self._density(points, self._conditional)
        self._deviations, self._log_rest = (
            np.zeros((joint.size, len(points))).T,
            np.zeros(len(points)),
        )
        self.adapting = True  # the step and the stride
        self.step = min(1.3 * joint.size**-0.25, 0.8)
        self.cautious = self.divergences = 0  # trajectories at a short step; those that failed

        # Each walker leaps to a draw of the proposal, or else strides part of the way to one.
        self.leaping, self.stride = 0.5, min(0.7, 1.5 / math.sqrt(max(points.shape[1], 1)))
        self.leaps = self.landed = 0
        self.use(proposal)

    def use(self, proposal: Proposal) -> None:
        self.proposal, self.leaps, self.landed = proposal, 0, 0
        normal = proposal
        if len(proposal.weights) > 1:
            sample = proposal.draw(self.rng, 200 * self.points.shape[1])
            normal = fit_normal(sample, np.full(len(sample), 1 / len(sample)))
        self._normal = replace(normal, heavy=0)

    @np.errstate(all="ignore")
    def recentre(self) -> bool:
        """Once, in warm-up: takes the curvature at the walkers' mean, if that is far from the mode.

        It is where effects multiply each other, for the mode shrinks the many to inflate the few.
        """
        offset = self._deviations.mean(axis=0)
        if not np.abs(offset).max() > 1 + 4 / math.sqrt(len(self.points)):  # 1 sd, beyond noise
            return False
        moved = Conditional(self.joint, self.points, self._anchor, offset)
        deviations = self._deviations - offset
        rest = moved.value(deviations)
        if not (np.isfinite(rest).all() and moved.definite):
            return False
        self._offset, self._conditional = offset, moved
        self._deviations, self._log_rest = deviations, rest
        return True

    @property
    def state(self) -> tuple[Array, Array]:
        """The model's own coordinates, and the log density of φ and z."""
        effects = self._conditional.coordinates(self._deviations)
        return np.hstack([self.points, effects]), self._log_fixed + self._log_rest

    @np.errstate(all="ignore")
    def propose(self, model: Any, state: emcee.State) -> tuple[emcee.State, Array]:
        if self.points.size:
            self._move_fixed()
        accepted = self._move_deviations()
        state.coords, state.log_prob = self.state
        return state, accepted

    def _density(self, points: Array, conditional: Conditional) -> Array:
        values = self.fixed.prior.value(points) + self.fixed.beta * conditional.log_marginal
        return self.fixed.admit(points, values)

    def _move_fixed(self) -> None:
        rng, points, walkers, normal = self.rng, self.points, len(self.points), self._normal
        leaps = rng.random(walkers) < self.leaping
        # A stride leaves the normal as it is (Crank–Nicolson), and a short one is a random walk.
        strides = self.stride * 0.1 ** (rng.random((walkers, 1)) ** 2)
        kept = np.sqrt(1 - strides**2) * (points - normal.means)
        near = normal.means + kept + strides * (normal.draw(rng, walkers) - normal.means)
        offered = np.where(leaps[:, None], self.proposal.draw(rng, walkers), near)
        there, back = (
            np.where(leaps, self.proposal.log_density(each), normal.log_density(each))
            for each in (offered, points)
        )

        conditional = Conditional(self.joint, offered, self._anchor, self._offset)
        log_fixed, rest = self._density(offered, conditional), conditional.value(self._deviations)
        log_odds = log_fixed + rest - self._log_fixed - self._log_rest + back - there
        accepted = np.isfinite(log_odds) & (log_odds > -rng.standard_exponential(walkers))
        self._conditional.adopt(conditional, accepted)
        self.points = np.where(accepted[:, None], offered, points)
        self._log_fixed = np.where(accepted, log_fixed, self._log_fixed)
        self._log_rest = np.where(accepted, rest, self._log_rest)

        self.leaps += int(leaps.sum())
        self.landed += int(accepted[leaps].sum())
        if self.adapting and not leaps.all():
            self.stride = min(1.0, self.stride * math.exp(accepted[~leaps].mean() - 0.45))

    def _move_deviations(self) -> Array:
        rng, start, walkers = self.rng, self._deviations, len(self.points)
        cautious = rng.random(walkers) < _CAUTIOUS_SHARE
        factors = np.where(cautious, 0.1 ** rng.uniform(0.3, 1.3, walkers), 1)
        steps = self.step * factors * rng.uniform(0.8, 1.2, walkers)
        leaps = min(math.ceil(rng.uniform(1.2, 1.9) / self.step), _MOST_LEAPS)  # a quarter turn
        momenta = rng.standard_normal(start.shape[::-1]).T  # in memory, walkers stay the last axis
        end, rest, gain = leapfrog(
            self._conditional.gradient, start, momenta, steps[:, None], leaps
        )
        accepted = np.isfinite(gain) & (gain > -rng.standard_exponential(walkers))
        self._deviations = np.where(accepted[:, None], end, start)
        self._log_rest = np.where(accepted, rest, self._log_rest)

        self.cautious += int(cautious.sum())
        self.divergences += int((np.isfinite(gain) & (gain < -_DIVERGENCE))[cautious].sum())
        if self.adapting and not cautious.all():
            chances = np.nan_to_num(np.exp(np.minimum(gain[~cautious], 0)))
            self.step = float(np.clip(self.step * math.exp(chances.mean() - 0.8), 1e-4, 0.9))
        return accepted
