"""Tests what AIC, BIC and DIC assume, from the likelihood alone: that it is nearly Gaussian about
its maximum, and that the model could have made the data."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from core.arrays import Array
from core.errors import Notice
from core.evaluation.size import lumped_trials, small_sample
from core.evaluation.standin import stand_in
from core.kernel.matrices import cholesky
from core.kernel.rowsum import RowSum
from core.kernel.scores import score_squares
from core.kernel.surface import Total
from core.model import Model
from core.model.shape import single_peaked
from core.optimize.climb import climb, standard_mix
from core.optimize.problem import Problem

_PROBE = 3.0  # standard errors
_RUNGS = (1.5, _PROBE, 6, 12, 24)
_NEARLY = 1.4  # a fall within this factor of a Gaussian's needs no closer look
_FAR = 4  # and one beyond this factor is not a Gaussian's
_REGION = 0.01  # the tail left out of the confidence region
_MOST_PROFILES = 8
_LONGEST_LOG = 12  # a bounded coordinate moved this far is as good as at its end
_SANDWICH_NOISE = 5.0  # over √n, a log ratio that a true model rarely shows
_SANDWICH_RATIO = 1.25  # and one that hardly matters
_NO_SCORE = 1e-8
_FLAT = 1e-13  # a scaled curvature that is only rounding
_DEGENERATE = Notice(
    "not_gaussian",
    "The fit is at a singularity: the Fisher information is zero in some direction.",
)


@dataclass(frozen=True)
class Regularity:
    """`axes` are independent at `point`, and one standard error long; None if there are none."""

    point: Array
    axes: Array | None
    singular: list[Notice]
    misspecified: list[Notice]
    by_row: Array | None = None  # each row's log-likelihood at `point`, if the tests came by it

    def gaussian_variance(self, points: Array) -> float:
        """That of the log-likelihood over some points, had it been exactly Gaussian."""
        if self.axes is None or self.axes.shape[0] != self.axes.shape[1]:
            return math.nan
        standard = np.linalg.solve(self.axes, (points - self.point).T)
        return float(np.var((standard**2).sum(axis=0) / 2))


def objections(model: Model, regularity: Regularity, criterion: str) -> list[Notice]:
    """What speaks against "aic", "bic" or "dic", each with what to use instead."""
    small = list(small_sample(model))
    if criterion == "bic":
        singular = advised(regularity.singular, "free_energy or wbic")
        return [*singular, *advised(small, "free_energy"), *lumped_trials(model)]
    findings = regularity.singular + regularity.misspecified
    return [*advised(findings, "waic or loo"), *advised(small, "loo")]


def advised(findings: list[Notice], instead: str) -> list[Notice]:
    return [Notice(each.code, f"{each.message} Use {instead} instead.") for each in findings]


@np.errstate(all="ignore")
def examine(
    problem: Problem, point: Array, corners: bool = False, axes: Array | None = None
) -> Regularity:
    """`point` is a maximum inside the range. At `corners`, the curvature may say nothing.
    `axes` are its standard ones, if they are known."""
    model = problem.model
    if not problem.basis.size:
        return Regularity(point, None, [], [])
    if axes is None:
        if (mix := standard_mix(problem.surface.hessian(point, problem.basis), _FLAT)) is None:
            return Regularity(point, None, [] if corners else [_DEGENERATE], [])
        axes = problem.basis.dot(mix)
    few = stand_in(problem, point, axes)
    if few and _plainly_regular(problem, few.parts, point, axes):
        return Regularity(point, axes, [], [], few.by_row)
    singular = _shape(problem, point, axes)
    if singular or model.effects:  # with effects, the rows' scores are not independent
        return Regularity(point, axes, singular, [])
    squares, by_row = score_squares(model.rows, *problem.tangent(point, axes))
    if not math.isfinite(penalty := float(squares.trace())):
        return Regularity(point, axes, [], [], by_row)
    squares.flat[:: len(squares) + 1] -= _NO_SCORE
    # In a linear predictor, scores vanish only because a row has a coefficient to itself.
    if cholesky(squares) is None and model.n > len(squares) and not single_peaked(model):
        return Regularity(point, axes, [_DEGENERATE], [])
    return Regularity(point, axes, [], _misspecified(penalty, len(squares), model.n), by_row)


def _plainly_regular(problem: Problem, parts: list[RowSum], point: Array, axes: Array) -> bool:
    """Whether a stand-in for many rows passes both tests with room to spare."""
    penalty = sum(score_squares(rows, *problem.tangent(point, axes))[0].trace() for rows in parts)
    if not abs(np.log(penalty / axes.shape[1])) < math.log(_SANDWICH_RATIO) / 2:
        return False
    if not problem.slow:  # then the likelihood itself is quicker to probe
        return not _shape(problem, point, axes)
    surface, steps = problem.of_points(Total(parts)), _PROBE * _lines(axes)[0]
    (top,), (gradient,) = surface.gradient(point[None])
    falls = top + steps @ gradient - surface.value(point + steps)  # the sample has a slope here
    return bool((np.abs(np.log(falls / (_PROBE**2 / 2))) < math.log(_NEARLY) / 2).all())


def _lines(axes: Array) -> tuple[Array, Array]:
    """Steps of one standard error each way, the rest following, and the coordinate of each."""
    covariance = axes.dot(axes.T)
    (moving,) = covariance.diagonal().nonzero()
    lines = (covariance / np.sqrt(covariance.diagonal())[:, None]).take(moving, axis=0)
    return np.concatenate([lines, -lines]), np.concatenate([moving, moving])


def _shape(problem: Problem, point: Array, axes: Array) -> list[Notice]:
    """Straight lines clear most parameters in one batch. The others are profiled, since a ridge
    that only bends is a matter of coordinates, and does AIC no harm."""
    lines, moving = _lines(axes)
    heights = problem.height(np.concatenate([point[None], point + _PROBE * lines]))
    top = heights[0]
    oddness = np.abs(np.log(np.maximum(top - heights[1:], 0) / (_PROBE**2 / 2)))
    (odd,) = (oddness > math.log(_NEARLY)).nonzero()
    if not len(odd):
        return []
    depth = chdtri(len(set(moving[odd])), _REGION) / 2
    for way in odd[np.argsort(-oddness[odd], kind="stable")][:_MOST_PROFILES]:
        name = problem.model.names[problem.positions[moving[way]]]
        falls = top - _profile(problem, point, axes, moving[way], lines[way], top - depth)
        rung = min(len(falls) - 1, 1)  # the probe's, unless the fall has ended the ladder before it
        distance, expected = _RUNGS[rung], _RUNGS[rung] ** 2 / 2
        if falls.max() < depth:
            finding = (
                f"the data do not pin down '{name}': the log-likelihood falls by only"
                f" {max(falls.max(), 0):.2g} as it moves {_RUNGS[-1]} standard errors"
            )
        elif np.isinf(falls[rung]):
            finding = f"some row becomes impossible as '{name}' moves {distance:g} standard errors"
        elif not 1 / _FAR < falls[rung] / expected < _FAR:
            finding = (
                f"the log-likelihood falls by {falls[rung]:.2g} as '{name}' moves {distance:g}"
                f" standard errors, where the Fisher information predicts {expected:.2g}"
            )
        else:
            continue
        return [
            Notice("not_gaussian", f"The fit is at or near a singularity or a boundary: {finding}.")
        ]
    return []


def _profile(
    problem: Problem, point: Array, axes: Array, coordinate: int, line: Array, floor: float
) -> Array:
    """The highest log-likelihood at each rung along the line, until it is below `floor`."""
    others = problem.holding(np.array([coordinate]), axes)
    longest = _LONGEST_LOG / abs(line[coordinate]) if coordinate in problem.bounded else math.inf
    heights, here, slope, reached = [], point, line, 0.0
    for rung in _RUNGS:
        if (step := min(rung, longest) - reached) <= 0:
            break
        # Along a bent ridge, going straight on may be a worse start than moving this one alone.
        alone = np.where(np.arange(len(point)) == coordinate, slope, 0)
        starts = here + step * np.array([slope, (slope + alone) / 2, alone])
        summit = climb(problem.surface, starts[problem.height(starts).argmax()], others, 30, 0.01)
        heights.append(summit.value if np.isfinite(summit.value) else -np.inf)
        if heights[-1] < floor:
            break
        here, slope, reached = summit.point, (summit.point - here) / step, reached + step
    return np.array(heights)


def _misspecified(penalty: float, d: int, n: int) -> list[Notice]:
    """`penalty` is Takeuchi's: the sum of the rows' squared scores along standard axes. It is near
    d where a regular model holds the truth."""
    ratio = penalty / d
    allowed = max(_SANDWICH_NOISE / math.sqrt(n), math.log(_SANDWICH_RATIO))
    if n < 2 * d + 2 or not abs(np.log(ratio)) > allowed:
        return []
    message = (
        f"The model does not seem to contain the truth: the rows' scores vary {ratio:.2g} times as"
        f" much as its Fisher information implies, so the penalty should be near {penalty:.3g},"
        f" not {d}."
    )
    return [Notice("misspecified", message)]
