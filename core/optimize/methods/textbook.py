"""θ ← θ + η g and θ ← θ − η H⁻¹ g, in the user's own parameters and with no safeguard."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from core.arrays import Array
from core.optimize.natural import Natural
from core.optimize.options import OptimizerOptions
from core.optimize.problem import Problem

Stop = Literal["finished", "iteration_limit", "diverged"]


@np.errstate(all="ignore")
def iterate(
    problem: Problem, start: Array, options: OptimizerOptions, visit: Callable[[Array], None]
) -> Stop:
    natural, basis = Natural(problem), problem.basis
    values = problem.theta(start[None])[0, problem.positions]
    gradient = natural.gradient(values)[1]
    for _ in range(options.max_iterations or 10_000):
        if options.method == "gradient_ascent":
            direction = gradient * basis.any(axis=1)
        else:
            try:
                direction = -basis @ np.linalg.solve(
                    natural.hessian(values, basis), gradient @ basis
                )
            except np.linalg.LinAlgError:
                return "diverged"
        step = (options.learning_rate or 0) * direction
        values = values + step
        if not np.isfinite(point := natural.point(values)).all():
            return "diverged"
        value, gradient = natural.gradient(values)
        if not np.isfinite(value + gradient.sum()):
            return "diverged"
        visit(point)
        if (np.abs(step) <= (options.tolerance or 1e-8)).all():
            return "finished"
    return "iteration_limit"
