"""A few rows that answer for many in the tests of regularity.

Most rows of a long table each sway the fit so little that a sample of them stands for the rest. One
pass finds those that sway it more, and they stand for themselves.
"""

from typing import NamedTuple

import numpy as np

from core.arrays import Array
from core.kernel.rowsum import RowSum
from core.kernel.sway import sway
from core.model.shape import single_peaked
from core.optimize.problem import Problem

_DIRECTIONS = 4  # random ones; they miss a row of 1,000 times the usual sway once in 1,000 times
_OUTLYING = 25  # times the mean sway


class StandIn(NamedTuple):
    parts: list[RowSum]  # they add up to nearly the log-likelihood
    by_row: Array  # the log-likelihood of each of the model's `rows`, which the pass gives too


def stand_in(problem: Problem, point: Array, axes: Array) -> StandIn | None:
    """About a maximum with these standard axes.

    None for few rows, and unless the parameters act through linear predictors, whose sway shows.
    """
    if not (problem.long and single_peaked(problem.model)):
        return None
    rows, (chosen, sample) = problem.model.rows, problem.subsample
    directions = axes @ np.random.default_rng(0).standard_normal((axes.shape[1], _DIRECTIONS))
    theta, moves = problem.theta(point[None])[0], problem.movement(point, directions)
    if (found := sway(rows, theta, moves, _OUTLYING)) is None:
        return None
    outlying, by_row = found
    (own,) = outlying.nonzero()
    others = RowSum(sample.expression, sample.inputs, sample.weights * ~outlying[chosen])
    return StandIn([others, rows.take(own, rows.weights[own])] if len(own) else [others], by_row)
