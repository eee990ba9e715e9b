"""Finds the parameters whose best value is an end of their range."""

import numpy as np

from core.arrays import Array
from core.optimize.probes import NEGLIGIBLE
from core.optimize.problem import Problem

_NEAR = np.array([1, 2, 4, 8, 16])
_AROUND_START = np.array([1, 2, 4, 6, 8, 10, 13, 16, 20, 25, 32])
_LEVEL = 1e-10  # nats still to gain, at which a coordinate is as good as at its end


def _sides(problem: Problem, coordinate: int) -> tuple[int, ...]:
    """Cut points can meet, but when they run off to infinity, that is separation."""
    position = problem.positions[coordinate]
    if position in problem.joint and np.isinf(problem.model.lower[position]):
        firsts = [each.positions[0, 0] for each in problem.model.space.transforms]
        return () if position in firsts else (-1,)
    return -1, 1


def survey(problem: Problem, point: Array, coordinates: Array) -> tuple[Array, Array]:
    """Tries each bounded coordinate across its range, since slopes vanish towards its ends.

    Returns a point at least as high, and for each coordinate −1 or 1 if it belongs at an end.
    """
    (value,) = problem.height(point[None])
    ends, settled, best, highest = np.zeros(len(point)), point.copy(), point, value + NEGLIGIBLE
    for coordinate in coordinates:
        here, start = point[coordinate], problem.start[coordinate]
        near = here + np.concatenate([_NEAR, -_NEAR])
        rungs = np.unique([*near, here, start, *start + _AROUND_START, *start - _AROUND_START])
        ladder = np.tile(point, (len(rungs), 1))
        ladder[:, coordinate] = rungs
        heights = problem.height(ladder)
        if heights.max() > highest:
            best, highest = ladder[heights.argmax()], heights.max()
        lower = heights < value - NEGLIGIBLE
        for side in _sides(problem, coordinate):
            ahead = side * (rungs - here)
            # Far enough out, the arithmetic fails; that says nothing of the likelihood.
            falls = lower & (ahead > 0) & (ahead <= 4) & np.isfinite(heights)
            far = side * (here - start) > 8 or np.isfinite(heights[ahead > 0][0])
            if far and not falls.any() and (lower & (ahead < 0) & np.isfinite(heights)).any():
                level = heights >= heights[ahead >= 0].max() - _LEVEL
                ends[coordinate], settled[coordinate] = side, rungs[level][::side][0]
    if best is not point:
        return best, 0 * ends
    return (settled if problem.height(settled[None])[0] >= value - 1e-8 else point), ends
