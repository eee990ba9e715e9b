"""Searches along a rising function, without a bracket to start from."""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import cache

from scipy.optimize import brentq

_LAST_WHOLE = 2**53


def first_whole(reached: Callable[[int], bool], guess: float) -> int | None:
    """The first whole number from 0 to 2⁵³ that is `reached`, in steps that double from a guess."""
    low = high = round(min(max(guess, 0), _LAST_WHOLE))
    step = 1
    while not reached(high):
        if high == _LAST_WHOLE:
            return None
        low, high, step = high + 1, min(high + step, _LAST_WHOLE), 2 * step
    if step == 1:  # the guess was not too low
        while low > 0 and reached(low - 1):
            low, high, step = max(low - 1 - step, 0), low - 1, 2 * step
    return bisect_left(range(high), True, low, key=reached)


def root_near_zero(
    rising: Callable[[float], float], reach: float, tolerance: float, slope: float = 0
) -> float:
    """Infinite, with its sign, if it is farther than `reach`; NaN if the function fails.

    A low guess at the `slope` makes the first bracket a tight one.
    """
    excess = cache(rising)
    first = abs(excess(0.0)) / slope if abs(excess(0.0)) < slope / 4 else 0.25
    near, far = 0.0, -math.copysign(first, excess(0.0))
    while excess(near) * excess(far) > 0:
        if abs(far) == reach:
            return far * math.inf
        near, far = far, math.copysign(min(2 * abs(far), reach), far)
    try:
        return brentq(excess, near, far, xtol=tolerance, disp=False)
    except ValueError:  # how SciPy reports a NaN
        return math.nan
