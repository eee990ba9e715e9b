"""The density that is sampled: prior × likelihood^β, in unconstrained coordinates."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from core.arrays import Array
from core.kernel.surface import Surface
from core.model.space import tempered


@dataclass(frozen=True)
class Target:
    likelihood: Surface
    prior: Surface
    beta: float = 1.0
    inside: Callable[[Array], Array] | None = None  # keeps one of several mirror images

    def tempered(self, beta: float) -> "Target":
        return replace(self, beta=beta)

    @cached_property
    def surface(self) -> Surface:
        """With its derivatives, and without regard to `inside`."""
        return tempered(self.likelihood, self.prior, self.beta)

    def log_density(self, points: Array) -> Array:
        """Finite or −∞, as emcee needs."""
        if self.inside is None:
            return self.admit(points, self.surface.value(points))
        values, inside = np.full(len(points), -np.inf), self.inside(points)
        if inside.any():
            values[inside] = self.surface.value(points[inside])
        return np.where(np.isfinite(values), values, -np.inf)

    def log_likelihood(self, points: Array, log_density: Array) -> Array:
        """Untempered, from a known `log_density`, which spares a pass over the rows."""
        return (log_density - self.prior.value(points)) / self.beta

    def admit(self, points: Array, values: Array) -> Array:
        """`log_density`, from the values of `surface`."""
        allowed = np.isfinite(values) & (True if self.inside is None else self.inside(points))
        return np.where(allowed, values, -np.inf)
