"""How a density falls away from a peak, beside what the curvature there foretells.

Along an arm it falls far less, as where a mixture's component widens to take over another's rows.
A proposal that is fitted to the peak never goes there, and no diagnostic of its draws shows that.
"""

import math

import numpy as np

from core.arrays import Array
from core.sample.peaks import Peak
from core.sample.target import Target

LEAST_FALL = 0.38  # as a share of the foretold one, without an arm
_PROBES = 24  # directions, each taken both ways
_CLIMBERS, _STEPS = 6, 5
_SLIGHT = 6  # nats


def depth(target: Target, peak: Peak) -> float:
    """How far below the peak a plateau must lie to hold little, were it the whole prior."""
    size = len(peak.point)
    share = target.prior.value(peak.point[None])[0] + peak.log_mass - peak.height
    return float(np.clip(-share, size, 6 * size)) + _SLIGHT


@np.errstate(all="ignore")
def falls(target: Target, peak: Peak, rng: np.random.Generator) -> Array:
    """As shares of the `depth`, at points of the sphere where they should be 1. An arm is thin and
    bent, so the highest points climb along the sphere to meet it."""
    foretold = depth(target, peak)

    def on_sphere(places: Array) -> Array:
        return places * (math.sqrt(2 * foretold) / np.linalg.norm(places, axis=1, keepdims=True))

    def look(places: Array) -> tuple[Array, Array]:
        heights, slopes = target.surface.gradient(peak.point + places @ peak.root.T)
        slopes = slopes @ peak.root
        return heights, slopes - places * (np.vecdot(slopes, places) / (2 * foretold))[:, None]

    places = on_sphere(rng.standard_normal((_PROBES, len(peak.point))))
    places = np.vstack([places, -places])
    probed = target.log_density(peak.point + places @ peak.root.T)
    places = places[np.argsort(-probed)[:_CLIMBERS]]
    (heights, slopes), strides = look(places), np.full(_CLIMBERS, 0.7)
    for _ in range(_STEPS):
        tried = on_sphere(places + strides[:, None] * slopes)
        reached, ahead = look(tried)
        rose, steps = reached > heights, tried - places
        secant = np.vecdot(steps, steps) / np.vecdot(steps, slopes - ahead)
        longer = np.where(secant > 0, np.fmin(secant, 4 * strides), 2 * strides)
        strides = np.where(rose, longer, strides / 3)
        places[rose], heights[rose], slopes[rose] = tried[rose], reached[rose], ahead[rose]
    return (peak.height - np.append(probed, np.fmax(heights, -np.inf))) / foretold
