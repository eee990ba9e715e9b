"""Adaptive Gauss-Hermite quadrature, where each effect is linked to at most one other."""

from itertools import product
from typing import TypeGuard

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from core.arrays import Array
from core.groups.joint import Joint, in_parallel
from core.groups.laplace import find_mode
from core.groups.scatter import Scatter

_NODES = {1: 17, 2: 7}  # along each axis, by the number of effects that depend on one another


def is_correctable(joint: Joint | None) -> TypeGuard[Joint]:
    return bool(joint and not joint.exact and np.bincount(joint.pattern.component).max() in _NODES)


def gains(joint: Joint, points: Array) -> Array:
    """The log of the exact integral over Laplace's, as sets of linked effects × points."""
    theta, batches = joint.parameters(points), joint.batches(len(points))
    return np.hstack(in_parallel(lambda some: _gains(joint, theta[:, some]), batches))


@np.errstate(all="ignore")
def _gains(joint: Joint, theta: Array) -> Array:
    component, mode = joint.pattern.component, find_mode(joint, theta)
    sizes, order = np.bincount(component), np.argsort(component, kind="stable")
    axis = np.empty(len(component), int)  # each effect's place in its component
    axis[order] = np.arange(len(order)) - (sizes.cumsum() - sizes)[component[order]]
    scatters = [Scatter(component[next(iter(b.reads.values()))], b.weights) for b in joint.blocks]

    def heights(effects: Array) -> Array:
        totals = np.zeros((len(sizes), theta.shape[1]))
        for block, scatter in zip(joint.blocks, scatters, strict=True):
            scatter.add(totals, *block.run(block.calculus.value, theta, effects))
        return np.where(np.isnan(totals), -np.inf, totals)

    nodes, weights = hermegauss(_NODES[sizes.max()])
    top = heights(mode.effects)
    total = np.zeros(top.shape)
    for index in map(np.array, product(range(len(nodes)), repeat=sizes.max())):
        white = nodes[index][axis]
        step = mode.factor.colour(np.repeat(white[:, None], theta.shape[1], axis=1))
        fall = np.bincount(component, white**2 / 2)[:, None]  # a Gaussian's
        ratio = np.exp(heights(mode.effects + step) - top + fall)
        total += np.prod(weights[index] / weights.sum()) * ratio
    return np.nan_to_num(np.log(total), posinf=0, neginf=0)
