"""The root of a rising function, without a bracket to start from."""

import math
from collections.abc import Callable
from functools import cache

from scipy.optimize import brentq


def root_near_zero(rising: Callable[[float], float], reach: float, tolerance: float) -> float:
    """Infinite, with its sign, if it is farther than `reach`; NaN if the function fails."""
    excess = cache(rising)
    near, far = 0.0, -math.copysign(0.25, excess(0.0))
    while excess(near) * excess(far) > 0:
        if abs(far) == reach:
            return far * math.inf
        near, far = far, math.copysign(min(2 * abs(far), reach), far)
    try:
        return brentq(excess, near, far, xtol=tolerance, disp=False)
    except ValueError:  # how SciPy reports a NaN
        return math.nan
