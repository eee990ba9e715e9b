"""Each row's log-likelihood over its group's one effect, by Gauss-Hermite quadrature.

The nodes lie where the sampler's guide puts the effect, and are weighed by the true density.
"""

from functools import cache, partial

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import softmax

from core.arrays import Array
from core.criteria.sweep import Averaged
from core.groups.draws.walkers import Density
from core.groups.draws.warmup import Walked
from core.groups.parallel import even_cut, in_parallel
from core.kernel.pointwise import pointwise_blocks
from core.kernel.tiles import cut
from core.sample.run import Draws

NODES, _FINER_NODES = 5, 11
_WIDEST_GAP = 0.005  # nats between the two, in any of a row's averages
_CELLS = 100_000  # in a tile


def guided_density(draws: Draws) -> Density | None:
    """Where each effect stands alone, has one peak, and is placed without a search."""
    if not isinstance(draws, Walked):
        return None
    density, joint = draws.move.density, draws.move.joint
    alone = joint.pattern.entries == joint.size
    return density if alone and joint.concave and density.guide is not joint else None


class Nodes:
    """The effects at some points of the fixed coordinates. If those are in `sets`, each set is
    corrected by what a finer rule adds at its first, so that their spread shows that error too."""

    @np.errstate(all="ignore")
    def __init__(self, density: Density, points: Array, sets: int = 0) -> None:
        self._joint, self._points = density.joint, len(points)
        self._size = len(points) // sets if sets else 0
        plan = [(NODES, points), *([(_FINER_NODES, points[:: self._size])] if sets else [])]
        every = np.vstack([np.tile(at, (count, 1)) for count, at in plan])
        rules = [np.repeat(_rule(count), len(at), axis=1) for count, at in plan]
        deviations, log_weights = np.hstack(rules)

        def place(some: slice) -> tuple[Array, Array]:
            walkers = density.at(every[some], np.tile(deviations[some], (self._joint.size, 1)))
            return walkers.shares, self._joint.whole(walkers.theta, walkers.effects)

        placed = self._joint.each(place, even_cut(len(every), density.shares.walkers))
        shares, self._theta = map(np.hstack, zip(*placed, strict=True))
        shares += log_weights
        self._weights = self._by_rule(shares)

        def normalise(some: slice) -> None:
            for each in self._weights:
                each[some] = softmax(each[some], axis=1)

        self._joint.each(normalise, cut(len(shares), _CELLS // len(every)))

    def over_effects(self, chosen: Array) -> Averaged:
        """For those of the model's rows. `left_out` is NaN where the two rules are far apart."""
        joint, found = self._joint, np.empty((4, len(chosen), self._points))
        rows = joint.model.rows.take(chosen, np.ones(len(chosen)))
        groups = joint.place[joint.standard.positions_read(rows)[0]]
        block = pointwise_blocks(rows, self._theta.T)

        def fill(some: slice) -> None:
            pairs = zip(self._by_rule(block(some).T), self._weights, strict=True)
            coarse, *finer = (_averages(values, each[groups[some]]) for values, each in pairs)
            for fine in finer:
                gaps = fine - coarse[:, :, :: self._size]
                coarse += gaps.repeat(self._size, axis=2)
                coarse[3, ~(np.abs(gaps).max(axis=(0, 2)) < _WIDEST_GAP)] = np.nan
            found[:, some] = coarse

        in_parallel(fill, cut(len(chosen), _CELLS // self._theta.shape[1]), joint.large)
        return Averaged(*found.mT)

    def _by_rule(self, values: Array) -> list[Array]:
        """Each as the first axis × nodes × points."""
        coarse, fine = np.hsplit(values, [NODES * self._points])
        pairs = (coarse, NODES), (fine, _FINER_NODES)
        return [each.reshape(len(values), count, -1) for each, count in pairs if each.size]


@cache
def _rule(count: int) -> Array:
    """The nodes, and the logs of their weights over a normal's density there."""
    nodes, weights = hermegauss(count)
    return np.array([nodes, np.log(weights) + nodes**2 / 2])


def _averages(values: Array, weights: Array) -> Array:
    """Those of `Averaged`, over the middle axis."""
    average = partial(np.einsum, "rnp,rnp->rp", weights)
    mean = average(values)
    centred = values - mean[:, None]
    variance = np.einsum("rnp,rnp,rnp->rp", weights, centred, centred)
    density = average(np.exp(centred, out=centred))
    ratio = average(np.reciprocal(centred, out=centred))
    return np.array([mean, variance, mean + np.log(density), mean - np.log(ratio)])
