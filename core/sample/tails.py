"""Which means and sds exist. Draws always have both, however heavy the posterior's tails."""

import numpy as np

from core.arrays import Array
from core.model import Model
from core.sample.proposal import fit_normal
from core.sample.propriety import tail_index
from core.sample.sampler import Warm

_OUTLYING = 7  # in mean distances from the median; a normal's farthest draw is about 5 away
_SLACK = 0.05  # in the index, since a Cauchy's is measured as 1 only to rounding
_WILD = 0.6  # Hill's estimate of 1/α, from the farthest twentieth of the draws
_MOST_PROBED = 20


def finite_moments(model: Model, warm: Warm, theta: Array) -> Array:
    """For each parameter: 2 if it has a mean and an sd, 1 if only a mean, and 0 if neither.

    A tail is probed only if the draws hint at it. One too remote for that is of no consequence.
    """
    moments = np.full(len(model.names), 2)
    if not model.priors.heavy_tailed:
        return moments
    own = model.space.free[: model.fixed]
    distances = _distances(theta[:, own].T)
    suspect = distances.max(axis=1) > _OUTLYING * distances.mean(axis=1)
    suspect &= np.isinf(model.upper - model.lower)[own]
    if not suspect.any():
        return moments
    points = np.concatenate((run := warm.run).points)
    centre = points[run.log_prob.argmax()]
    root = fit_normal(points, np.full(len(points), 1 / len(points))).roots[0]
    for coordinate in np.flatnonzero(suspect)[:_MOST_PROBED]:
        index = tail_index(model, run.target, centre, root, coordinate) - _SLACK
        moments[own[coordinate]] = 0 if index < 1 else 1 if index < 2 else 2
    return moments


@np.errstate(all="ignore")
def looks_wild(draws: Array) -> bool:
    """Whether a few draws rule the mean, for a quantity whose density is not at hand."""
    farthest = np.sort(_distances(draws.reshape(1, -1))[0])[-max(2, draws.size // 20) :]
    return bool(farthest[0] > 0 and np.log(farthest / farthest[0]).mean() > _WILD)


def _distances(values: Array) -> Array:
    return np.abs(values - np.median(values, axis=1, keepdims=True))
