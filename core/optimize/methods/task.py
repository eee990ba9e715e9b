"""What an optimizer is given."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from core.arrays import Array
from core.kernel.surface import Surface

_WORST = 1e100  # finite, since SciPy's line searches and trust regions stall on NaN


@dataclass(frozen=True)
class Task:
    """The surface's curvature is about 1 along each of its `size` axes."""

    surface: Surface
    size: int
    rows: int
    iterations: int
    tolerance: float  # in nats
    rng: np.random.Generator
    visit: Callable[[Array], None]  # to be told the best point after each iteration

    def losses(self, points: Array) -> Array:
        values = self.surface.value(points)
        return np.where(np.abs(values) < _WORST, -values, _WORST)

    def loss_and_slope(self, point: Array) -> tuple[float, Array]:
        (value,), (gradient,) = self.surface.gradient(point[None])
        if abs(value) < _WORST and (np.abs(gradient) < _WORST).all():
            return -value, -gradient
        return _WORST, np.zeros(self.size)

    @property
    def slope_tolerance(self) -> float:
        return float(np.sqrt(2 * self.tolerance))


Optimizer = Callable[[Task], None]
