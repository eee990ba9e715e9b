"""Many short climbs at once, to tell which points do not belong to a known peak."""

from collections.abc import Callable

import numpy as np

from core.arrays import Array
from core.deadline import NEVER, Deadline
from core.kernel.surface import Rescaled
from core.optimize.together import Climbs
from core.sample.peaks import NEGLIGIBLE, Peak
from core.sample.target import Target

_STEPS = 12
_UNFINISHED = 0.1  # of its way up, which a climb to a rival may still have before it
_MOST_RIVALS = 8
_SETTLED = 1e-4  # nats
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

    def astray() -> Array:
        away = ~(np.vecdot(places, places) <= home**2)
        if fold and (near := away & (heights > peak.height - home**2)).any():
            away[near] = ~(peak.distances(fold(surface.locate(places[near]))) <= home)
        return away

    surface, identity = Rescaled(target.surface, peak.point, peak.root), np.eye(len(peak.point))
    climbs = Climbs(surface, peak.standard(points), np.tile(identity, (len(points), 1, 1)))
    places, heights = climbs.points, climbs.heights  # which the steps move
    high = peak.height - 2 * NEGLIGIBLE - _UNFINISHED * (peak.height - heights)
    for step in range(3 * _STEPS):
        going = astray()
        if step >= _STEPS:  # those high on a ridge that still rises cost less here than one by one
            going &= (heights > high) & (climbs.promised > _SETTLED)
        if not len(away := going.nonzero()[0]) or deadline.passed:
            break
        climbs.step(away, np.linalg.norm(places[away], axis=1))
    lost = astray()
    hopeful = lost & (heights > high)
    hopeful[np.flatnonzero(hopeful)[np.argsort(-heights[hopeful])[_MOST_RIVALS:]]] = False
    return lost, surface.locate(places), hopeful
