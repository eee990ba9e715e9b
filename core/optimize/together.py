"""BFGS from many starts at once. Until it is large, a batch costs little more than one start."""

import numpy as np

from core.arrays import Array
from core.kernel.surface import Surface


class Climbs:
    """`inverses` guess the inverse curvature at each start. The caller silences warnings."""

    def __init__(self, surface: Surface, starts: Array, inverses: Array) -> None:
        self.points, self._surface, self._inverses = starts.copy(), surface, inverses.copy()
        self.heights, self._slopes = surface.gradient(starts)
        self._trust = np.ones(len(starts))

    @property
    def promised(self) -> Array:
        """The rise that each climb's next step foretells."""
        return self._trust * np.vecdot(np.matvec(self._inverses, self._slopes), self._slopes) / 2

    def step(self, some: Array, longest: Array | float = np.inf) -> None:
        """A step that does not rise is not taken, and the next one is shorter."""
        steps, trust = np.matvec(self._inverses[some], self._slopes[some]), self._trust[some]
        steps *= (trust * np.fmin(1, longest / np.sqrt(np.vecdot(steps, steps))))[:, None]
        heights, slopes = self._surface.gradient(self.points[some] + steps)
        rose = (heights > self.heights[some]) & np.isfinite(heights + slopes.sum(axis=1))
        self._trust[some] = np.where(rose, np.minimum(3 * trust, 1), 0.3 * trust)
        some, steps, slopes = some[rose], steps[rose], slopes[rose]
        self._inverses[some] = _updated(self._inverses[some], steps, self._slopes[some] - slopes)
        self.points[some] += steps
        self.heights[some], self._slopes[some] = heights[rose], slopes


def _updated(inverses: Array, steps: Array, falls: Array) -> Array:
    """Inverse curvatures that agree with how far the slopes fell over the steps. Where they did
    not fall, the next step is longer."""
    bends = np.vecdot(steps, falls)[:, None, None]
    turns = np.eye(steps.shape[1]) - steps[:, :, None] * falls[:, None] / bends
    updated = turns @ inverses @ turns.mT + steps[:, :, None] * steps[:, None] / bends
    return np.where(bends > 0, updated, 2 * inverses)
