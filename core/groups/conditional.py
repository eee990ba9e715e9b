"""The effects given the fixed coordinates φ, as deviations z: effects = mode(φ) + R(φ)⁻ᵀ z.

If Laplace's approximation were exact, z would be standard normal whatever φ is. Arrays that cross
this module's boundary are walkers × effects.
"""

from collections.abc import Callable

import numpy as np

from core.arrays import Array
from core.groups.joint import Joint, in_parallel
from core.groups.laplace import find_mode


class _Batch:
    """Some walkers' fixed parameters, and the approximation that those give."""

    def __init__(self, joint: Joint, points: Array, anchor: Array) -> None:
        self.joint, self.theta = joint, joint.parameters(points)
        self.mode = find_mode(joint, self.theta, anchor)

    def effects(self, deviations: Array) -> Array:
        return self.mode.effects + self.mode.factor.colour(deviations)

    def deviations(self, effects: Array) -> Array:
        return self.mode.factor.uncolour(effects - self.mode.effects)

    def coordinates(self, deviations: Array) -> Array:
        return self.joint.coordinates(self.theta, self.effects(deviations))

    def value(self, deviations: Array) -> Array:
        return self.joint.value(self.theta, self.effects(deviations)) - self.mode.value

    def gradient(self, deviations: Array) -> Array:
        """With the value as its first row."""
        value, gradient = self.joint.gradient(self.theta, self.effects(deviations))
        return np.vstack([value - self.mode.value, self.mode.factor.whiten(gradient)])


class Conditional:
    """The log density of each walker's deviations given its `points`, less that at the mode."""

    def __init__(self, joint: Joint, points: Array, anchor: Array) -> None:
        """The search for every mode starts from `anchor`, so that it is a function of φ alone."""
        self._slices = joint.batches(len(points))
        self._batches = in_parallel(lambda some: _Batch(joint, points[some], anchor), self._slices)

    @property
    def log_marginal(self) -> Array:
        return np.concatenate(
            [b.mode.log_integral + b.joint.outside.value(b.theta.T) for b in self._batches]
        )

    def value(self, deviations: Array) -> Array:
        return self._gather(_Batch.value, deviations)

    def gradient(self, deviations: Array) -> tuple[Array, Array]:
        found = self._gather(_Batch.gradient, deviations)
        return found[:, 0], found[:, 1:]

    def effects(self, deviations: Array) -> Array:
        """The standard effects."""
        return self._gather(_Batch.effects, deviations)

    def deviations(self, effects: Array) -> Array:
        return self._gather(_Batch.deviations, effects)

    def coordinates(self, deviations: Array) -> Array:
        """The model's own coordinates of the effects."""
        return self._gather(_Batch.coordinates, deviations)

    def adopt(self, other: "Conditional", chosen: Array) -> None:
        for some, mine, theirs in zip(self._slices, self._batches, other._batches, strict=True):
            walkers = np.flatnonzero(chosen[some])
            mine.theta[:, walkers] = theirs.theta[:, walkers]
            mine.mode.put(walkers, theirs.mode.take(walkers))

    def _gather(self, method: Callable[[_Batch, Array], Array], values: Array) -> Array:
        def work(pair: tuple[_Batch, slice]) -> Array:
            return method(pair[0], np.ascontiguousarray(values[pair[1]].T))

        return np.hstack(in_parallel(work, [*zip(self._batches, self._slices, strict=True)])).T
