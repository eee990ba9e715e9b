"""SciPy's local optimizers. Their own verdicts are ignored: one check judges them all."""

from typing import Any

import numpy as np
from scipy.optimize import minimize

from core.arrays import Array
from core.optimize.methods.task import Task


def _with_slopes(task: Task, method: str, hess: Any = None, **options: float) -> None:
    minimize(
        task.loss_and_slope,
        np.zeros(task.size),
        method=method,
        jac=True,
        hess=hess,
        callback=task.visit,
        options={"maxiter": task.iterations, "gtol": task.slope_tolerance, **options},
    )


def bfgs(task: Task) -> None:
    _with_slopes(task, "BFGS")


def lbfgs(task: Task) -> None:
    _with_slopes(task, "L-BFGS-B", ftol=1e-15)


def trust_region(task: Task) -> None:
    def curvature(point: Array) -> Array:
        hessian = task.surface.hessian(point, np.eye(task.size))
        return -hessian if (np.abs(hessian) < 1e100).all() else np.eye(task.size)

    _with_slopes(task, "trust-exact", curvature, initial_trust_radius=10, max_trust_radius=1e12)


def nelder_mead(task: Task) -> None:
    options = {
        "maxiter": task.iterations + 1,  # SciPy counts the first simplex
        "initial_simplex": 3 * np.eye(task.size + 1, task.size, -1),
        "adaptive": task.size > 2,
        "xatol": np.inf,
        "fatol": task.tolerance,
    }
    minimize(
        lambda point: task.losses(point[None])[0],
        np.zeros(task.size),
        method="Nelder-Mead",
        callback=task.visit,
        options=options,
    )
