"""Sorts the directions at a summit into those that the data determines and those it does not."""

import math
from functools import lru_cache

import numpy as np

from core.arrays import Array
from core.kernel.surface import expand
from core.optimize.climb import Summit, climb, standard_mix
from core.optimize.problem import Problem

_SUSPECT = 1e-4  # a scaled curvature that may be rounding, or what is left of an asymptote
_FAR_OUT = 8  # from the start, on a log scale
_LARGE_SAMPLE = 2_000


def regular_axes(problem: Problem, summit: Summit) -> Array | None:
    """Axes one standard error long, if the summit is plainly a smooth, strict maximum."""
    if not summit.converged or (mix := standard_mix(summit.hessian, _SUSPECT)) is None:
        return None
    axes = summit.basis.dot(mix)
    steps = _probes(len(mix)).dot(axes.T)
    # Far towards the end of a range, rounding can feign a curvature, which the other axes hide.
    for at in problem.bounded.tolist():
        if abs(summit.point[at] - problem.start[at]) > _FAR_OUT and axes[at].any():
            line = axes @ axes[at] * (0.1 / np.linalg.norm(axes[at]))
            steps = np.vstack([steps, line, -line])
    sides = summit.point + steps
    drops = summit.value - problem.height(sides)
    if not axes.size or all(abs(drop / 0.005 - 1) < 0.3 for drop in drops.tolist()):
        return axes
    if not (problem.model.smooth and np.isfinite(drops).all()):
        return None
    # Huge counts or weights hide so small a drop in rounding, but not the change of slope.
    bends = np.vecdot(summit.gradient - problem.surface.gradient(sides)[1], steps) / 0.01
    return axes if (np.abs(bends - 1) < 0.01).all() else None


@lru_cache(maxsize=64)
def _probes(count: int) -> Array:
    """A tenth of a standard error each way. One axis that runs off to an asymptote spoils a step
    along all of them together."""
    shares = 1.5 + np.cos(np.arange(count))
    return np.outer([0.1, -0.1], shares / (math.sqrt(shares @ shares) or 1))


def settle(problem: Problem, summit: Summit, axes: Array) -> tuple[Array, Array]:
    """The last digits of a regular summit, and its standard axes there."""
    slopes = summit.gradient.dot(axes)
    if problem.model.n >= _LARGE_SAMPLE:  # so small a step leaves the curvature alone
        return polish(problem, summit.point, axes, 1e-10, summit.gradient)[0], axes
    point, promised = summit.point + axes.dot(slopes), slopes.dot(slopes) / 2
    if promised < 1e-19:
        return point, axes
    _, gradient, hessian = expand(problem.surface, point, axes)
    if not (left := gradient.dot(axes)).dot(left) / 2 < promised / 4:  # the slope was only rounding
        return summit.point, axes
    return polish(problem, point, axes, 1e-13, gradient)[0], _standardised(axes, hessian)


def split_axes(problem: Problem, point: Array, scaled: Array, noise: float) -> tuple[Array, Array]:
    """The firm axes, one standard error long, and the loose ones, within the directions `scaled`.

    A small curvature is believed if the profile likelihood falls as it predicts, on both sides.
    """
    (value,) = problem.height(point[None])
    hessian = np.nan_to_num(problem.surface.hessian(point, scaled), posinf=0, neginf=0)
    curvatures, rotation = np.linalg.eigh(-hessian)
    curvatures, axes = curvatures[::-1], scaled @ rotation[:, ::-1]
    expected, units = max(5e-4, 30 * noise), np.linalg.norm(scaled, axis=1) + 1e-300

    def falls(step: Array, others: Array) -> bool:
        drop = value - problem.height((point + step)[None])[0]
        if drop > 4 * expected:  # the ridge may bend away from the axis, but not turn off it
            ridge = climb(problem.surface, point + step, others, 20, expected / 10)
            if (
                np.linalg.norm((ridge.point - point - step) / units)
                > np.linalg.norm(step / units) / 2
            ):
                return False
            drop = value - ridge.value
        return bool(expected / 4 < drop < 4 * expected)

    firm = int((curvatures > _SUSPECT).sum())
    while firm < len(curvatures) and curvatures[firm] > 1e-16:
        step = axes[:, firm] * np.sqrt(2 * expected / curvatures[firm])
        if not (falls(step, axes[:, :firm]) and falls(-step, axes[:, :firm])):
            break
        firm += 1
    return axes[:, :firm] / np.sqrt(curvatures[:firm]), axes[:, firm:]


def polish(
    problem: Problem,
    point: Array,
    axes: Array,
    enough: float = 1e-22,
    gradient: Array | None = None,
) -> tuple[Array, float]:
    """Newton steps judged by the slope, which resolves digits that the value cannot.

    Returns the point, and the rise that is still promised there. `gradient` is that at `point`.
    """
    best, least = point, np.inf
    for _ in range(8):
        gradient = problem.surface.gradient(point[None])[1][0] if gradient is None else gradient
        slopes, gradient = gradient.dot(axes), None
        if not (promised := float(slopes.dot(slopes)) / 2) < least / 4:
            break
        best, least, point = point, promised, point + axes.dot(slopes)
        if promised < enough:
            return point, promised
    return best, least


def restandardise(problem: Problem, point: Array, axes: Array) -> Array:
    """Axes that are nearly standard, made exactly so by the curvature along them."""
    return _standardised(axes, problem.surface.hessian(point, axes))


def _standardised(axes: Array, hessian: Array) -> Array:
    return axes if (mix := standard_mix(hessian)) is None else axes.dot(mix)
