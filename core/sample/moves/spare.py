"""Steps for a mixture's spare component, which is either empty or the twin of another.

An empty one may lie anywhere in its prior, and twins may share their weight in any way. Both are
arms that no fitted proposal covers, and along which the component changes its place in the order.
"""

import numpy as np

from core.arrays import Array
from core.model.symmetry import COMPLEMENT
from core.sample.folding import Folding, to_points, to_theta
from core.sample.labels import unit_values
from core.sample.moves.metropolis import MetropolisMove
from core.sample.target import Target

_REDRAWS = 0.6  # of the steps; the others pass weight between two components
_CHANGED = 0.75  # of a redrawn component's parameters
_STRIDE = 1.8  # in the log of a weight


class SpareMove(MetropolisMove):
    name = "spare"

    def __init__(
        self,
        target: Target,
        rng: np.random.Generator,
        folding: Folding,
        units: Array,
        prior_draws: Array,
    ) -> None:
        """`units` are those of `Folding.components`. All of them are redrawn from one logistic
        stand-in for the prior, so that putting them back in order does not change the odds."""
        super().__init__(target, rng)
        self.folding, self.model, self.units = folding, folding.model, units
        self._own = self.model.space.coordinate[units[:, :-1]]
        low, self._centre, high = np.quantile(prior_draws[:, self._own], [0.1, 0.5, 0.9], (0, 1))
        self._spread = (high - low) / 4.4

    def offer(self, points: Array, log_density: Array) -> tuple[Array, Array, Array]:
        redrawn = self.rng.random((len(points), 1)) < _REDRAWS
        weights = unit_values(to_theta(self.model, points), self.units)[:, :, -1]
        moved, odds = self._redrawn(points, weights, redrawn)
        offered, more = self._shared(moved, weights, ~redrawn)
        density = self.target.log_density(offered := self.folding.fold(offered))
        return offered, density, density - log_density + odds + more

    def _redrawn(self, points: Array, weights: Array, wanted: Array) -> tuple[Array, Array]:
        """The lighter a component is, the likelier it is chosen."""
        rng, each, moved = self.rng, np.arange(len(points))[:, None], points.copy()
        own = self._own[(rng.gumbel(size=weights.shape) - np.log(weights)).argmax(axis=1)]
        changed = wanted & (rng.random(own.shape) < _CHANGED) & (self._spread > 0)
        old, new = (points[each, own] - self._centre) / self._spread, rng.logistic(size=own.shape)
        moved[each, own] = np.where(changed, self._centre + self._spread * new, points[each, own])
        odds = 2 * (np.logaddexp(new / 2, -new / 2) - np.logaddexp(old / 2, -old / 2))
        return moved, np.where(changed, odds, 0).sum(axis=1)

    def _shared(self, points: Array, weights: Array, wanted: Array) -> tuple[Array, Array]:
        rng, space, each = self.rng, self.model.space, np.arange(len(points))[:, None]
        pairs = rng.random(weights.shape).argsort(axis=1)[:, :2]
        before, weights = weights[each, pairs], weights.copy()
        after = before * np.exp(_STRIDE * wanted * rng.standard_normal(pairs.shape))
        after *= (before.sum(axis=1) / after.sum(axis=1))[:, None]
        weights[each, pairs] = after
        theta, stored = space.constrain(points), self.units[:, -1] != COMPLEMENT
        theta[:, self.units[stored, -1]] = weights[:, stored]
        moved = to_points(self.model, theta)
        odds = space.log_jacobian(points) - space.log_jacobian(moved)
        return moved, odds + np.log(after / before).sum(axis=1)
