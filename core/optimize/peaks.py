"""The maxima already climbed, so that a later run can stop once it has as good as reached one."""

import numpy as np

from core.arrays import Array
from core.optimize.axes import regular_axes
from core.optimize.climb import Summit
from core.optimize.problem import Problem

_SAME = 0.3  # standard errors


class Arrived(Exception):
    def __init__(self, summit: Summit) -> None:
        self.summit = summit


class Peaks:
    """Only a plainly smooth and strict maximum counts."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._unchecked: list[Summit] = []
        self._known: list[tuple[Summit, Array]] = []

    def add(self, summit: Summit) -> None:
        self._unchecked.append(summit)

    def stop_near(self, point: Array) -> None:
        """Raises `Arrived` within reach of one."""
        while self._unchecked:
            summit = self._unchecked.pop()
            if (axes := regular_axes(self._problem, summit)) is not None:
                free = axes.any(axis=1)  # all but the dropped coefficients
                self._known.append((summit, np.linalg.solve(axes[free], np.eye(len(point))[free])))
        for summit, standardise in self._known:
            if np.square(standardise @ (point - summit.point)).sum() < _SAME**2:
                raise Arrived(summit)
