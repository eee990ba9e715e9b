"""Exact draws where the integral over the effects is only approximate.

Every step is accepted by the true joint density, so the approximation's error costs time alone.
"""

import math
from dataclasses import replace
from typing import Any

import emcee
import numpy as np

from core.arrays import Array
from core.groups.draws.tiers import tiers
from core.groups.draws.together import Together, Trajectories
from core.groups.draws.walkers import Density, Walkers
from core.groups.guide import fit_guide
from core.groups.joint import Joint
from core.groups.laplace import find_mode
from core.groups.parallel import BLOCK_CELLS, even_cut
from core.groups.shares import Shares
from core.sample.proposal import Proposal, fit_normal
from core.sample.target import Target

_TOGETHER_SHARE = 0.7  # of the steps, where φ and the effects move together at all
_GUIDE_WALKERS = 48  # over which a guide is fitted
_NOISY = 0.8  # nats²


class EffectsMove(emcee.moves.Move):
    """Moves the fixed coordinates φ with the deviations z held, and then z. It keeps its own
    `Walkers`, in batches, and hands emcee the model's own coordinates."""

    name = "guided_metropolis"

    @np.errstate(all="ignore")
    def __init__(
        self,
        joint: Joint,
        fixed: Target,
        proposal: Proposal,
        points: Array,
        rng: np.random.Generator,
    ) -> None:
        """`points` are draws of `fixed`, which is φ's target under Laplace's approximation."""
        self.joint, self.fixed, self.rng = joint, fixed, rng
        self.adapting = True  # the strides and the steps
        self.jumps = 1  # of φ in a step, to draws of the proposal
        self.striding = 0.5  # the share of steps in which φ also takes a local stride
        self.pairing = False  # whether every second step goes to the opposite side
        self._opposite = False
        self.together: Together | None = None
        self.trajectories = Trajectories(min(0.65 * joint.size**-0.25, 0.4))
        self._stride = min(0.7, 1.5 / math.sqrt(max(points.shape[1], 1)))

        self._sets, self._tiers = tiers(joint.pattern, joint.concave)
        theta = joint.parameters(points.mean(axis=0, keepdims=True))
        if not (mode := find_mode(joint, theta)).factor.definite[0]:
            mode = find_mode(joint, theta := joint.parameters(points[:1]))
        self._anchor, guide = mode.effects[:, 0], joint
        if fixed.beta == 1:
            noise = rng.standard_normal((joint.size, _GUIDE_WALKERS // 2))
            effects = mode.at(np.hstack([noise, -noise]))
            guide = fit_guide(joint, theta.repeat(_GUIDE_WALKERS, axis=1), effects)
        self._follow(guide, points, None)
        for _ in range(2):
            self._move_deviations()
        self.use(proposal)

    @np.errstate(all="ignore")
    def reguide(self) -> None:
        """Fits the guide to where the walkers are. Where that leaves jumps much noisier than the
        true modes do, those take its place, dear as they are."""
        joint, points, effects = self.joint, self.points, self._effects
        if self.fixed.beta != 1 or not joint.has_guide:
            return
        some = slice(_GUIDE_WALKERS)
        guide = fit_guide(joint, joint.parameters(points[some]), effects[:, some])
        self._follow(guide, points, effects)
        if (noise := self._noise()) > _NOISY:
            self._follow(joint, points, effects)
            if not 2 * self._noise() < noise:
                self._follow(guide, points, effects)

    def use(self, proposal: Proposal) -> None:
        self.proposal, self._jumped, self._landed = proposal, 0, 0
        normal = proposal
        if len(proposal.weights) > 1:
            sample = proposal.draw(self.rng, 200 * proposal.means.shape[1])
            normal = fit_normal(sample, np.full(len(sample), 1 / len(sample)))
        self._normal = replace(normal, heavy=0)

    @np.errstate(all="ignore")
    def join(self) -> None:
        """From now on, φ and the effects also move together, scaled to where the walkers are. It
        helps where the approximation is poor. Below β = 1, every leap would need a mode."""
        if self.fixed.beta == 1:
            self.together = Together(self.joint, self._places, self._normal.roots[0])

    @property
    def landing(self) -> float:
        """The share of the jumps to the present proposal that were accepted."""
        return self._landed / self._jumped if self._jumped else 1.0

    @property
    def shortest_stride(self) -> float:
        """Of any set of deviations. At 1, all are drawn afresh."""
        return min(float(tier.strides.min()) for tier in self._tiers)

    @property
    def points(self) -> Array:
        return np.vstack([batch.points for batch in self._batches])

    @property
    def state(self) -> tuple[Array, Array]:
        """The model's own coordinates, and the log density of φ and z."""
        coordinates = self.joint.coordinates
        effects = self.joint.each(lambda b: coordinates(b.theta, b.effects).T, self._batches)
        log_density = np.concatenate([batch.log_density for batch in self._batches])
        return np.hstack([self.points, np.vstack(effects)]), log_density

    @np.errstate(all="ignore")
    def propose(self, model: Any, state: emcee.State) -> tuple[emcee.State, Array]:
        self._opposite = self.pairing and not self._opposite
        if self.proposal.means.size:
            for _ in range(1 if self._opposite else self.jumps):
                self._jump()
            if self.rng.random() < self.striding:
                self._take_stride()
        if self.together and self.rng.random() < _TOGETHER_SHARE:
            self._move_together(self.together)
        self._move_deviations()
        before, (state.coords, state.log_prob) = state.log_prob, self.state
        return state, state.log_prob != before

    @property
    def _effects(self) -> Array:
        return np.hstack([batch.effects for batch in self._batches])

    @property
    def _places(self) -> Array:
        return np.hstack([self.points, self._effects.T])

    def _follow(self, guide: Joint, points: Array, effects: Array | None) -> None:
        """Takes up a guide. Without `effects`, they start at its modes."""
        most = -(-len(points) // 2) if self.joint.large else len(points)  # a batch for each core
        self._slices = even_cut(len(points), min(most, guide.walkers_in(BLOCK_CELLS // 2)))
        shares = Shares(self.joint, self._sets, self._slices[0].stop)
        self._density = density = Density(self.joint, self.fixed, shares, guide, self._anchor)
        self._rngs = self.rng.spawn(len(self._slices))

        def place(some: slice) -> Walkers:
            if effects is None:
                return density.at(points[some], np.zeros((guide.size, some.stop - some.start)))
            return density.at(points[some], None, effects[:, some])

        self._batches = self.joint.each(place, self._slices)

    def _noise(self) -> float:
        """The variance that the deviations give to the log odds of a jump."""

        def log_odds(batch: Walkers) -> Array:
            other = self._density.at(np.roll(batch.points, 1, axis=0), batch.deviations)
            return other.log_density - batch.log_density

        before = np.concatenate(self.joint.each(log_odds, self._batches))
        for _ in range(3):
            self._move_deviations()
        change = np.concatenate(self.joint.each(log_odds, self._batches)) - before
        return float(np.fmin(change**2, 100).mean() / 2)

    @property
    def _pairs(self) -> list[tuple[Walkers, slice]]:
        return [*zip(self._batches, self._slices, strict=True)]

    def _jump(self) -> None:
        rng, points, proposal = self.rng, self.points, self.proposal
        offered = (
            proposal.opposite(points, rng) if self._opposite else proposal.draw(rng, len(points))
        )
        self._jumped += len(points)
        self._landed += int(self._offer(offered, points, proposal).sum())

    def _take_stride(self) -> None:
        """It leaves the normal as it is (Crank–Nicolson), and a short one is a random walk."""
        rng, points, normal = self.rng, self.points, self._normal
        strides = self._stride * 0.1 ** (rng.random((len(points), 1)) ** 2)
        kept = np.sqrt(1 - strides**2) * (points - normal.means)
        offered = normal.means + kept + strides * (normal.draw(rng, len(points)) - normal.means)
        accepted = self._offer(offered, points, normal)
        if self.adapting:
            self._stride = min(1.0, self._stride * math.exp(accepted.mean() - 0.45))

    def _offer(self, offered: Array, points: Array, source: Proposal) -> Array:
        """Which walkers accept a move of φ that would leave `source` as it is."""
        there, back = source.log_density(np.vstack([offered, points])).reshape(2, -1)
        allowance = back - there + self.rng.standard_exponential(len(points))

        def judge(pair: tuple[Walkers, slice]) -> Array:
            batch, some = pair
            other = self._density.at(offered[some], batch.deviations)
            log_odds = other.log_density - batch.log_density + allowance[some]
            batch.adopt(other, accepted := (log_odds > 0) & np.isfinite(other.log_density))
            return accepted

        return np.concatenate(self.joint.each(judge, self._pairs))

    def _move_deviations(self) -> None:
        def renew(k: int) -> list[Array]:
            batch, rng = self._batches[k], self._rngs[k]
            return [
                tier.renew(batch, self._density.shares, rng, self._opposite) for tier in self._tiers
            ]

        moved = self.joint.each(renew, range(len(self._batches)))
        for k, tier in enumerate(self._tiers if self.adapting else ()):
            tier.adapt(np.hstack([each[k] for each in moved]).mean(axis=1))

    def _move_together(self, together: Together) -> None:
        places = self._places
        shifts, accepted = self.trajectories.follow(
            lambda shifts: together.gradient(together.shifted(places, shifts)),
            np.zeros(places.shape),
            self.rng,
            self.adapting,
        )
        places = np.where(accepted[:, None], together.shifted(places, shifts), places)
        points, effects = np.hsplit(places, [together.size])

        def settle(pair: tuple[Walkers, slice]) -> None:
            batch, some = pair
            other = self._density.at(points[some], None, np.ascontiguousarray(effects[some].T))
            batch.adopt(other, accepted[some] & np.isfinite(other.log_density))

        self.joint.each(settle, self._pairs)
