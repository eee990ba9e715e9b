"""Recognises a climb towards an infinite likelihood, and the spurious maxima on the way there."""

import numpy as np

from core.arrays import Array
from core.distributions.law import Mixture
from core.optimize.components import Components
from core.optimize.probes import rounding
from core.optimize.problem import Problem


def unbounded(problem: Problem, point: Array, value: float) -> bool:
    """Whether only the precision or the range of floating point has ended the climb."""
    law = problem.model.law
    if (law is not None and law.discrete) or not value > -1e12:
        return False  # probabilities cannot pass 1
    on_log_scale = problem.is_bounded
    far = np.abs(point - problem.start) > np.where(on_log_scale, 100, 1e100)
    if far.any():
        slopes = problem.surface.gradient(point[None])[1][0] * np.where(on_log_scale, 1, point)
        if not (np.abs(slopes[far]) < 0.1).all():
            return True
    return 0.3 < rounding(problem, point) < np.inf or value > 1e30


@np.errstate(all="ignore")
def spurious(problem: Problem, point: Array) -> bool:
    """Whether a mixture spends a very narrow component on a handful of rows."""
    model = problem.model
    if not isinstance(law := model.law, Mixture) or law.discrete or model.effects or not model.y:
        return False
    (rows,) = model.weights.nonzero()
    return bool(Components(problem, rows, model.weights[rows]).spurious(point[None])[0])
