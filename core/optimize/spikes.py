"""Recognises a climb towards an infinite likelihood, and the spurious maxima on the way there."""

import numpy as np

from core.arrays import Array
from core.distributions.law import Mixture
from core.kernel.rowsum import RowSum
from core.optimize.probes import rounding
from core.optimize.problem import Problem

_FEW_ROWS = 10
_NARROWER = np.log(10)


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
    theta, fitted = problem.theta(point[None]), model.weights > 0
    parts = np.array(
        [
            RowSum(part, model.inputs, model.weights).pointwise(theta)[0, fitted]
            for part in law.log_parts(model.y)
        ]
    )
    held = np.exp(parts - np.logaddexp.reduce(parts)) * model.weights[fitted]
    counts = held.sum(axis=1)
    densities = np.where(held > 0, held * parts, 0).sum(axis=1) / counts - np.log(counts / model.n)
    narrow = densities > densities[counts.argmax()] + _NARROWER
    return bool((narrow & (counts > 0.5) & (counts < min(_FEW_ROWS, model.n / 3))).any())
