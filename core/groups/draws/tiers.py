"""Metropolis steps for the effects' deviations, in which each group accepts or rejects alone.

Given the rest, the finest groups are independent, so one pass over the rows renews nearly all of
them, however many they are. The effects above or across them form a second tier.
"""

import numpy as np

from core.arrays import Array
from core.groups.draws.walkers import Walkers
from core.groups.elimination import Pattern, components
from core.groups.laplace import opposed
from core.groups.scatter import Scatter, as_slice
from core.groups.shares import Shares

_LARGEST_SET = 8  # effects
_ACCEPTANCE = 0.4  # below which a set's proposals keep part of the present deviations
# Each walker draws the weight of its proposal's tails from one of these.
_IF_CONCAVE, _OTHERWISE = np.array([*[0.2] * 7, 1.5]), np.array([0.3, 0.6, 0.6, 1.5])


class Tier:
    """Moves the deviations `nodes`. `of_nodes` and `of_shares` say to which set each belongs."""

    def __init__(self, nodes: Array, of_nodes: Array, of_shares: Array, tails: Array) -> None:
        self._nodes = as_slice(nodes)
        self._of_nodes, self._of_shares = as_slice(of_nodes), as_slice(of_shares)
        self._from_nodes, self._from_shares = Scatter(of_nodes), Scatter(of_shares)
        self._tails = tails / np.bincount(of_nodes).max() ** 0.25
        self.strides = np.ones(of_shares.max() + 1)

    def renew(
        self, walkers: Walkers, shares: Shares, rng: np.random.Generator, opposite: bool
    ) -> Array:
        """Gives which sets moved, as sets × walkers.

        A proposal is sinh(a ε) / a for a normal ε, so that a sets the weight of its tails. With
        a stride below 1, ε keeps part of its present value, which leaves its distribution as it is.
        """
        old = walkers.deviations[self._nodes]
        a = self._tails[rng.integers(len(self._tails), size=old.shape[1])]
        before = a * old
        was, now = np.arcsinh(before) / a, rng.standard_normal(old.shape)
        if self.strides.min() < 1:
            strides = self.strides[self._of_nodes, None]
            now = np.sqrt(1 - strides**2) * was + strides * now
        elif opposite:
            now = opposed(now, was)
        after = np.sinh(a * now)
        deviations = walkers.deviations.copy()
        deviations[self._nodes] = after / a
        way_back = 0.5 * (now**2 - was**2 + np.log((1 + after**2) / (1 + before**2)))
        return self._judge(walkers, deviations, walkers.mode.at(deviations), way_back, shares, rng)

    def redraw(
        self, walkers: Walkers, shares: Shares, sds: Array, rng: np.random.Generator
    ) -> None:
        """From normals about 0, which are to be like the prior. That is the posterior's own tail in
        a group whose rows all lie to one side, and spans the peaks of one whose rows disagree."""
        effects, sds, mode = walkers.effects, sds[self._nodes], walkers.mode
        was, now = effects[self._nodes] / sds, rng.standard_normal(sds.shape)
        effects[self._nodes] = now * sds
        deviations = walkers.deviations.copy()
        deviations[self._nodes] = mode.factor.uncolour(effects - mode.effects)[self._nodes]
        self._judge(walkers, deviations, effects, 0.5 * (now**2 - was**2), shares, rng)

    def _judge(
        self,
        walkers: Walkers,
        deviations: Array,
        effects: Array,
        way_back: Array,
        shares: Shares,
        rng: np.random.Generator,
    ) -> Array:
        offered = shares(walkers.theta, walkers.pooled, effects)
        log_odds = rng.standard_exponential((len(self.strides), len(walkers.points)))
        self._from_shares.add(log_odds, offered - walkers.shares)
        self._from_nodes.add(log_odds, way_back)
        accepted = (log_odds > 0) & (log_odds < np.inf)
        nodes = self._nodes
        deviations[nodes] = np.where(
            accepted[self._of_nodes], deviations[nodes], walkers.deviations[nodes]
        )
        walkers.deviations = deviations
        walkers.shares = np.where(accepted[self._of_shares], offered, walkers.shares)
        return accepted

    def adapt(self, acceptance: Array) -> None:
        self.strides = np.minimum(1, self.strides * np.exp(2 * (acceptance - _ACCEPTANCE)))


def tiers(pattern: Pattern, concave: bool) -> tuple[Array, list[Tier]]:
    """The sets among which to share the density, the lower tier's first, and the tiers.

    A deviation moves its own effect and those eliminated before it. So the lower tier is the first
    columns eliminated, for as long as they link up into small sets.
    """
    lower, labels = np.zeros(pattern.size, bool), np.arange(pattern.size)
    first, second = pattern.edges
    for column in pattern.nested:
        trial = lower.copy()
        trial[column] = True
        kept = trial[first] & trial[second]
        linked = components(pattern.size, first[kept], second[kept])
        if np.bincount(linked).max() > _LARGEST_SET:
            break
        lower, labels = trial, linked
    _, members, sets = np.unique(
        labels + pattern.size * ~lower, return_index=True, return_inverse=True
    )
    whole, tails = pattern.component, _IF_CONCAVE if concave else _OTHERWISE
    return sets, [
        Tier(np.flatnonzero(chosen), of_effects[chosen], of_effects[members], tails)
        for chosen, of_effects in ((lower, sets), (~lower, whole))
        if chosen.any()
    ]
