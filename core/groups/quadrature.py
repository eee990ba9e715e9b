"""Adaptive Gauss-Hermite quadrature, where each effect is linked to at most one other."""

from functools import partial
from itertools import pairwise, product
from typing import TypeGuard

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from core.arrays import Array
from core.groups.joint import Joint
from core.groups.laplace import Mode
from core.groups.modes import Modes
from core.groups.shares import Shares

# Along each axis, by the number of effects that depend on one another.
_NODES = {1: (5, 9, 17, 33), 2: (3, 5, 7)}
_PROBES = 16  # walkers at which the rules are compared
_NEGLIGIBLE = 0.002  # nats, over all sets


def is_correctable(joint: Joint | None) -> TypeGuard[Joint]:
    return bool(joint and not joint.exact and np.bincount(joint.pattern.component).max() in _NODES)


@np.errstate(all="ignore")
def gains(joint: Joint, points: Array, modes: Modes | None = None) -> Array:
    """The log of the exact integral over Laplace's, as sets of linked effects × points."""
    theta, modes = joint.parameters(points), modes or Modes(joint)
    return modes.map(Rule(modes, theta).gains, theta)


class Rule:
    """The fewest nodes that more would not improve on, at these walkers' theta."""

    def __init__(self, modes: Modes, theta: Array) -> None:
        joint = modes.joint
        self._sets = sets = joint.pattern.component
        sizes, order = np.bincount(sets), np.argsort(sets, kind="stable")
        self._axis = np.empty(len(sets), int)  # each effect's place in its set
        self._axis[order] = np.arange(len(order)) - (sizes.cumsum() - sizes)[sets[order]]
        self._shares = Shares(joint, sets, joint.batches(theta.shape[1])[0].stop)

        probes = theta[:, :: -(-theta.shape[1] // _PROBES)]
        ladder = _NODES[sizes.max()]
        found = {ladder[0]: modes.map(partial(self._gains, ladder[0]), probes)}
        for coarse, fine in pairwise(ladder):
            found[fine] = modes.map(partial(self._gains, fine), probes)
            enough = np.abs(found[fine] - found[coarse]).mean(axis=1).sum() < _NEGLIGIBLE
            self._nodes = coarse if enough else fine
            if enough:
                break

    def gains(self, theta: Array, mode: Mode) -> Array:
        return self._gains(self._nodes, theta, mode)

    def _gains(self, count: int, theta: Array, mode: Mode) -> Array:
        nodes, weights = hermegauss(count)
        shares = partial(self._shares, theta, self._shares.pooled(theta))
        top = shares(mode.effects)
        total = np.zeros(top.shape)
        for index in map(np.array, product(range(count), repeat=self._axis.max() + 1)):
            white, ratio = nodes[index][self._axis], 1.0
            if white.any():
                effects = mode.at(np.repeat(white[:, None], theta.shape[1], axis=1))
                fall = np.bincount(self._sets, white**2 / 2)[:, None]  # a Gaussian's
                ratio = np.fmax(np.exp(shares(effects) - top + fall), 0)
            total += np.prod(weights[index] / weights.sum()) * ratio
        return np.nan_to_num(np.log(total), posinf=0, neginf=0)
