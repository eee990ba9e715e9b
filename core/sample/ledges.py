"""The peaks of a density that jumps, as at a change point. It is level between the jumps, so only
its values tell where a peak is, and how wide."""

import numpy as np

from core.arrays import Array
from core.deadline import Deadline
from core.model import Model
from core.optimize.problem import Problem
from core.optimize.rough import Terrain
from core.sample.peaks import Peak, distinct, find_peak
from core.sample.target import Target

_OFFSETS = np.geomspace(1e-7, 1, 48)  # as shares of a coordinate's size
_ROUNDS = 3
_EDGE = 2  # nats below the top


def find_ledges(model: Model, target: Target, starts: Array, deadline: Deadline) -> list[Peak]:
    if model.smooth or not len(starts):
        return []
    terrain = Terrain(problem := Problem(model))
    if not len(jumping := terrain.coordinates(terrain.jumps)):
        return []
    others = problem.holding(jumping)
    return distinct(_ledge(target, each, jumping, others) for each in starts if not deadline.passed)


def _ledge(target: Target, point: Array, jumping: Array, others: Array) -> Peak | None:
    """Scans each of the `jumping` coordinates, and climbs along the `others`, in turn."""
    widths = np.zeros((len(point), len(jumping)))
    for _ in range(_ROUNDS):
        for column, at in enumerate(jumping):
            offsets = np.concatenate([-_OFFSETS[::-1], [0], _OFFSETS]) * (1 + abs(point[at]))
            line = np.tile(point, (len(offsets), 1))
            line[:, at] += offsets
            heights = target.log_density(line)
            top = heights.argmax()
            low = np.flatnonzero(heights < heights[top] - _EDGE)
            ends = low[low < top].max(initial=0), low[low > top].min(initial=len(line) - 1)
            # The middle of the highest level stretch shows both its ends in the next round.
            level = ends[0] + np.flatnonzero(heights[ends[0] : ends[1] + 1] >= heights[top] - 0.1)
            middle = np.abs(offsets[level] - offsets[level[[0, -1]]].mean()).argmin()
            point, widths[at, column] = line[level[middle]], np.ptp(offsets[list(ends)]) / 3
        if not (peak := find_peak(target, point, others, iterations=20)):
            return None
        point = peak.point
    return peak and Peak(point, np.hstack([peak.root, widths]), peak.height)
