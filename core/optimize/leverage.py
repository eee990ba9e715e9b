"""Rows so far out among the predictors that a fit must either follow them or give them up.

Heavy-tailed errors can do both, and so have a peak for each. Least squares and annealing lead to
the first, however much higher the second is. A fit to the other rows leads to the second.
"""

import numpy as np

from core.arrays import Array
from core.groups.marginal import integrated
from core.kernel.predictor import Predictor
from core.kernel.surface import Surface
from core.model import Model
from core.model.shape import single_peaked
from core.optimize.climb import climb

_FAR = 4.5  # in median distances from the median: 3 sds of a normal
_SWAY = 0.3  # of a column's sum of squares, which its far rows must hold
_ROWS_FOR_MEDIANS = 2000


def past_far_rows(model: Model, surface: Surface, start: Array, basis: Array) -> Array:
    """Points × fixed coordinates: none, or one from which to climb to the second peak. `surface`
    is the log-likelihood, or a log posterior."""
    if single_peaked(model) or not (near := _without_far_rows(model)):
        return np.empty((0, model.fixed))
    point = climb(integrated(near).likelihood, start, basis, 20, 0.1).point
    # The scales and shapes make room for the far rows first, or those would pull the rest along.
    bounded = np.isfinite(model.lower[model.space.free[: model.fixed]])
    if bounded.any():
        point = np.where(bounded, start, point)
        point = climb(surface, point, np.eye(model.fixed)[:, bounded], 20, 0.1).point
    return point[None]


def _without_far_rows(model: Model) -> Model | None:
    """None unless such rows sway some column."""
    weights = model.weights
    far, ends = np.zeros(len(weights), bool), weights.cumsum()
    typical = np.searchsorted(ends, np.linspace(0.5, ends[-1] - 0.5, _ROWS_FOR_MEDIANS))
    for source in model.inputs.values():
        if isinstance(source, Predictor) and source.matrix is not None:
            for column in source.matrix:
                distances = np.abs(column - np.median(column[typical]))
                usual = np.median(distances[typical])  # 0 for a factor's level
                beyond, squares = distances > _FAR * usual, weights * distances**2
                if usual and squares @ beyond > _SWAY * squares.sum():
                    far |= beyond
    return model.reweighted(weights * ~far) if 0 < weights @ far < ends[-1] / 2 else None
