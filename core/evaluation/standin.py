"""A few rows that answer for many in the tests of regularity.

Most rows of a long table each sway the fit so little that a sample of them stands for the rest. One
pass finds those that sway it more, and they stand for themselves.
"""

import numpy as np

from core.arrays import Array
from core.kernel.rowsum import RowSum
from core.kernel.scores import sway
from core.model.shape import single_peaked
from core.optimize.problem import Problem

_DIRECTIONS = 4  # random ones; they miss a row of 1,000 times the usual sway once in 1,000 times
_OUTLYING = 25  # times the mean sway


def stand_in(problem: Problem, point: Array, axes: Array) -> list[RowSum] | None:
    """Sums that add up to nearly the log-likelihood about a maximum with these standard axes.

    None for few rows, and unless the parameters act through linear predictors, whose sway shows.
    """
    if not (problem.long and single_peaked(problem.model)):
        return None
    rows, (chosen, sample) = problem.model.rows, problem.subsample
    directions = axes @ np.random.default_rng(0).standard_normal((axes.shape[1], _DIRECTIONS))
    sways = sway(rows, problem.theta(point[None])[0], problem.movement(point, directions))
    if rows.rows != problem.model.n:  # some have weights
        sways *= rows.weights
    if not np.isfinite(limits := _OUTLYING * sways.mean(axis=1)).all():
        return None
    outlying = (sways[0] > limits[0]) | (sways[1] > limits[1])
    (own,) = outlying.nonzero()
    others = RowSum(sample.expression, sample.inputs, sample.weights * ~outlying[chosen])
    return [others, rows.take(own, rows.weights[own])] if len(own) else [others]
