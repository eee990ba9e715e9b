"""Whether a population that is still hot has nothing left to find but one known peak."""

import numpy as np

from core.sample.peaks import Peak
from core.sample.population import Population
from core.sample.target import Target

_SLACK = 4  # a factor, in variance
_CLIMBERS = 16  # of each kind
_STEPS = 12
_HOME = 2.5  # in the target's sds


@np.errstate(all="ignore")
def in_basin(population: Population, target: Target, peak: Peak) -> bool:
    """It must be as wide as the peak's curvature foretells in every direction, so that the
    likelihood has the same shape from afar as from near. And the points likeliest to belong to
    another mode, the farthest and those that stand highest, must all climb to this one."""
    heat = population.target.beta / target.beta
    standard = (population.points - peak.point) @ peak.normal.whitening[0][0]
    moments = heat * standard.T @ standard / len(standard)
    if not np.isfinite(moments).all():
        return False
    variances = np.linalg.eigvalsh(moments)
    if not 1 / _SLACK < variances[0] <= variances[-1] < _SLACK:
        return False

    drops = heat / 2 * np.vecdot(standard, standard)
    suspects = [np.argsort(each)[-_CLIMBERS:] for each in (drops, population.log_density + drops)]
    places = np.unique(standard[np.concatenate(suspects)], axis=0)
    # All climb at once, by the peak's curvature. A step that fails is cut short the next time.
    heights, slopes = target.surface.gradient(peak.point + places @ peak.root.T)
    lengths = np.ones(len(places))
    for _ in range(_STEPS):
        distances = np.linalg.norm(places, axis=1)
        if not (away := distances > _HOME).any():
            return True
        places, heights, slopes, lengths = (x[away] for x in (places, heights, slopes, lengths))
        steps = slopes @ peak.root
        lengths = np.minimum(lengths, distances[away] / np.linalg.norm(steps, axis=1))
        tried = places + lengths[:, None] * steps
        reached, ahead = target.surface.gradient(peak.point + tried @ peak.root.T)
        # Where the slope along the step would vanish, if it goes on changing as it did.
        kept = np.vecdot(ahead @ peak.root, steps) / np.vecdot(steps, steps)
        rose = reached > heights
        lengths *= np.where(rose, 1 / np.fmax(1 - kept, 0.3), 0.3)
        places[rose], heights[rose], slopes[rose] = tried[rose], reached[rose], ahead[rose]
    return False
