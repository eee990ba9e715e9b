"""Carries a proposal to both ends of a funnel, where one fitted to the bulk never goes.

Where few rows or groups inform a scale, the other parameters spread out as it grows. The walkers
would mix well, and give intervals that are too short. And the likelihood can level off in a shelf,
as a scale of group effects shrinks or a dispersion's inverse grows. The rare walker that gets there
is stuck.
"""

import math

import numpy as np

from core.arrays import Array
from core.model import Model
from core.sample.peaks import Peak, find_peak
from core.sample.proposal import Proposal, log_sum_exp
from core.sample.target import Target

_LOOSE = 0.22  # from the median of a scale's log to its 90% quantile
_LOOSE_WITH_EFFECTS = 0.4  # where each climb costs far more
_FIRM = 0.1  # the same, below which there is no shelf worth a look
_RISES = np.full(10, 0.6)  # in that log, from one added component to the next
_STRIDES = 0.5 * 1.5 ** np.arange(7)  # along a shelf
_DEPTHS = (1.5, 3)  # of the probes for one, beyond a decile, in its distances from the median
_MOST_SCALES = 3
_LEAST_MASS = 1e-4
_MOST_SHARE = 0.3
_PROBES = 16
_SHORT = 1.0  # nats by which the proposal may fall short of the target


def widened(
    model: Model,
    target: Target,
    proposal: Proposal,
    points: Array,
    rng: np.random.Generator,
    mouths: bool = True,
) -> Proposal:
    """Adds a component at each of several far values of a loosely known scale, where the proposal
    falls short. `points` are rough draws of the target. Without `mouths`, only shelves count."""
    own = model.space.free[: model.fixed]
    scales = np.flatnonzero(np.isfinite(model.lower[own]) & np.isinf(model.upper[own]))
    ordered = np.sort(points[:, scales], axis=0)
    low, middle, high = ordered[np.array([1, 5, 9]) * len(points) // 10]
    reach = high - middle
    loose = [k for k in np.argsort(-reach)[:_MOST_SCALES] if reach[k] > _FIRM]
    least = _LOOSE_WITH_EFFECTS if model.effects else _LOOSE
    wide = [k for k in loose if mouths and reach[k] > least]
    ends = [(scales[k], high[k], _RISES) for k in wide]
    if model.fixed < 2 or not loose:
        return proposal

    def ratios(groups: list[Array]) -> Array:
        stacked = np.vstack(groups)
        return (target.log_density(stacked) - proposal.log_density(stacked)).reshape(-1, _PROBES)

    some = points[:_PROBES]
    sides = [
        (scales[k], end[k], end[k] - middle[k])
        for k in loose
        for end in ([low] if k in wide else [low, high])
    ]
    probes = [
        np.where(np.arange(model.fixed) == scale, decile + depth * outward, some)
        for scale, decile, outward in sides
        for depth in _DEPTHS
    ]
    found = ratios([some, *probes])
    log_total = float(np.median(found[0]))
    shelves = (found[1:] > log_total + _SHORT).reshape(len(sides), -1).mean(axis=1) > 0.2
    for (scale, decile, outward), shelf in zip(sides, shelves, strict=True):
        if shelf:
            ends.append((scale, decile + outward / 2, np.sign(outward) * _STRIDES))

    rungs = [rung for end in ends for rung in _ladder(target, points, *end, log_total)]
    if rungs:
        found = ratios([rung.normal.draw(rng, _PROBES) for rung in rungs])
        short = (found > log_total + _SHORT).mean(axis=1) > 0.1
        rungs = [rung for rung, needed in zip(rungs, short, strict=True) if needed]
    if not rungs:
        return proposal
    masses = np.array([rung.log_mass for rung in rungs])
    added = Proposal(
        np.exp(masses - log_sum_exp(masses)),
        np.array([rung.point for rung in rungs]),
        np.array([rung.root for rung in rungs]),
    )
    share = math.exp(min(float(log_sum_exp(masses)) - log_total, math.log(_MOST_SHARE)))
    return proposal.joined(added, share)


def _ladder(
    target: Target, points: Array, scale: int, first: float, strides: Array, log_mass: float
) -> list[Peak]:
    """The peak over the other coordinates at each value of the scale, while it has some mass."""
    nearest = np.argsort(np.abs(points[:, scale] - first))[: len(points) // 10]
    start, axis = points[nearest].mean(axis=0), np.eye(points.shape[1])[scale]
    start[scale] = first
    rungs, others = [], np.delete(np.diag(points.std(axis=0)), scale, axis=1)
    for stride in strides:
        peak = find_peak(target, start, others, iterations=8, tolerance=0.1)
        if peak is None:
            break
        rung = Peak(peak.point, np.column_stack([peak.root, stride / 2 * axis]), peak.height)
        if not rung.log_mass > log_mass + math.log(_LEAST_MASS):
            break
        rungs.append(rung)
        start, others = peak.point + stride * axis, peak.root
    return rungs
