"""Each row's log-likelihood over the draws of the effects, in closed form for normal errors.

Given the fixed parameters the effects are normal, so a row's standardised residual is too. Its mean
r is the residual at their mode, and its variance h is the row's leverage on them.
"""

import numpy as np

from core.arrays import Array
from core.criteria.sweep import Averaged
from core.distributions.law import Single
from core.groups.joint import Joint
from core.groups.laplace import find_mode
from core.groups.parallel import even_cut
from core.kernel.tiles import TILE_CELLS

_LEAST_REMAINDER = 1e-6  # of the precision, without the row; below it, rounding takes over


def has_closed_form(joint: Joint) -> bool:
    model = joint.model
    return joint.exact and isinstance(model.law, Single) and joint.standard.is_uniform(model.rows)


def over_effects(joint: Joint, chosen: Array, parameters: Array) -> Averaged:
    """For those of the model's rows, at draws × the fixed `parameters`. `left_out` is NaN where it
    is lost to rounding."""
    (rows,) = joint.standard.rewrite(joint.model.rows.take(chosen, np.ones(len(chosen))))
    block, found = joint.block(rows), np.empty((4, len(chosen), len(parameters)))
    pairs, reads = list(block.calculus.seconds), block.reads
    entries = [joint.pattern.entry(reads[a], reads[b]) for a, b in pairs]

    def fill(some: slice) -> None:
        theta = np.ascontiguousarray(parameters[some].T)
        mode = find_mode(joint, theta)
        height, *rest = block.run(block.calculus.newton, theta, mode.effects)
        slopes, inverse = dict(zip(reads, rest, strict=False)), mode.factor.inverse()
        h, pull = np.zeros((2, len(chosen), theta.shape[1]))  # pull is h r²
        for (a, b), entry, precision in zip(pairs, entries, rest[len(reads) :], strict=True):
            covariance = inverse[entry] if a == b else 2 * inverse[entry]
            h += covariance * precision
            pull += covariance * slopes[a] * slopes[b]
        wider, narrower = 1 + h, 1 - h
        narrower[narrower < _LEAST_REMAINDER] = np.nan
        found[0, :, some], found[1, :, some] = height - 0.5 * h, pull + 0.5 * h * h
        found[2, :, some] = height + 0.5 * (pull / wider - np.log(wider))
        found[3, :, some] = height - 0.5 * (pull / narrower - np.log(narrower))

    joint.each(fill, even_cut(len(parameters), joint.walkers_in(2 * TILE_CELLS, len(chosen))))
    return Averaged(*found.mT)
