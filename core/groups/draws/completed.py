"""Draws for normal errors: given the fixed coordinates, the effects are exactly normal."""

import math
from itertools import product

import numpy as np

from core.arrays import Array
from core.groups.joint import Joint
from core.groups.laplace import find_mode, opposed
from core.kernel.tiles import cut
from core.sample.run import Run

_BATCH_CELLS = 48_000
_BATCHES_AT_ONCE = 24  # between looks at the deadline


class Completed:
    """`Draws` from some `walkers` of a run over the fixed coordinates, and its last `steps`."""

    def __init__(
        self, joint: Joint, fixed: Run, rng: np.random.Generator, walkers: Array, steps: int
    ) -> None:
        self._joint, self._fixed, self._rng, self._walkers = joint, fixed, rng, walkers
        self.efficiency = fixed.efficiency
        self.points, self.log_prob = self._complete(slice(-steps, None))

    @property
    def moves(self) -> list[str]:
        return [*self._fixed.moves, "conditional"]

    @property
    def divergences(self) -> float:
        return self._fixed.divergences

    def extend(self, steps: int) -> None:
        done = self._fixed.points.shape[1]
        self._fixed.extend(steps)
        points, log_prob = self._complete(slice(done, None))
        self.points = np.concatenate([self.points, points], axis=1)
        self.log_prob = np.concatenate([self.log_prob, log_prob], axis=1)

    def keep(self, steps: slice) -> None:
        self._fixed.keep(steps)
        self.points, self.log_prob = self.points[:, steps], self.log_prob[:, steps]

    def _complete(self, steps: slice) -> tuple[Array, Array]:
        """Adds effects to those steps of the fixed run or, past the deadline, to the first few."""
        joint, run = self._joint, self._fixed
        fixed = run.points[self._walkers, steps]
        walkers, count, size = fixed.shape
        points = np.empty((walkers, count, size + joint.size))
        points[:, :, :size] = fixed

        def fill(job: tuple[slice, slice, np.random.Generator]) -> None:
            some, pairs, rng = job
            tile = points[some, 2 * pairs.start : 2 * pairs.stop].swapaxes(0, 1)
            theta = joint.parameters(tile[:, :, :size].reshape(math.prod(tile.shape[:2]), size))
            noise = rng.standard_normal((joint.size, *tile.shape[:2]))
            noise[:, 1::2] = opposed(noise[:, 1::2], noise[:, :-1:2])
            effects = find_mode(joint, theta).at(noise.reshape(joint.size, -1))
            tile[:, :, size:] = joint.coordinates(theta, effects).T.reshape(*tile.shape[:2], -1)

        most = max(joint.walkers_in(_BATCH_CELLS) // 2, 1)  # pairs of steps
        tiles = list(product(cut(-(-count // 2), most // walkers), cut(walkers, most)))
        jobs = [
            (some, pairs, rng)
            for (pairs, some), rng in zip(tiles, self._rng.spawn(len(tiles)), strict=True)
        ]
        for first in range(0, len(jobs), _BATCHES_AT_ONCE):
            joint.each(fill, jobs[first : first + _BATCHES_AT_ONCE])
            waiting = jobs[first + _BATCHES_AT_ONCE :]
            if waiting and waiting[0][1].start and run.deadline.passed:
                count = 2 * waiting[0][1].start
                break
        return points[:, :count], run.log_prob[self._walkers, steps][:, :count]
