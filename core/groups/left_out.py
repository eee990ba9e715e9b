"""A row's density given the other rows and the fixed parameters."""

from functools import partial

import numpy as np

from core.arrays import Array
from core.deadline import NEVER, Deadline
from core.distributions.law import Single
from core.groups.blocks import Block
from core.groups.joint import Joint
from core.groups.laplace import Mode, find_mode
from core.groups.quadrature import Rule, is_correctable

_LEAST_REMAINDER = 1e-6  # of the precision, without the row; below it, rounding takes over
_MOST_DOUBT = 0.005  # nats, in the quadrature for one row


@np.errstate(all="ignore")
def left_out(
    joint: Joint, chosen: Array, points: Array, deadline: Deadline = NEVER
) -> Array | None:
    """As points × the `chosen` of the model's rows, with the effects integrated out. It is None,
    or NaN for a row, where that cannot be done exactly, or in time."""
    rows = joint.model.rows.take(chosen, np.ones(len(chosen)))
    pieces = list(joint.standard.rewrite(rows))
    if len(pieces) > 1:
        return None
    if joint.exact and isinstance(joint.model.law, Single):
        return _by_leverage(joint, joint.block(pieces[0]), points)
    if is_correctable(joint) and joint.inside.expression.symbols and not deadline.passed:
        return _by_quadrature(joint, joint.block(pieces[0]), chosen, points, deadline)
    return None


def _by_leverage(joint: Joint, block: Block, points: Array) -> Array:
    """For normal errors. With h the row's leverage on the effects and r its standardised residual
    at their mode, leaving it out widens its variance and its residual by 1 / (1 − h)."""
    pairs, reads = list(block.calculus.seconds), block.reads
    entries = [joint.pattern.entry(reads[a], reads[b]) for a, b in pairs]

    def batch(some: slice) -> Array:
        theta = joint.parameters(points[some])
        mode = find_mode(joint, theta)
        value, *rest = block.run(block.calculus.newton, theta, mode.effects)
        slopes, inverse = dict(zip(reads, rest, strict=False)), mode.factor.inverse()
        leverage, pull = np.zeros((2, len(block.weights), theta.shape[1]))  # h, and h r²
        for (a, b), entry, precision in zip(pairs, entries, rest[len(reads) :], strict=True):
            covariance = inverse[entry] * (1 if a == b else 2)
            leverage += covariance * precision
            pull += covariance * slopes[a] * slopes[b]
        remainder = np.where(1 - leverage > _LEAST_REMAINDER, 1 - leverage, np.nan)
        return value + 0.5 * (np.log(remainder) - pull / remainder)

    return np.hstack(joint.each(batch, joint.batches(len(points)))).T


def _by_quadrature(
    joint: Joint, block: Block, chosen: Array, points: Array, deadline: Deadline
) -> Array:
    """The ratio of a set's integrals with and without the row. The sets are independent, so each
    can do without one of its rows at the same time."""
    rows, theta, component = joint.inside, joint.parameters(points), joint.pattern.component
    of_rows = component[joint.place[joint.standard.positions_read(rows)[0]]]
    sets = of_rows[chosen]

    def among(some: Array, weights: Array) -> Rule:
        kept = np.flatnonzero(np.isin(of_rows, sets[some]))
        return Rule(joint.with_rows(rows.take(kept, weights[kept])), theta)

    def with_row(theta: Array, mode: Mode) -> Array:
        (values,) = block.run(block.calculus.value, theta, mode.effects)
        return np.vstack([values + whole.log_volumes(theta, mode)[sets], mode.effects])

    waiting = np.arange(len(chosen))
    whole = among(waiting, rows.weights)
    found, modes = np.split(whole.modes.map(with_row, theta), [len(chosen)])
    while len(waiting) and not deadline.passed:
        some = waiting[np.unique(sets[waiting], return_index=True)[1]]
        weights = rows.weights.copy()
        weights[chosen[some]] -= 1
        rule = among(some, weights)
        found[some] -= rule.modes.map(partial(_from, rule), theta, modes)[sets[some]]
        found[some[(whole.doubts + rule.doubts)[sets[some]] > _MOST_DOUBT]] = np.nan
        waiting = np.setdiff1d(waiting, some)
    found[waiting] = np.nan
    return found.T


def _from(rule: Rule, theta: Array, mode: Mode, effects: Array) -> Array:
    """The log of each set's integral over its density at these effects."""
    rise = rule.shares(theta, mode.effects) - rule.shares(theta, effects)
    return rise + rule.log_volumes(theta, mode)
