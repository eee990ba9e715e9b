"""Corrects Laplace's approximation by adaptive Gauss-Hermite quadrature, at some of the draws.

Sampling the approximation and reweighting costs far less than sampling the exact integral.
"""

from collections.abc import Collection
from itertools import product
from typing import TypeGuard

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import logsumexp, softmax

from core.arrays import Array
from core.criteria.criterion import series_error
from core.criteria.names import EVIDENCE, FROM_THE_MLE
from core.errors import Notice
from core.groups.joint import Joint, in_parallel
from core.groups.laplace import find_mode
from core.groups.marginal import Integrated, integrated
from core.groups.scatter import Scatter
from core.model import Model
from core.sample.options import Deadline
from core.sample.run import Run

_NODES = {1: 17, 2: 7}  # along each axis, by the number of effects that depend on one another
_FEWEST_DRAWS = 400


def is_correctable(joint: Joint | None) -> TypeGuard[Joint]:
    return bool(joint and not joint.exact and np.bincount(joint.pattern.component).max() in _NODES)


def correction(
    integrated: Integrated, run: Run, tolerance: float, deadline: Deadline
) -> tuple[float, float]:
    """What to add, in nats, and its Monte Carlo error: to the log of the mass of a run at β = 1,
    or to the mean log-likelihood of a tempered one. `tolerance` is that of the corrected figure."""
    if not is_correctable(integrated.joint):
        return 0.0, 0.0
    draws, beta = np.concatenate(run.points), run.target.beta
    stride = -(-len(draws) // _FEWEST_DRAWS)
    while True:
        points = draws[::stride]
        gain = gains(integrated.joint, points).sum(axis=0)
        series = ratios = len(gain) * softmax(beta * gain)
        if beta == 1:
            shift = logsumexp(gain) - np.log(len(gain))
        else:
            heights = integrated.likelihood.value(points)
            heights -= heights.mean()
            shift = np.mean(ratios * (heights + gain))
            series = ratios * (heights + gain - shift) - heights
        error = series_error(series[None])
        if error <= tolerance / 2 or stride == 1 or deadline.passed:
            return float(shift), error
        stride = -(-stride // 4)


def laplace_warning(model: Model, criteria: Collection[str], by_group: bool) -> list[Notice]:
    """Of the criteria that are left with the approximation's error."""
    joint, names = integrated(model).joint, set(FROM_THE_MLE)
    if not is_correctable(joint):
        names |= {*EVIDENCE, *(("waic", "loo") if by_group else ())}
    if not joint or joint.exact or not (affected := sorted(names.intersection(criteria))):
        return []
    message = (
        f"For {', '.join(affected)}, the group effects are integrated out by Laplace's"
        " approximation, whose error is not in mcse. It is largest for many small groups of binary"
        " rows or low counts."
    )
    return [Notice("laplace_approximation", message)]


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
