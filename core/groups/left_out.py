"""A row's density given the other rows and the fixed parameters, in closed form."""

import numpy as np

from core.arrays import Array
from core.distributions.law import Single
from core.groups.joint import Joint, in_parallel
from core.groups.laplace import find_mode
from core.kernel.rowsum import RowSum

_LEAST_REMAINDER = 1e-6  # of the precision, without the row; below it, rounding takes over


@np.errstate(all="ignore")
def left_out(joint: Joint, rows: RowSum, points: Array) -> Array | None:
    """As points × `rows`, with the effects integrated out. None unless the errors are normal.

    With h the row's leverage on the effects and r its standardised residual at their mode, leaving
    it out widens its variance and its residual by 1 / (1 − h).
    """
    pieces = list(joint.standard.rewrite(rows))
    if not (joint.exact and isinstance(joint.model.law, Single)) or len(pieces) > 1:
        return None
    block = joint.block(pieces[0])
    pairs, reads = list(block.calculus.seconds), block.reads
    entries = [joint.pattern.entry(reads[a], reads[b]) for a, b in pairs]

    def batch(some: slice) -> Array:
        theta = joint.parameters(points[some])
        mode = find_mode(joint, theta)
        value, *rest = block.run(block.calculus.newton, theta, mode.effects)
        slopes, inverse = dict(zip(reads, rest, strict=False)), mode.factor.inverse()
        leverage, pull = np.zeros((2, rows.rows, theta.shape[1]))  # h, and h r²
        for (a, b), entry, precision in zip(pairs, entries, rest[len(reads) :], strict=True):
            covariance = inverse[entry] * (1 if a == b else 2)
            leverage += covariance * precision
            pull += covariance * slopes[a] * slopes[b]
        remainder = np.where(1 - leverage > _LEAST_REMAINDER, 1 - leverage, np.nan)
        return value + 0.5 * (np.log(remainder) - pull / remainder)

    return np.hstack(in_parallel(batch, joint.batches(len(points)))).T
