"""Exact draws where the integral over the effects is only approximate.

A walker holds the fixed coordinates φ and deviations z, with effects = mode(φ) + R(φ)⁻ᵀ z. If
Laplace's approximation were exact, z would be standard normal whatever φ is. It is nearly so, and
the two can therefore move in turn: there is no funnel, however much or little the data says. The
moves are accepted by the true joint density, so the approximation's error costs time alone.
"""

import math
from dataclasses import replace
from typing import Any

import emcee
import numpy as np
from scipy import sparse

from core.arrays import Array
from core.groups.joint import Joint, in_parallel
from core.groups.laplace import find_mode
from core.kernel.surface import Total
from core.sample.moves import HamiltonianMove
from core.sample.proposal import Proposal, fit_normal
from core.sample.target import Target


class _Batch:
    """Some walkers' fixed parameters, and the approximation that those give."""

    def __init__(self, joint: Joint, points: Array, anchor: Array) -> None:
        self.joint, self.theta = joint, joint.parameters(points)
        self.mode = find_mode(joint, self.theta, anchor)

    @property
    def log_marginal(self) -> Array:
        return self.mode.log_integral + self.joint.outside.value(self.theta.T)

    def effects(self, deviations: Array) -> Array:
        return self.mode.effects + self.mode.factor.colour(np.ascontiguousarray(deviations.T))

    def value(self, deviations: Array) -> Array:
        return self.joint.value(self.theta, self.effects(deviations)) - self.mode.value

    def gradient(self, deviations: Array) -> Array:
        """With the value as its first row."""
        value, gradient = self.joint.gradient(self.theta, self.effects(deviations))
        return np.vstack([value - self.mode.value, self.mode.factor.whiten(gradient)])

    def coordinates(self, deviations: Array) -> Array:
        return self.joint.coordinates(self.theta, self.effects(deviations))


class Conditional:
    """The log density of each walker's deviations given its `points`, less that at the mode."""

    def __init__(self, joint: Joint, points: Array, anchor: Array) -> None:
        """The search for every mode starts from `anchor`, so that it is a function of φ alone."""
        self._slices = joint.batches(len(points))
        self._batches = in_parallel(lambda some: _Batch(joint, points[some], anchor), self._slices)

    @property
    def log_marginal(self) -> Array:
        return np.concatenate([batch.log_marginal for batch in self._batches])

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
            mine.mode.put(walkers, theirs.mode.take(walkers))

    def _gather(self, method: Any, deviations: Array) -> Array:
        pairs = list(zip(self._batches, self._slices, strict=True))
        return np.hstack(in_parallel(lambda pair: method(pair[0], deviations[pair[1]]), pairs)).T


class EffectsMove(HamiltonianMove):
    """Moves φ with z held, then z along a Hamiltonian trajectory.

    `fixed` is the target of φ under the approximation. With the conditional it makes the target
    prior(φ) × marginal(φ)^(β − 1) × joint(φ, effects), which is the posterior at β = 1.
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
        self.joint, self.fixed, self.points = joint, fixed, points
        self._anchor = find_mode(joint, joint.parameters(points[:1])).effects[:, 0]
        self._conditional = Conditional(joint, points, self._anchor)
        if not np.isfinite(self._conditional.log_marginal).all():
            self._anchor = joint.start  # from there, `fixed` found a mode at each of the points
            self._conditional = Conditional(joint, points, self._anchor)
        self._log_fixed = self._density(points, self._conditional)
        self._deviations = emcee.State(np.zeros((len(points), joint.size)), np.zeros(len(points)))
        target = Target(self._conditional, Total([]))  # type: ignore[arg-type]
        super().__init__(target, rng, sparse.eye_array(joint.size), joint.size**-0.25)

        # Each walker leaps to a draw of the proposal, or else strides part of the way to one.
        self.leaping, self.stride = 0.5, min(0.7, 1.5 / math.sqrt(max(points.shape[1], 1)))
        self.leaps = self.landed = 0
        self.use(proposal)

    def use(self, proposal: Proposal) -> None:
        self.proposal, self.leaps, self.landed = proposal, 0, 0
        if self.points.size:
            sample = proposal.draw(self.rng, 200 * self.points.shape[1])
            normal = proposal
            if len(proposal.weights) > 1:
                normal = fit_normal(sample, np.full(len(sample), 1 / len(sample)))
            self._normal = replace(normal, heavy=0)

    @property
    def state(self) -> tuple[Array, Array]:
        """The model's own coordinates, and the log density of φ and z."""
        effects = self._conditional.coordinates(self._deviations.coords)
        return np.hstack([self.points, effects]), self._log_fixed + self._deviations.log_prob

    @np.errstate(all="ignore")
    def propose(self, model: Any, state: emcee.State) -> tuple[emcee.State, Array]:
        if self.points.size:
            self._move_fixed()
        _, accepted = super().propose(model, self._deviations)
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

        conditional, deviations = Conditional(self.joint, offered, self._anchor), self._deviations
        log_fixed, rest = self._density(offered, conditional), conditional.value(deviations.coords)
        log_odds = log_fixed + rest - self._log_fixed - deviations.log_prob + back - there
        accepted = np.isfinite(log_odds) & (log_odds > -rng.standard_exponential(walkers))
        self._conditional.adopt(conditional, accepted)
        self.points = np.where(accepted[:, None], offered, points)
        self._log_fixed = np.where(accepted, log_fixed, self._log_fixed)
        deviations.log_prob = np.where(accepted, rest, deviations.log_prob)

        self.leaps += int(leaps.sum())
        self.landed += int(accepted[leaps].sum())
        if self.adapting and not leaps.all():
            self.stride = min(1.0, self.stride * math.exp(accepted[~leaps].mean() - 0.45))
