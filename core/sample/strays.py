"""Many short climbs at once, to tell which points do not belong to a known peak."""

from collections.abc import Callable

import numpy as np

from core.arrays import Array
from core.deadline import NEVER, Deadline
from core.sample.peaks import NEGLIGIBLE, Peak
from core.sample.target import Target

_STEPS = 12
_UNFINISHED = 0.1  # of its way up, which a climb to a rival may still have before it
_MOST_RIVALS = 8
_HOME = 2.5  # in the target's sds


@np.errstate(all="ignore")
def strays(
    points: Array,
    target: Target,
    peak: Peak,
    deadline: Deadline = NEVER,
    home: float = _HOME,
    fold: Callable[[Array], Array] | None = None,
) -> tuple[Array, Array, Array]:
    """Whether each point fails to climb soon to the peak or a mirror image, where it gets to, and
    whether it is one of the few strays that get so high that they may be near a rival.

    All climb at once, by BFGS from the peak's curvature, in steps no longer than the way home.
    """

    def look(places: Array) -> tuple[Array, Array]:
        heights, slopes = target.surface.gradient(peak.point + places @ peak.root.T)
        return heights, slopes @ peak.root

    def astray() -> Array:
        away = ~(np.vecdot(places, places) <= home**2)
        if fold and (near := away & (heights > peak.height - home**2)).any():
            away[near] = ~(peak.distances(fold(peak.point + places[near] @ peak.root.T)) <= home)
        return away

    places = peak.standard(points)
    (heights, slopes), (count, size) = look(places), places.shape
    inverses, trust = np.tile(np.eye(size), (count, 1, 1)), np.ones(count)
    high = peak.height - 2 * NEGLIGIBLE - _UNFINISHED * (peak.height - heights)
    for step in range(3 * _STEPS):
        distances, going = np.linalg.norm(places, axis=1), astray()
        if step >= _STEPS:  # those high on a ridge that still rises cost less here than one by one
            promised = np.vecdot(np.vecdot(inverses, slopes[:, None]), slopes)
            going &= (heights > high) & (promised > 1e-3)
        if not len(away := np.flatnonzero(going)) or deadline.passed:
            break
        steps = np.vecdot(inverses[away], slopes[away, None])
        steps *= (trust[away] * np.fmin(1, distances[away] / np.linalg.norm(steps, axis=1)))[
            :, None
        ]
        reached, ahead = look(places[away] + steps)
        rose = reached > heights[away]
        inverses[away] = _updated(inverses[away], steps, slopes[away] - ahead, rose)
        trust[away] = np.where(rose, 1, 0.3 * trust[away])
        moved = away[rose]
        places[moved] += steps[rose]
        heights[moved], slopes[moved] = reached[rose], ahead[rose]
    lost = astray()
    hopeful = lost & (heights > high)
    hopeful[np.flatnonzero(hopeful)[np.argsort(-heights[hopeful])[_MOST_RIVALS:]]] = False
    return lost, peak.point + places @ peak.root.T, hopeful


def _updated(inverses: Array, steps: Array, falls: Array, wanted: Array) -> Array:
    """Inverse curvatures that agree with how far the slopes fell over the steps."""
    bends = np.vecdot(steps, falls)[:, None, None]
    turns = np.eye(steps.shape[1]) - steps[:, :, None] * falls[:, None] / bends
    updated = turns @ inverses @ turns.mT + steps[:, :, None] * steps[:, None] / bends
    return np.where(wanted[:, None, None] & (bends > 0), updated, inverses)
