"""Ordinary least squares, as a leap to the top that needs no design of its own."""

import numpy as np

from core.arrays import Array
from core.kernel.surface import expand
from core.model.shape import has_normal_errors, scale_position, single_peaked
from core.optimize.climb import newton_step
from core.optimize.problem import Problem


def linear_least_squares(problem: Problem, point: Array) -> Array | None:
    """The maximum for a linear mean with normal errors, from the likelihood's expansion anywhere.

    Newton's step is exact with the scale held. The slope along log σ is then RSS / σ² − n.
    """
    model = problem.model
    if model.effects or model.censored or not (has_normal_errors(model) and single_peaked(model)):
        return None
    if problem.positions[problem.bounded].tolist() != [scale_position(model)]:
        return None
    (at,), basis = problem.bounded, problem.holding(problem.bounded)
    here = expand(problem.surface, point, basis)
    step, rise, _ = newton_step(here, here.gradient @ basis, basis)
    step[at] = np.log(np.maximum(1 + (here.gradient[at] - 2 * rise) / model.n, 1e-8)) / 2
    return point + step
