"""A model as something to maximise."""

from copy import copy
from functools import cached_property

import numpy as np

from core.arrays import Array
from core.groups.marginal import integrated
from core.kernel.reduce import reduce_rows
from core.kernel.surface import Rescaled, Surface
from core.model import Model
from core.model.space import unconstrained
from core.optimize.subsample import MANY_ROWS, Subsample, rows_read

_FEW_CELLS = 10_000  # rows × coordinates, below which no shortcut repays finding it


class Problem:
    """Points here have only the model's fixed coordinates: group effects are integrated out."""

    def __init__(self, model: Model) -> None:
        self.model, self.size, space = model, model.fixed, model.space
        self.reported = space.reported
        self.is_bounded, self.bounded = space.is_bounded, space.bounded
        self.marginal = integrated(model) if model.effects else None
        self.approximate = bool(self.marginal and not self.marginal.exact)  # by Laplace's method
        self.surface: Surface
        if self.marginal:
            self.surface = self.marginal.likelihood
        elif model.rows.rows * self.size <= _FEW_CELLS:
            self.surface = unconstrained(model.rows, space)
        else:
            self.surface = model.log_likelihood
        self.long = not self.marginal and model.rows.rows > MANY_ROWS
        self.slow = self.long and rows_read(model.likelihood) > MANY_ROWS
        self._aliased = space.coordinate[model.aliased]
        self.basis = np.delete(model.basis, self._aliased, 1) if len(model.aliased) else model.basis
        self.start = self.locate(model.start[None])[0]
        self.positions = space.free[: self.size]  # in theta, of each coordinate

    @cached_property
    def subsample(self) -> Subsample:
        return Subsample.of(self.model.rows, self.slow)

    @cached_property
    def _coarse_surface(self) -> Surface:
        return self.of_points(reduce_rows(self.subsample.rows))

    def coarse(self) -> "Problem":
        """The same with its subsample's likelihood, if its own is `slow`."""
        if not self.slow:
            return self
        coarse = copy(self)
        coarse.surface, coarse.slow = self._coarse_surface, False
        return coarse

    @cached_property
    def joint(self) -> Array:
        """The places in theta of weights, cut points and covariances: their ranges are linked."""
        own = [t.positions.ravel() for t in self.model.space.transforms if len(t.positions) > 1]
        return np.concatenate([np.empty(0, int), *own])

    def locate(self, theta: Array) -> Array:
        """The points of some parameter vectors."""
        return self.admit(self.model.space.unconstrain(theta)[:, : self.size])

    def admit(self, points: Array) -> Array:
        """The points, with 0 for each coefficient that is dropped from the fit."""
        points = np.array(points, float)
        points[:, self._aliased] = 0
        return points

    def theta(self, points: Array) -> Array:
        """The parameters at some points. The group effects among them mean nothing."""
        return self.model.space.constrain(self.padded(points))

    def movement(self, point: Array, directions: Array) -> Array:
        """How the parameters move along each direction: parameters × directions."""
        return self.tangent(point, directions)[1]

    @np.errstate(all="ignore")
    def tangent(self, point: Array, directions: Array) -> tuple[Array, Array]:
        """`theta` at one point, and `movement`."""
        return self.model.space.tangent(self.padded(point), self.padded(directions.T).T)

    def padded(self, points: Array) -> Array:
        if not self.marginal:
            return points
        effects = np.zeros((*points.shape[:-1], self.model.space.dimension - self.size))
        return np.concatenate([points, effects], axis=-1)

    def with_effects(self, point: Array) -> tuple[Array, Array]:
        """Theta with any group effects at their conditional modes, and the sds of those."""
        if self.marginal:
            return self.marginal.effects(point)
        return self.theta(point[None])[0], np.zeros(self.size)

    def of_points(self, surface: Surface) -> Surface:
        """A surface of theta as one of points."""
        space = self.model.space
        if not self.marginal:
            return unconstrained(surface, space)
        embedding = np.eye(space.dimension, self.size)
        return Rescaled(unconstrained(surface, space), np.zeros(space.dimension), embedding)

    def height(self, points: Array) -> Array:
        """The log-likelihoods, with −∞ wherever there is none."""
        values = self.surface.value(points) if len(points) else np.empty(0)
        return np.where(np.isfinite(values), values, -np.inf)

    def distance(self, points: Array) -> Array:
        """From the start, by orders of magnitude where that is far, and without its last digits."""
        return np.abs(np.arcsinh(points - self.start)).sum(axis=-1).round(2)

    def holding(self, coordinates: Array, basis: Array | None = None) -> Array:
        """The directions within `basis` that leave some coordinates where they are."""
        basis = self.basis if basis is None else basis
        for coordinate in coordinates:
            row = basis[coordinate]
            if row.any():
                pivot = int(np.abs(row).argmax())
                basis = basis - basis[:, pivot, None] * (row / row[pivot])
                basis = np.concatenate([basis[:, :pivot], basis[:, pivot + 1 :]], axis=1)
                basis[coordinate] = 0
        return basis
