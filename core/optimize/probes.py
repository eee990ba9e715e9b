"""Measures a likelihood by its values, which stay truthful where its derivatives do not."""

import math
from functools import lru_cache

import numpy as np

from core.arrays import Array
from core.optimize.problem import Problem

NEGLIGIBLE = 1e-6  # nats
COARSE = 0.3  # nats of rounding, which hide the fall over a standard error


@np.errstate(all="ignore")
def rounding(problem: Problem, point: Array) -> float:
    """How much the log-likelihood changes with the last bits of the point."""
    centre, *others = problem.height(point * _last_bits(len(point))).tolist()
    changes = [abs(other - centre) for other in others]
    return sorted(math.inf if math.isnan(each) else each for each in changes)[1]


@lru_cache(maxsize=64)
def _last_bits(size: int) -> Array:
    """Factors of 1, then four sets that change the last bits up and down."""
    signs = np.sign(np.cos(np.outer([1, 2], 2.4 * np.arange(size))))
    return 1 + 4 * np.finfo(float).eps * np.vstack([np.zeros(size), signs, -signs])


@np.errstate(all="ignore")
def reach(problem: Problem, point: Array, basis: Array, drop: float) -> Array:
    """`basis`, each direction stretched until the likelihood falls by `drop` on one side.

    These lengths follow the units of the data, even where the curvature has vanished.
    """
    floor = problem.height(point[None])[0] - drop
    exponents, fell = _bisect(problem, point, basis, floor, 16)
    # Absurd values are slow to evaluate with group effects, so few directions should try them.
    if (far := np.abs(exponents) > 31).any():
        exponents[far], fell[far] = _bisect(problem, point, basis[:, far], floor, 256)
    lengths = np.where(fell, 2**exponents, np.maximum(np.abs(point) @ (basis != 0), 1))
    # On a log scale, a few units already span all that is plausible.
    return basis * np.minimum(lengths, 4 / np.abs(basis[problem.bounded]).max(axis=0, initial=0))


def _bisect(
    problem: Problem, point: Array, basis: Array, floor: float, stride: float
) -> tuple[Array, Array]:
    """The binary exponent of each length, within twice `stride`, and whether it ever fell."""
    exponents, fell = np.zeros(basis.shape[1]), np.zeros(basis.shape[1], bool)
    while stride >= 0.5:
        steps = (basis * 2**exponents).T
        heights = problem.height(np.vstack([point + steps, point - steps]))
        falls = heights.reshape(2, -1).min(axis=0) < floor
        exponents += np.where(falls, -stride, stride)
        fell |= falls
        stride /= 2
    return exponents, fell
