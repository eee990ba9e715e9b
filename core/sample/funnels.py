"""Carries a proposal along funnels, shelves and heavy tails, which a fit to the bulk misses.

Where few rows or groups inform a scale, the other parameters spread out as it grows. The walkers
would mix well, and give intervals that are too short. And the likelihood can level off in a shelf,
as a scale of group effects shrinks or a dispersion's inverse grows. The rare walker that gets there
is stuck. A heavy-tailed prior that the data leaves unchecked, as under separation, has a tail that
falls more slowly than any proposal's.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache
from itertools import compress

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
_DOUBLINGS = 2.0 ** np.arange(16)  # strides along a heavy tail, in the same distances
_TAIL_DEPTHS = np.array([8, 24])  # of the probes for one, from the median
_MOST_SCALES = 3
_MOST_TAILS = 8
_LEAST_MASS = 1e-4
_MOST_SHARE = 0.3
_PROBES = 16
_SHORT = 1.0  # nats by which the proposal may fall short of the target

End = tuple[int, float, Array]  # a coordinate, a value of it, and the strides onwards from there
Short = Callable[[Array], Array]  # whether the proposal falls short at each point


def widened(
    model: Model,
    target: Target,
    proposal: Proposal,
    points: Array,
    rng: np.random.Generator,
    rough: bool = True,
) -> Proposal:
    """Adds a component at each of several far values of a loosely known coordinate, where the
    proposal falls short. `points` are rough draws of the target. Unless the proposal is `rough`,
    only shelves and the tails of heavy-tailed priors can lie outside it."""

    def ratios(some: Array) -> Array:
        return target.log_density(some) - proposal.log_density(some)

    log_total = cache(lambda: float(np.median(ratios(points[:_PROBES]))))

    def short(some: Array) -> Array:
        flat = ratios(some.reshape(-1, model.fixed))
        return flat.reshape(some.shape[:-1]) > log_total() + _SHORT

    ends = list(_of_scales(model, points, short, rough))
    if rough or model.priors.heavy_tailed:
        ends += _heavy_tails(model, points, short)
    rungs = [rung for end in ends for rung in _ladder(target, points, *end, log_total())]
    if rungs:
        shares = short(np.array([rung.normal.draw(rng, _PROBES) for rung in rungs])).mean(axis=1)
        # A target's `log_density` may be a stand-in that fails so far out, but a height is its own.
        below = proposal.log_density(np.array([rung.point for rung in rungs]))
        lacking = np.array([rung.height for rung in rungs]) - below > log_total() + _SHORT
        rungs = [*compress(rungs, lacking | (shares > 0.1))]
    if not rungs:
        return proposal
    masses = np.array([rung.log_mass for rung in rungs])
    added = Proposal(
        np.exp(masses - log_sum_exp(masses)),
        np.array([rung.point for rung in rungs]),
        np.array([rung.root for rung in rungs]),
    )
    share = math.exp(min(float(log_sum_exp(masses)) - log_total(), math.log(_MOST_SHARE)))
    return proposal.joined(added, share)


def _deciles(values: Array) -> Array:
    """The first, the median and the last, of each column."""
    return np.sort(values, axis=0)[np.array([1, 5, 9]) * len(values) // 10]


def _of_scales(model: Model, points: Array, short: Short, rough: bool) -> Iterator[End]:
    own = model.space.free[: model.fixed]
    scales = np.flatnonzero(np.isfinite(model.lower[own]) & np.isinf(model.upper[own]))
    low, middle, high = _deciles(points[:, scales])
    reach = high - middle
    loose = [k for k in np.argsort(-reach)[:_MOST_SCALES] if reach[k] > _FIRM]
    if model.fixed < 2 or not loose:
        return
    least = _LOOSE_WITH_EFFECTS if model.effects else _LOOSE
    wide = [k for k in loose if rough and reach[k] > least]
    yield from ((scales[k], high[k], _RISES) for k in wide)

    sides = [
        (scales[k], end[k], end[k] - middle[k])
        for k in loose
        for end in ([low] if k in wide else [low, high])
    ]
    probes = [
        np.where(np.arange(model.fixed) == scale, decile + depth * outward, points[:_PROBES])
        for scale, decile, outward in sides
        for depth in _DEPTHS
    ]
    shelves = short(np.array(probes)).reshape(len(sides), -1).mean(axis=1) > 0.2
    for (scale, decile, outward), shelf in zip(sides, shelves, strict=True):
        if shelf:
            yield scale, decile + outward / 2, np.sign(outward) * _STRIDES


def _heavy_tails(model: Model, points: Array, short: Short) -> Iterator[End]:
    """Each unbounded coordinate is probed alone, and with the others following it."""
    own = model.space.free[: model.fixed]
    free = np.flatnonzero(np.isinf(model.lower[own]) & np.isinf(model.upper[own]))
    if not len(free):
        return
    low, middle, high = _deciles(points)
    centred = points - points.mean(axis=0)
    with np.errstate(all="ignore"):
        ridges = centred[:, free].T @ centred / np.square(centred[:, free]).sum(axis=0)[:, None]
    ways = np.stack([np.eye(model.fixed)[free], np.nan_to_num(ridges)], axis=1)
    outward = (np.array([low, high]) - middle).T[free]
    # Coordinates × sides × depths × ways × coordinates.
    steps = (outward[:, :, None] * _TAIL_DEPTHS)[..., None, None] * ways[:, None, None]
    hits = short(middle + steps).sum(axis=(2, 3))
    for at in np.argsort(-hits, axis=None, kind="stable")[: min(_MOST_TAILS, (hits > 0).sum())]:
        k, side = divmod(at, 2)
        yield free[k], middle[free[k]] + 1.5 * outward[k, side], outward[k, side] * _DOUBLINGS


def _ladder(
    target: Target, points: Array, along: int, first: float, strides: Array, log_mass: float
) -> list[Peak]:
    """The peak over the other coordinates at each value of one, while it has some mass."""
    nearest = np.argsort(np.abs(points[:, along] - first))[: len(points) // 10]
    start, way = points[nearest].mean(axis=0), np.eye(points.shape[1])[along]
    start[along] = first
    rungs: list[Peak] = []
    others = np.delete(np.diag(points.std(axis=0)), along, axis=1)
    for stride in strides:
        peak = find_peak(target, start, others, iterations=8, tolerance=0.1)
        if peak is None:
            break
        if rungs:
            way = (peak.point - rungs[-1].point) / (peak.point - rungs[-1].point)[along]
        rung = Peak(peak.point, np.column_stack([peak.root, stride / 2 * way]), peak.height)
        if not rung.log_mass > log_mass + math.log(_LEAST_MASS):
            break
        rungs.append(rung)
        start, others = peak.point + stride * way, peak.root
    return rungs
