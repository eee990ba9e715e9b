"""Evens the importance ratios of the rows that weigh on their group effects."""

import numpy as np

from core.arrays import Array
from core.criteria.predictive import Predictive
from core.criteria.sweep import SLIGHT_VARIANCE
from core.groups.joint import Joint
from core.groups.left_out import group_sizes, left_out
from core.kernel.pointwise import pointwise_blocks
from core.sample.chains import Chains

INFLUENTIAL = 0.3  # variance of the log-likelihood; a parameter to itself gives a unit 0.5
DOUBTFUL_K = 0.3
_VARIANCE_BY_SIZE = 0.02  # for each row in the group
_LEAST_BUDGET = 1000  # rows in the groups of those chosen so


def with_effects_integrated(
    found: Predictive, joint: Joint, chains: Chains, done: Array | bool = False
) -> Predictive:
    """A row that weighs on its own group's effects then weighs little on what remains. Some rows
    may be `done` already."""
    if not (rows := _uneven(found, joint, done)).size:
        return found
    values = left_out(joint, rows, chains.flat, chains.sampler.deadline)
    if not (known := np.isfinite(values).all(axis=0)).any():
        return found
    earlier = pointwise_blocks(
        joint.model.rows.take(rows[known], np.ones(known.sum())), chains.flat
    )
    return found.steadying(rows[known], values[:, known], earlier)


def _uneven(found: Predictive, joint: Joint, done: Array | bool) -> Array:
    """The rows to integrate the effects out of. That is far cheaper than a refit, so it is also for
    slight biases, which all lean the same way and add up over many small groups. In those, the
    ratios have long tails, and Pareto k is low just where the draws have missed one."""
    k, variance = found.by_row.pareto_k, np.where(done, 0, found.by_row.variance)
    sizes = group_sizes(joint)  # to which a row's cost is proportional
    least = np.clip(_VARIANCE_BY_SIZE * sizes, SLIGHT_VARIANCE, INFLUENTIAL)
    slight = (k > DOUBTFUL_K) & (variance > least) | (variance > 2 * INFLUENTIAL)
    order = np.argsort(-variance / sizes, kind="stable")
    afforded = order[sizes[order].cumsum() < max(len(sizes), _LEAST_BUDGET)]
    slight[afforded] |= (variance > _VARIANCE_BY_SIZE * sizes)[afforded]
    return np.union1d(found.suspects, np.flatnonzero(slight))
