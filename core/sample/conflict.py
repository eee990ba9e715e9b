"""Whether a likelihood with one peak gives a posterior with one. A prior at odds with the data can
make a second, as when a large error scale explains the gap between the two."""

import math

import numpy as np

from core.optimize.climb import climb
from core.sample.annealing import prior_points
from core.sample.folding import Folding
from core.sample.peaks import NEGLIGIBLE, Peak, find_peak
from core.sample.propriety import improper_coordinates, is_logged
from core.sample.target import Target

_CLEAR_CONFLICT = 0.7  # in widths of a prior's central 80%, beyond it: 3 sds from a normal's mean
_SLIGHT_PULL = 4  # more than the dimension


def priors_agree(folding: Folding, target: Target, peak: Peak, rng: np.random.Generator) -> bool:
    model = folding.model
    if model.priors.log_concave and not model.space.transforms:
        return True
    draws = np.sort(folding.fold(prior_points(model, 101, rng)), axis=0)
    loose = improper_coordinates(model)
    draws[:, loose] = peak.point[loose]
    low, median, high = draws[[10, 50, 90]]
    with np.errstate(all="ignore"):
        beyond = np.fmax(low - peak.point, peak.point - high) / (high - low)
    is_scale = is_logged(model, np.arange(model.fixed))
    if (beyond[~is_scale] > _CLEAR_CONFLICT).any():
        return False

    starts = [median] if (beyond > 0.5 * is_scale).any() else []
    if _pull(target, peak) > _SLIGHT_PULL + model.fixed:
        from_data = data_peak(target, peak)
        starts += [from_data.point] if from_data else []
    others = filter(None, (find_peak(target, start, model.basis) for start in starts))
    return all(
        peak.covers(folding.fold(each.point[None])[0]) or each.log_mass < peak.log_mass - NEGLIGIBLE
        for each in others
    )


def data_peak(target: Target, peak: Peak) -> Peak | None:
    """The likelihood's own peak, kept finite by a trace of the prior, as the target has it."""
    own = climb(target.likelihood, peak.point, peak.root, max_iterations=20, tolerance=0.1)
    found = find_peak(target.tempered(100 * target.beta), own.point, peak.root)
    return found and Peak(found.point, 10 * found.root, target.log_density(found.point[None])[0])


def _pull(target: Target, peak: Peak) -> float:
    """How far the prior holds the peak from the likelihood's, as a squared distance in its sds."""
    slope = target.prior.gradient(peak.point[None])[1][0] @ peak.root
    curvatures, axes = np.linalg.eigh(target.prior.hessian(peak.point, peak.root))
    from_data = 1 + curvatures  # the whole curvature is 1 in this basis
    return float((slope @ axes) ** 2 @ (1 / from_data)) if from_data.min() > 0.1 else math.inf
