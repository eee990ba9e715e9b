"""SciPy's population search, with each generation evaluated as one batch."""

import numpy as np
from scipy.optimize import differential_evolution

from core.optimize.methods.task import Task


def run(task: Task) -> None:
    radius = 4 * np.sqrt(task.rows)  # standard errors, so four times the spread of a single row
    differential_evolution(
        lambda population: task.losses(population.T),
        [(-radius, radius)] * task.size,
        x0=np.zeros(task.size),
        maxiter=task.iterations,
        popsize=max(2, min(15, 300 // task.size)),
        tol=0,
        atol=task.tolerance,
        seed=task.rng,
        callback=lambda intermediate_result: task.visit(intermediate_result.x),
        polish=False,
        vectorized=True,
        updating="deferred",
    )
