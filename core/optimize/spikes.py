"""Recognises a climb towards an infinite likelihood, and the spurious maxima on the way there."""

import numpy as np

from core.arrays import Array
from core.distributions.law import Mixture, Single
from core.kernel.rowsum import RowSum
from core.kernel.scores import scores
from core.optimize.climb import Summit
from core.optimize.components import Components
from core.optimize.probes import COARSE, rounding
from core.optimize.problem import Problem

_NEEDLE = np.log(1e6)  # the response's spread over a row's scale


def unbounded(problem: Problem, summit: Summit) -> bool:
    """Whether only the precision or the range of floating point has ended the climb."""
    law, point, value = problem.model.law, summit.point, summit.value
    if (law is not None and law.discrete) or not value > -1e12:
        return False  # probabilities cannot pass 1
    on_log_scale = problem.is_bounded
    far = np.abs(point - problem.start) > np.where(on_log_scale, 100, 1e100)
    if far.any():
        slopes = problem.surface.gradient(point[None])[1][0] * np.where(on_log_scale, 1, point)
        if not (np.abs(slopes[far]) < 0.1).all():
            return True
    noise = rounding(problem, point)
    if value > 1e30 or (COARSE < noise < np.inf and _rows_round_coarsely(problem, point)):
        return True
    return (noise > 1e-3 or not summit.converged) and piles_up(problem, point)


def _rows_round_coarsely(problem: Problem, point: Array) -> bool:
    """With each distinct row counted once: huge weights magnify a sound maximum's rounding too."""
    model = problem.model
    if model.effects:
        return True
    repeats = model.rows.weights[model.distinct_row]
    return rounding(Problem(model.reweighted(model.weights / repeats)), point) > COARSE


@np.errstate(all="ignore")
def piles_up(problem: Problem, point: Array) -> bool:
    """Whether the scale all but vanishes in so few rows that the model can fit them exactly.
    Newton's steps stall on the way up such a spike, well before the values lose their digits."""
    model = problem.model
    if not (isinstance(law := model.law, Single) and model.y and model.response) or model.effects:
        return False
    theta, moves = problem.tangent(point, problem.basis)
    y, support = model.response.values, law.family.support
    # A density may well be high near an end of its support, as a gamma's is near 0.
    room = np.minimum(np.minimum(y - support.lower, support.upper - y), model.frame.moments(y)[1])
    densities = RowSum(law.log_density(model.y), model.inputs, model.weights).by_row(theta)
    (narrow,) = ((densities + np.log(room) > _NEEDLE) & (model.weights > 0)).nonzero()
    narrow = narrow[np.unique(y[narrow], return_index=True)[1]]
    roles = zip(law.arguments, law.family.arguments, strict=False)
    centre = next((each for each, kind in roles if kind.role.endswith("location")), law.mean())
    if centre is None or not 0 < len(narrow) < model.d:
        return False
    centres = RowSum(centre, model.inputs, model.weights).take(narrow, np.ones(len(narrow)))
    (slopes,) = scores(centres, theta[None], moves[None])
    return bool(np.linalg.matrix_rank(np.nan_to_num(slopes), rtol=1e-10) == len(narrow))


@np.errstate(all="ignore")
def spurious(problem: Problem, point: Array) -> bool:
    """Whether a mixture spends a very narrow component on a handful of rows."""
    model = problem.model
    if not isinstance(law := model.law, Mixture) or law.discrete or model.effects or not model.y:
        return False
    (rows,) = model.weights.nonzero()
    return bool(Components(problem, rows, model.weights[rows]).spurious(point[None])[0])
