"""Whether a population that is still hot has nothing left to find but one known peak."""

import numpy as np

from core.arrays import Array
from core.sample.peaks import Peak
from core.sample.population import Population

_SLACK = 4  # a factor, in variance
# The least, hot and cold, of the log density with what the curvature foretells. Below it the climbs
# mostly fail, and cost more than a further stage.
_CORRELATIONS = (0.82, 0.6)
_SUSPECTS = 16  # of each kind


@np.errstate(all="ignore")
def suspects(population: Population, beta: float, peak: Peak) -> Array:
    """The points likeliest to belong to another mode: the farthest, and those that stand highest.

    There are none unless the population is about the peak, which is at `beta`, and as wide in every
    direction as its curvature foretells, so that the likelihood has one shape from near and far.
    """
    heat = population.target.beta / beta
    standard = peak.standard(population.points)
    mean = standard.mean(axis=0)
    moments = heat * (standard - mean).T @ (standard - mean) / len(standard)
    if not (np.isfinite(moments).all() and heat * mean @ mean < _SLACK + len(mean) / 2):
        return population.points[:0]
    variances = np.linalg.eigvalsh(moments)
    if not 1 / _SLACK < variances[0] <= variances[-1] < _SLACK:
        return population.points[:0]
    drops = heat / 2 * np.vecdot(standard, standard)
    if not np.corrcoef(drops, -population.log_density)[0, 1] > np.interp(
        heat, [0, 1], _CORRELATIONS
    ):
        return population.points[:0]
    ranks = (np.argsort(each)[-_SUSPECTS:] for each in (drops, population.log_density + drops))
    return population.points[np.union1d(*ranks)]
