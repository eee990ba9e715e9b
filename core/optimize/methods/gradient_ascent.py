"""Steepest ascent that chooses its own learning rate."""

import numpy as np

from core.optimize.methods.task import Task

_TRIALS = 4.0 ** -np.arange(20)


def run(task: Task) -> None:
    """Tries the Barzilai–Borwein rate, and takes the first fraction of it that rises enough."""
    point, rate = np.zeros(task.size), 1.0
    loss, slope = task.loss_and_slope(point)
    for _ in range(task.iterations):
        if np.linalg.norm(slope) <= task.slope_tolerance:
            return
        for step in -np.outer(rate * _TRIALS, slope):
            reached, next_slope = task.loss_and_slope(point + step)
            if reached < loss + 1e-4 * step @ slope:
                break
        else:
            return
        bending = step @ (next_slope - slope)
        rate = step @ step / bending if bending > 0 else 4 * rate
        point, loss, slope = point + step, reached, next_slope
        task.visit(point)
