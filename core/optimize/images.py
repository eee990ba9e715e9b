"""Chooses among maxima that differ only by the order of like units, or by signs."""

from itertools import combinations

import numpy as np
from scipy.optimize import linear_sum_assignment

from core.arrays import Array
from core.distributions.law import Mixture
from core.optimize.problem import Problem
from core.sample.labels import Labels, permute, unit_values

_MOST_FLIPS = 256


def preferred_image(problem: Problem, point: Array, slack: float, reorder: bool) -> Array:
    """The image most like the user's start; without one, the image in canonical order."""
    model, floor = problem.model, problem.height(point[None])[0] - slack
    for _ in range(2 if model.exchangeable else 1):  # a change of sign may change the order
        point = _with_signs_of_start(problem, point, floor)
        for units in model.exchangeable if reorder else ():
            theta = problem.theta(point[None])
            given = unit_values(model.given_start[None], units)[0]
            if (wanted := _standardised(given)).any():
                wanted[:, 0] *= 3 if isinstance(model.law, Mixture) else 1  # the locations
                likeness = wanted @ _standardised(unit_values(theta, units)[0]).T
                theta = permute(theta, units, linear_sum_assignment(-likeness)[1][None])
            else:
                theta = Labels(model, [units]).order(theta)
            # Bounds can tell units apart, and then the image does not exist.
            image = np.where(np.isin(problem.positions, units), problem.locate(theta)[0], point)
            if np.isfinite(image).all() and problem.height(image[None])[0] >= floor:
                point = image
    return point


@np.errstate(all="ignore")
def _standardised(values: Array) -> Array:
    return np.nan_to_num((values - values.mean(axis=0)) / values.std(axis=0), posinf=0, neginf=0)


@np.errstate(all="ignore")
def _with_signs_of_start(problem: Problem, point: Array, floor: float) -> Array:
    """Flips single parameters and pairs, as in b² and a tanh(b x), where that costs nothing."""
    if problem.model.spec.formula:
        return point
    free = np.flatnonzero(~problem.is_bounded)
    given = problem.model.given_start[problem.positions]
    # Where signs conflict, a start of about the right size counts for more. The default is plus.
    trust = np.sign(given) / (1 + np.abs(np.log(np.abs(given / point))))
    wanted = np.where(np.nan_to_num(trust), trust, 1e-6 * (1 + np.arange(len(given))))
    for _ in free:
        flips = [
            list(some)
            for size in (1, 2, 3)
            for some in combinations(free[:12], size)
            if wanted[list(some)] @ np.sign(point[list(some)]) < 0
        ][:_MOST_FLIPS]
        images = np.tile(point, (len(flips), 1))
        for image, some in zip(images, flips, strict=True):
            image[some] *= -1
        equal = images[problem.height(images) >= floor]
        if not len(equal):
            break
        point = equal[0]
    return point
