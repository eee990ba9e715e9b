"""The narrow waist: all that optimizers and samplers know of a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from core.arrays import Array


class Surface(Protocol):
    """A function of a vector. `points` is walkers × coordinates.

    Where the function does not exist its value is NaN or −∞, without a warning.
    """

    def value(self, points: Array) -> Array:
        """One value per walker."""

    def gradient(self, points: Array) -> tuple[Array, Array]:
        """The values, and the gradients as walkers × coordinates."""

    def hessian(self, point: Array, basis: Array) -> Array:
        """Bᵀ H B at one point. A basis applied inside the sum over rows keeps the accuracy that
        forming H itself would lose to nearly collinear columns."""


class Expansion(NamedTuple):
    """A surface to second order at one point."""

    value: float
    gradient: Array
    hessian: Array  # in a basis


def expand(surface: Surface, point: Array, basis: Array) -> Expansion:
    """In one pass, where the surface has an `expand` of its own."""
    if own := getattr(surface, "expand", None):
        return own(point, basis)
    (value,), (gradient,) = surface.gradient(point[None])
    if not np.isfinite(value):
        return Expansion(float(value), gradient, np.full((basis.shape[1],) * 2, np.nan))
    return Expansion(float(value), gradient, surface.hessian(point, basis))


@dataclass(frozen=True)
class Total:
    """A sum of surfaces, each times its weight."""

    parts: Sequence[Surface]
    weights: Sequence[float] | None = None

    def value(self, points: Array) -> Array:
        if not self.parts:
            return np.zeros(len(points))
        return self._add([part.value(points) for part in self.parts])

    def gradient(self, points: Array) -> tuple[Array, Array]:
        if not self.parts:
            return np.zeros(len(points)), np.zeros(points.shape)
        values, gradients = zip(*[part.gradient(points) for part in self.parts], strict=True)
        return self._add(values), self._add(gradients)

    def hessian(self, point: Array, basis: Array) -> Array:
        if not self.parts:
            return np.zeros((basis.shape[1],) * 2)
        return self._add([part.hessian(point, basis) for part in self.parts])

    def expand(self, point: Array, basis: Array) -> Expansion:
        if not self.parts:
            return Expansion(0.0, np.zeros(len(point)), self.hessian(point, basis))
        each = [expand(part, point, basis) for part in self.parts]
        return Expansion(*map(self._add, zip(*each, strict=True)))

    @np.errstate(all="ignore")
    def _add(self, terms: Sequence[Any]) -> Any:
        if self.weights:
            terms = [t if w == 1 else w * t for t, w in zip(terms, self.weights, strict=True)]
        return sum(terms[1:], terms[0])


@dataclass(frozen=True)
class Rescaled:
    """A surface in the coordinates z of `origin + basis @ z`. With fewer columns than rows, the
    basis also holds the other directions fixed."""

    surface: Surface
    origin: Array
    basis: Array

    def locate(self, points: Array) -> Array:
        return self.origin + points @ self.basis.T

    def value(self, points: Array) -> Array:
        return self.surface.value(self.locate(points))

    @np.errstate(all="ignore")
    def gradient(self, points: Array) -> tuple[Array, Array]:
        values, gradients = self.surface.gradient(self.locate(points))
        return values, gradients @ self.basis

    def hessian(self, point: Array, basis: Array) -> Array:
        return self.surface.hessian(self.locate(point), self.basis @ basis)

    @np.errstate(all="ignore")
    def expand(self, point: Array, basis: Array) -> Expansion:
        value, gradient, hessian = expand(self.surface, self.locate(point), self.basis @ basis)
        return Expansion(value, gradient @ self.basis, hessian)
