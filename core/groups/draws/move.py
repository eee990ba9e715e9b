"""Exact draws where the integral over the effects is only approximate.

Every step is accepted by the true joint density, so the approximation's error costs time alone.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import emcee
import numpy as np

from core.arrays import Array
from core.groups.draws.fixed import Offers
from core.groups.draws.tiers import tiers
from core.groups.draws.together import Together, Trajectories
from core.groups.draws.walkers import Density, Walkers
from core.groups.guide import fit_guide, guide_about
from core.groups.joint import Joint
from core.groups.laplace import find_mode
from core.groups.parallel import BLOCK_CELLS, even_cut
from core.groups.shares import Shares
from core.sample.proposal import Proposal
from core.sample.target import Target

_TOGETHER_SHARE = 0.7  # of the steps, where φ and the effects move together at all
_TRAJECTORIES_TO_A_SEARCH = 4
_GUIDE_WALKERS = 48  # over which a guide is fitted
_MOST_LOSS, _LEAST_MASS = 3.0, 0.005  # nats; the share of the proposal that may lose more
# Offers from the prior are tried below this acceptance of some set, or on so few rows.
_FAIR_FIT, _CHEAP_ROWS = 0.7, 500
_FAR, _FAR_SHARE = 3.3, 0.008  # a deviation, and eight times a normal's share beyond it
_NOISY = 0.8  # nats²


class EffectsMove(emcee.moves.Move):
    """Moves the fixed coordinates φ with the deviations z held, and then z. It keeps its own
    `Walkers`, in batches, and hands emcee the model's own coordinates."""

    name = "guided_metropolis"

    @np.errstate(all="ignore")
    def __init__(
        self, joint: Joint, fixed: Target, around: Array, walkers: int, rng: np.random.Generator
    ) -> None:
        """`fixed` is φ's target under Laplace's approximation, and `around` are points in its
        bulk. The walkers have no places until `start`."""
        self.joint, self.fixed, self.rng = joint, fixed, rng
        self.adapting = True  # the strides and the steps
        self.jumps = 1  # of φ in a step, to draws of the proposal
        self.striding = 0.5  # the share of steps in which φ also takes a local stride
        self.pairing = False  # whether every second step goes to the opposite side
        self.redrawing = False  # whether the finest effects also get offers from their prior
        self._opposite = False
        self.together: Together | None = None
        self.trajectories = Trajectories(min(0.65 * joint.size**-0.25, 0.4))
        self._stride = min(0.7, 1.5 / math.sqrt(max(around.shape[1], 1)))

        sets, self._tiers = tiers(joint.pattern, joint.concave)
        theta = joint.parameters(around.mean(axis=0, keepdims=True))
        if not (mode := find_mode(joint, theta)).factor.definite[0]:
            mode = find_mode(joint, theta := joint.parameters(around[:1]))
        guide = guide_about(joint, theta, mode, rng) if fixed.beta == 1 else joint
        shares = Shares(joint, sets, self._cut(guide, walkers)[0].stop)
        self.density = Density(joint, fixed, shares, guide, mode.effects[:, 0])

    @np.errstate(all="ignore")
    def start(self, proposal: Proposal, points: Array) -> None:
        """From rough draws of φ, one for each walker."""
        joint = self.joint
        self._guided = self.density.guide is not joint and self._guide_reaches(proposal)
        self._follow(self.density.guide if self._guided else joint, points, None)
        fit = self._move_deviations(2)
        self.redrawing = fit < _FAIR_FIT or not joint.concave or joint.rows < _CHEAP_ROWS
        self.use(proposal)

    @np.errstate(all="ignore")
    def reguide(self) -> None:
        """Fits the guide to where the walkers are. Where that leaves jumps much noisier than the
        true modes do, those take its place, dear as they are."""
        joint, points, effects = self.joint, self.points, self._effects
        if not self._guided:
            return
        some = slice(_GUIDE_WALKERS)
        guide = fit_guide(joint, joint.parameters(points[some]), effects[:, some])
        self._follow(guide, points, effects)
        if (noise := self._noise()) > _NOISY:
            self._follow(joint, points, effects)
            if not 2 * self._noise() < noise:
                self._follow(guide, points, effects)

    def use(self, proposal: Proposal) -> None:
        self.proposal, self._offers = proposal, Offers(proposal, self.rng)
        self._jumped = self._landed = 0

    @np.errstate(all="ignore")
    def join(self) -> None:
        """From now on, φ and the effects also move together, scaled to where the walkers are. It
        helps where the approximation is poor. Below β = 1, every leap would need a mode."""
        if self.fixed.beta == 1:
            self.together = Together(self.joint, self._places, self._offers.normal.roots[0])

    @property
    def landing(self) -> float:
        """The share of the jumps to the present proposal that were accepted."""
        return self._landed / self._jumped if self._jumped else 1.0

    @property
    def shortest_stride(self) -> float:
        """Of any set of deviations. At 1, all are drawn afresh."""
        return min(float(tier.strides.min()) for tier in self._tiers)

    @property
    def outgrown(self) -> bool:
        """Whether some effect has much of its mass where the guide's offers seldom reach."""
        return bool(self._far.max() > _FAR_SHARE * self._watched)

    @property
    def points(self) -> Array:
        return np.vstack([batch.points for batch in self._batches])

    @property
    def state(self) -> emcee.State:
        """The model's own coordinates, and the log density of φ and z."""
        state = self._blank_state()
        self.joint.each(lambda k: self._record(k, state), range(len(self._batches)))
        return state

    @np.errstate(all="ignore")
    def propose(self, model: Any, state: emcee.State) -> tuple[emcee.State, Array]:
        """Each batch takes its whole step alone, so that threads meet only once."""
        self._opposite = opposite = self.pairing and not self._opposite
        if self.together and self.rng.random() < _TOGETHER_SHARE:
            self._move_together(self.together)
        jumps = (1 if opposite else self.jumps) if self.proposal.means.size else 0
        striding = bool(jumps) and self.rng.random() < self.striding
        density, offers, new = self.density, self._offers, self._blank_state()

        def step(k: int) -> tuple[int, int, list[Array]]:
            batch, rng = self._batches[k], self._rngs[k]
            landed = sum(offers.jump(batch, density, rng, opposite) for _ in range(jumps))
            strode = offers.stride(batch, density, rng, self._stride) if striding else 0
            if self.redrawing:
                self._tiers[0].redraw(batch, density.shares, self.joint.prior_sds(batch.theta), rng)
            renewed = self._renew(k)
            self._record(k, new)
            return landed, strode, renewed

        landed, strode, renewed = zip(*self.joint.each(step, range(len(self._rngs))), strict=True)
        walkers = len(new.coords)
        self._jumped, self._landed = self._jumped + jumps * walkers, self._landed + sum(landed)
        if striding and self.adapting:
            self._stride = min(1.0, self._stride * math.exp(sum(strode) / walkers - 0.45))
        if self.redrawing and self.adapting:
            self._far += sum((np.abs(each.deviations) > _FAR).sum(axis=1) for each in self._batches)
            self._watched += walkers
        self._adapt(renewed)
        return new, new.log_prob != state.log_prob

    @property
    def _effects(self) -> Array:
        return np.hstack([batch.effects for batch in self._batches])

    @property
    def _places(self) -> Array:
        return np.hstack([self.points, self._effects.T])

    def _blank_state(self) -> emcee.State:
        walkers, size = self._slices[-1].stop, self.joint.model.space.dimension
        return emcee.State(np.empty((walkers, size)), log_prob=np.empty(walkers))

    def _record(self, k: int, state: emcee.State) -> None:
        batch, some, fixed = self._batches[k], self._slices[k], self.joint.model.fixed
        state.coords[some, :fixed], state.log_prob[some] = batch.points, batch.log_density
        state.coords[some, fixed:] = self.joint.coordinates(batch.theta, batch.effects).T

    def _cut(self, guide: Joint, walkers: int) -> list[slice]:
        most = -(-walkers // 2) if self.joint.large else walkers  # a batch for each core
        return even_cut(walkers, min(most, guide.walkers_in(BLOCK_CELLS // 2)))

    def _follow(self, guide: Joint, points: Array, effects: Array | None) -> None:
        """Takes up a guide. Without `effects`, they start at its modes."""
        self._slices = self._cut(guide, len(points))
        self.density = density = replace(self.density, guide=guide)
        self._rngs = self.rng.spawn(len(self._slices))
        self._far, self._watched = np.zeros(guide.size), 0

        def place(some: slice) -> Walkers:
            if effects is None:
                return density.at(points[some], np.zeros((guide.size, some.stop - some.start)))
            return density.at(points[some], None, effects[:, some])

        self._batches = self.joint.each(place, self._slices)

    def _guide_reaches(self, proposal: Proposal) -> bool:
        """Whether it holds at the proposal's far components. Its parabolas would cut off the long
        tail of a coefficient that separates the rows."""
        if len(points := proposal.means) == 1:
            return True
        centres = np.zeros((self.joint.size, len(points)))
        losses = self.fixed.log_density(points) - self.density.at(points, centres).log_density
        return bool(proposal.weights @ (losses - losses[0] > _MOST_LOSS) < _LEAST_MASS)

    def _noise(self) -> float:
        """The variance that the deviations give to the log odds of a jump."""

        def log_odds(batch: Walkers) -> Array:
            other = self.density.at(np.roll(batch.points, 1, axis=0), batch.deviations)
            return other.log_density - batch.log_density

        before = np.concatenate(self.joint.each(log_odds, self._batches))
        self._move_deviations(3)
        change = np.concatenate(self.joint.each(log_odds, self._batches)) - before
        return float(np.fmin(change**2, 100).mean() / 2)

    def _renew(self, k: int) -> list[Array]:
        batch, shares, rng = self._batches[k], self.density.shares, self._rngs[k]
        return [tier.renew(batch, shares, rng, self._opposite) for tier in self._tiers]

    def _adapt(self, renewed: Sequence[list[Array]]) -> None:
        for k, tier in enumerate(self._tiers if self.adapting else ()):
            tier.adapt(np.hstack([each[k] for each in renewed]).mean(axis=1))

    def _move_deviations(self, times: int) -> float:
        """Gives the least acceptance among the finest sets."""
        finest = []
        for _ in range(times):
            self._adapt(renewed := self.joint.each(self._renew, range(len(self._batches))))
            finest += [each[0] for each in renewed]
        return float(np.hstack(finest).mean(axis=1).min())

    def _move_together(self, together: Together) -> None:
        """Where the walkers must then search for their modes, several trajectories share that."""
        places, moved = self._places, np.zeros(self._slices[-1].stop, bool)
        for _ in range(_TRAJECTORIES_TO_A_SEARCH if self.density.guide is self.joint else 1):
            shifts, accepted = self.trajectories.follow(
                partial(together.gradient, places),
                np.zeros(places.shape),
                self.rng,
                self.adapting,
            )
            places = np.where(accepted[:, None], together.shifted(places, shifts), places)
            moved |= accepted
        points, effects = np.hsplit(places, [together.size])

        def settle(k: int) -> None:
            batch, some = self._batches[k], self._slices[k]
            other = self.density.at(points[some], None, np.ascontiguousarray(effects[some].T))
            batch.adopt(other, moved[some] & np.isfinite(other.log_density))

        self.joint.each(settle, range(len(self._batches)))
