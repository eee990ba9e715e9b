"""Carries a proposal into the mouth of a funnel. Where few rows or groups inform a scale, the
other parameters spread out as it grows, and a proposal fitted to the bulk never goes there. The
walkers would mix well, and give intervals that are too short."""

import math

import numpy as np

from core.arrays import Array
from core.model import Model
from core.sample.peaks import Peak, find_peak
from core.sample.proposal import Proposal, log_sum_exp
from core.sample.target import Target

_LOOSE = 0.22  # from the median of a scale's log to its 90% quantile
_LOOSE_WITH_EFFECTS = 0.4  # where each climb costs far more
_RISE = 0.6  # in that log, from one added component to the next
_MOST_RUNGS = 10
_MOST_SCALES = 3
_LEAST_MASS = 2e-3
_MOST_SHARE = 0.3


def widened(model: Model, target: Target, proposal: Proposal, points: Array) -> Proposal:
    """Adds a component at each of several large values of a loosely known scale. `points` are
    rough draws of the target."""
    own = model.space.free[: model.fixed]
    scales = np.flatnonzero(np.isfinite(model.lower[own]) & np.isinf(model.upper[own]))
    ordered = np.sort(points[:, scales], axis=0)
    high = ordered[9 * len(points) // 10]
    reach = high - ordered[len(points) // 2]
    least = _LOOSE_WITH_EFFECTS if model.effects else _LOOSE
    loose = [k for k in np.argsort(-reach)[:_MOST_SCALES] if reach[k] > least]
    if not loose or model.fixed < 2:
        return proposal

    some = points[:256]
    log_total = float(np.median(target.log_density(some) - proposal.log_density(some)))
    log_total -= model.fixed / 2 * math.log(2 * math.pi)  # which `Peak.log_mass` leaves out
    rungs = []
    for k in loose:
        start = points[points[:, scales[k]] >= high[k]].mean(axis=0)
        start[scales[k]] = high[k]
        others = np.delete(np.diag(points.std(axis=0)), scales[k], axis=1)
        rungs += _ladder(target, start, others, scales[k], log_total + math.log(_LEAST_MASS))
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


def _ladder(target: Target, start: Array, others: Array, scale: int, floor: float) -> list[Peak]:
    """The peak over the `others` at each value of the scale, until the log mass is `floor`."""
    rungs, rise = [], _RISE * np.eye(len(start))[scale]
    for _ in range(_MOST_RUNGS):
        peak = find_peak(target, start, others, iterations=8)
        if peak is None:
            break
        rung = Peak(peak.point, np.column_stack([peak.root, rise / 2]), peak.height)
        if not rung.log_mass > floor:
            break
        rungs.append(rung)
        start, others = peak.point + rise, peak.root
    return rungs
