"""Exact draws where the integral over the effects is only approximate.

A walker holds the fixed coordinates φ and the effects' deviations z from Laplace's approximation.
The two are nearly independent, so they can move in turn: there is no funnel, however much or little
the data says. Every move is accepted by the true joint density, so the approximation's error costs
time alone.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import emcee
import numpy as np

from core.arrays import Array
from core.groups.conditional import Conditional
from core.groups.joint import Joint
from core.groups.laplace import find_mode
from core.groups.together import Together
from core.sample.moves.hamiltonian import leapfrog
from core.sample.proposal import Proposal, fit_normal
from core.sample.target import Target

_MOST_LEAPS = 32
_DIVERGENCE = 1000.0  # an error in energy, in nats
_CAUTIOUS_SHARE = 0.15  # of the walkers take short steps, which get away from a steep wall
# Of the steps, where φ and the effects move together at all:
_TOGETHER_SHARE, _HELD_SHARE = 0.7, 0.3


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
    ) -> tuple[Array, Array, Array]:
        """The end points, the log density there, and which to accept."""
        walkers = len(start)
        cautious = rng.random(walkers) < _CAUTIOUS_SHARE
        factors = np.where(cautious, 0.1 ** rng.uniform(0.3, 1.3, walkers), 1)
        steps = self.step * factors * rng.uniform(0.8, 1.2, walkers)
        leaps = min(math.ceil(rng.uniform(1.2, 1.9) / self.step), _MOST_LEAPS)  # a quarter turn
        momenta = rng.standard_normal(start.shape[::-1]).T  # in memory, walkers stay the last axis
        end, density, gain = leapfrog(gradient, start, momenta, steps[:, None], leaps)
        self.cautious += int(cautious.sum())
        self.divergences += int((np.isfinite(gain) & (gain < -_DIVERGENCE))[cautious].sum())
        if adapting and not cautious.all():
            chances = np.nan_to_num(np.exp(np.minimum(gain[~cautious], 0)))
            self.step = float(np.clip(self.step * math.exp(chances.mean() - 0.8), 1e-4, 0.9))
        return end, density, np.isfinite(gain) & (gain > -rng.standard_exponential(walkers))


class EffectsMove(emcee.moves.Move):
    """Moves φ with z held, then z, or φ and the effects together, along a trajectory.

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
        self._conditional = Conditional(joint, points, self._anchor)
        self._log_fixed = self._density(points, self._conditional)
        self._deviations = np.zeros((joint.size, len(points))).T
        self._log_rest = np.zeros(len(points))

        self.adapting = True  # the steps and the stride
        step = min(1.3 * joint.size**-0.25, 0.8)
        self.trajectories, self._long_trajectories = Trajectories(step), Trajectories(step / 2)
        self.together: Together | None = None
        # Each walker jumps to a draw of the proposal, or else strides part of the way to one.
        self.jumping, self._stride = 0.5, min(0.7, 1.5 / math.sqrt(max(points.shape[1], 1)))
        self.use(proposal)

    def use(self, proposal: Proposal) -> None:
        self.proposal, self._jumps, self._landed = proposal, 0, 0
        normal = proposal
        if len(proposal.weights) > 1:
            sample = proposal.draw(self.rng, 200 * self.points.shape[1])
            normal = fit_normal(sample, np.full(len(sample), 1 / len(sample)))
        self._normal = replace(normal, heavy=0)

    @np.errstate(all="ignore")
    def join(self) -> None:
        """From now on, φ and the effects also move together, scaled to where the walkers are. It
        helps where the approximation is poor. Below β = 1, every leap would need a mode."""
        if self.fixed.beta == 1:
            middle = self.joint.parameters(self.points.mean(axis=0, keepdims=True))
            self._anchor = find_mode(self.joint, middle, self._anchor).effects[:, 0]
            self.together = Together(self.joint, self._places, self._normal.roots[0])

    @property
    def landing(self) -> float:
        """The share of the jumps to the present proposal that were accepted."""
        return self._landed / self._jumps if self._jumps else 1.0

    @property
    def state(self) -> tuple[Array, Array]:
        """The model's own coordinates, and the log density of φ and z."""
        effects = self._conditional.coordinates(self._deviations)
        return np.hstack([self.points, effects]), self._log_fixed + self._log_rest

    @np.errstate(all="ignore")
    def propose(self, model: Any, state: emcee.State) -> tuple[emcee.State, Array]:
        idle = self.together is not None and self.jumping < 0.5  # then it seldom repays its modes
        if self.points.size and (not idle or self.rng.random() < _HELD_SHARE):
            self._move_fixed()
        if self.together and self.rng.random() < _TOGETHER_SHARE:
            accepted = self._move_together(self.together)
        else:
            accepted = self._move_deviations()
        state.coords, state.log_prob = self.state
        return state, accepted

    @property
    def _places(self) -> Array:
        return np.hstack([self.points, self._conditional.effects(self._deviations)])

    def _density(self, points: Array, conditional: Conditional) -> Array:
        values = self.fixed.prior.value(points) + self.fixed.beta * conditional.log_marginal
        return self.fixed.admit(points, values)

    def _move_fixed(self) -> None:
        rng, points, walkers, normal = self.rng, self.points, len(self.points), self._normal
        jumps = rng.random(walkers) < self.jumping
        # A stride leaves the normal as it is (Crank–Nicolson), and a short one is a random walk.
        strides = self._stride * 0.1 ** (rng.random((walkers, 1)) ** 2)
        kept = np.sqrt(1 - strides**2) * (points - normal.means)
        near = normal.means + kept + strides * (normal.draw(rng, walkers) - normal.means)
        offered = np.where(jumps[:, None], self.proposal.draw(rng, walkers), near)
        there, back = (
            np.where(jumps, self.proposal.log_density(each), normal.log_density(each))
            for each in (offered, points)
        )

        conditional = Conditional(self.joint, offered, self._anchor)
        log_fixed, rest = self._density(offered, conditional), conditional.value(self._deviations)
        log_odds = log_fixed + rest - self._log_fixed - self._log_rest + back - there
        accepted = np.isfinite(log_odds) & (log_odds > -rng.standard_exponential(walkers))
        self._accept_fixed(accepted, offered, conditional, log_fixed)
        self._accept_deviations(accepted, self._deviations, rest)

        self._jumps += int(jumps.sum())
        self._landed += int(accepted[jumps].sum())
        if self.adapting and not jumps.all():
            self._stride = min(1.0, self._stride * math.exp(accepted[~jumps].mean() - 0.45))

    def _move_deviations(self) -> Array:
        end, rest, accepted = self.trajectories.follow(
            self._conditional.gradient, self._deviations, self.rng, self.adapting
        )
        self._accept_deviations(accepted, end, rest)
        return accepted

    def _move_together(self, together: Together) -> Array:
        places = self._places
        shifts, _, accepted = self._long_trajectories.follow(
            lambda shifts: together.gradient(together.shifted(places, shifts)),
            np.zeros(places.shape),
            self.rng,
            self.adapting,
        )
        places = np.where(accepted[:, None], together.shifted(places, shifts), places)
        points, effects = np.hsplit(places, [together.size])
        conditional = self._conditional
        if together.size:
            conditional = Conditional(self.joint, points, self._anchor)
            log_fixed = self._density(points, conditional)
            accepted &= np.isfinite(log_fixed)
            self._accept_fixed(accepted, points, conditional, log_fixed)
        deviations = conditional.deviations(effects)
        self._accept_deviations(accepted, deviations, conditional.value(deviations))
        return accepted

    def _accept_fixed(
        self, accepted: Array, points: Array, conditional: Conditional, log_fixed: Array
    ) -> None:
        self._conditional.adopt(conditional, accepted)
        self.points = np.where(accepted[:, None], points, self.points)
        self._log_fixed = np.where(accepted, log_fixed, self._log_fixed)

    def _accept_deviations(self, accepted: Array, deviations: Array, rest: Array) -> None:
        self._deviations = np.where(accepted[:, None], deviations, self._deviations)
        self._log_rest = np.where(accepted, rest, self._log_rest)
