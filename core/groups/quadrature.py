"""Adaptive Gauss-Hermite quadrature, where each effect is linked to at most one other."""

from functools import partial
from itertools import product
from typing import TypeGuard

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from core.arrays import Array
from core.groups.joint import Joint
from core.groups.laplace import Mode
from core.groups.modes import Modes
from core.groups.shares import Shares

_NODES = {1: 17, 2: 7}  # along each axis, by the number of effects that depend on one another


def is_correctable(joint: Joint | None) -> TypeGuard[Joint]:
    return bool(joint and not joint.exact and np.bincount(joint.pattern.component).max() in _NODES)


@np.errstate(all="ignore")
def gains(joint: Joint, points: Array) -> Array:
    """The log of the exact integral over Laplace's, as sets of linked effects × points."""
    component = joint.pattern.component
    shares = Shares(joint, component, joint.batches(len(points))[0].stop)
    return Modes(joint).map(partial(_gains, shares, component), joint.parameters(points))


def _gains(shares: Shares, component: Array, theta: Array, mode: Mode) -> Array:
    sizes, order = np.bincount(component), np.argsort(component, kind="stable")
    axis = np.empty(len(component), int)  # each effect's place in its component
    axis[order] = np.arange(len(order)) - (sizes.cumsum() - sizes)[component[order]]

    nodes, weights = hermegauss(_NODES[sizes.max()])
    top = shares(theta, mode.effects)
    total = np.zeros(top.shape)
    for index in map(np.array, product(range(len(nodes)), repeat=sizes.max())):
        white = nodes[index][axis]
        effects = mode.at(np.repeat(white[:, None], theta.shape[1], axis=1))
        fall = np.bincount(component, white**2 / 2)[:, None]  # a Gaussian's
        ratio = np.fmax(np.exp(shares(theta, effects) - top + fall), 0)
        total += np.prod(weights[index] / weights.sum()) * ratio
    return np.nan_to_num(np.log(total), posinf=0, neginf=0)
