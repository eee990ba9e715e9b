"""Unconstrained coordinates for the parameters, in which optimizers and samplers work."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.algebra import Expr, add, derivative, symbol
from core.algebra.expression import remembered
from core.algebra.program import Routine
from core.arrays import Array, as_index
from core.kernel.surface import Expansion, Surface, Total, expand
from core.model.transforms import Transform, coordinates


class _Calculus:
    """What a transform's expressions give, each as a function of its constants, its coordinates
    and, for the last two, the weights in Σ gᵢ × valueᵢ + j × log Jacobian."""

    def __init__(
        self, values: tuple[Expr, ...], log_jacobian: Expr, constants: tuple[str, ...], size: int
    ) -> None:
        self._values, self._log_jacobian = values, log_jacobian
        self._free = [u.name for u in coordinates(size)]
        self._weights = [f"g{i}" for i in range(len(values))]
        self._names = (*constants, *self._free, *self._weights, "j")

    @cached_property
    def values(self) -> Routine:
        return Routine(self._values, self._names)

    @cached_property
    def values_and_log_jacobian(self) -> Routine:
        return Routine((*self._values, self._log_jacobian), self._names)

    @cached_property
    def values_and_slopes(self) -> Routine:
        slopes = [derivative(value, u) for value in self._values for u in self._free]
        return Routine((*self._values, *slopes), self._names)

    @cached_property
    def firsts(self) -> Routine:
        return Routine(self._firsts, self._names)

    @cached_property
    def firsts_and_seconds(self) -> Routine:
        """The second derivatives are one triangle, row by row."""
        firsts = self._firsts
        seconds = [derivative(first, u) for i, first in enumerate(firsts) for u in self._free[i:]]
        return Routine((*firsts, *seconds), self._names)

    @cached_property
    def _firsts(self) -> tuple[Expr, ...]:
        terms = [symbol(g) * value for g, value in zip(self._weights, self._values, strict=True)]
        total = add(*terms, symbol("j") * self._log_jacobian)
        return tuple(derivative(total, u) for u in self._free)


_calculus_of = remembered(128)(_Calculus)


class _Placed:
    """A transform, with where it reads among the coordinates and writes among the parameters."""

    def __init__(self, transform: Transform, coordinate: Array) -> None:
        values, constants, size = tuple(transform.values), transform.constants, transform.size
        self.calculus = _calculus_of(values, transform.log_jacobian, tuple(constants), size)
        self.sources = [as_index(coordinate[each]) for each in transform.positions[:size]]
        self.targets = [as_index(each) for each in transform.positions]
        self._constants = list(constants.values())

    def given(self, points: Array) -> list[Array]:
        return self._constants + [points[..., each] for each in self.sources]

    def weighted(self, points: Array, gradients: Array, jacobian: bool) -> list[Array | float]:
        weights = [gradients[..., each] for each in self.targets]
        return [*self.given(points), *weights, float(jacobian)]


class Space:
    """Coordinate i belongs to the parameter at `free[i]`. The group effects come last."""

    def __init__(self, size: int, transforms: Sequence[Transform], effects: Array) -> None:
        self.size, self.transforms = size, transforms
        role = np.zeros(size, int)
        role[effects] = 1
        for transform in transforms:
            role[transform.positions[transform.size :]] = 2
        self.free = role.argsort(kind="stable")[: np.count_nonzero(role < 2)]
        self.dimension = len(self.free)
        self.coordinate = np.full(size, -1)  # of each parameter; −1 where it is not free
        self.coordinate[self.free] = np.arange(self.dimension)
        self._free = as_index(self.free)
        self.is_identity = not transforms and (isinstance(self._free, slice) or not size)
        self._placed = [_Placed(each, self.coordinate) for each in transforms]
        self.fixed = self.dimension - len(effects)  # how many coordinates are not group effects
        (self.reported,) = (self.coordinate < self.fixed).nonzero()  # all other parameters
        self.is_transformed = np.zeros(size, bool)  # of each parameter
        for transform in transforms:
            self.is_transformed[transform.positions] = True
        # Which fixed coordinates reach an end of some range only at infinity.
        self.is_bounded = self.is_transformed[self.free[: self.fixed]]
        (self.bounded,) = self.is_bounded.nonzero()

    @np.errstate(all="ignore")
    def constrain(self, points: Array) -> Array:
        theta = self._untransformed(points)
        for each in self._placed:
            values = each.calculus.values(each.given(points))
            for target, value in zip(each.targets, values, strict=True):
                theta[:, target] = value
        return theta

    @np.errstate(all="ignore")
    def with_log_jacobian(self, points: Array) -> tuple[Array, Array]:
        """`constrain`, and the log of its Jacobian."""
        theta, total = self._untransformed(points), np.zeros(len(points))
        for each in self._placed:
            *values, logs = each.calculus.values_and_log_jacobian(each.given(points))
            for target, value in zip(each.targets, values, strict=True):
                theta[:, target] = value
            total += logs[..., 0] if logs.shape[-1] == 1 else logs.sum(axis=-1)
        return theta, total

    def log_jacobian(self, points: Array) -> Array:
        return self.with_log_jacobian(points)[1]

    @np.errstate(all="ignore")
    def unconstrain(self, theta: Array) -> Array:
        """Not finite for parameters outside their range."""
        points = theta.take(self.free, axis=1)
        for transform in self.transforms:
            sources = self.coordinate[transform.positions[: transform.size]]
            points[:, sources] = transform.inverse(theta.take(transform.positions, axis=1))
        return points

    @np.errstate(all="ignore")
    def pull_back(self, points: Array, gradients: Array, jacobian: bool = False) -> Array:
        """Gradients by the coordinates, from gradients by the parameters."""
        pulled = gradients.take(self.free, axis=1)
        for each in self._placed:
            firsts = each.calculus.firsts(each.weighted(points, gradients, jacobian))
            for source, first in zip(each.sources, firsts, strict=True):
                pulled[:, source] = first
        return pulled

    @np.errstate(all="ignore")
    def push_forward(self, points: Array, basis: Array) -> Array:
        """How the parameters move along each column of `basis`: parameters × directions, for one
        point or for each of several."""
        return self.tangent(points, basis)[1]

    def tangent(self, points: Array, basis: Array) -> tuple[Array, Array]:
        """`constrain` and `push_forward` in one. The caller silences warnings."""
        theta = self._untransformed(points)
        moved = np.empty((*theta.shape, basis.shape[1]))
        moved[..., self._free, :] = basis
        for each in self._placed:
            found = each.calculus.values_and_slopes(each.given(points))
            slopes = iter(found[len(each.targets) :])
            for target, value in zip(each.targets, found, strict=False):
                theta[..., target] = value
                parts = [next(slopes)[..., None] * basis[source] for source in each.sources]
                moved[..., target, :] = sum(parts[1:], parts[0])
        return theta, moved

    def bend(
        self, point: Array, gradient: Array, basis: Array, jacobian: bool
    ) -> tuple[Array, Array]:
        """`pull_back` at one point, and what the bending of the map adds to a Hessian. The caller
        silences warnings."""
        pulled, total = gradient[self.free], np.zeros((basis.shape[1],) * 2)
        for each in self._placed:
            found = each.calculus.firsts_and_seconds(each.weighted(point, gradient, jacobian))
            seconds = iter(found[len(each.sources) :])
            for i, source in enumerate(each.sources):
                pulled[source] = found[i]
                for other in each.sources[i:]:
                    part = (basis[source].T * next(seconds)).dot(basis[other])
                    total += part if other is source else part + part.T
        return pulled, total

    def _untransformed(self, points: Array) -> Array:
        theta = np.empty((*points.shape[:-1], self.size))
        theta[..., self._free] = points
        return theta


@dataclass(frozen=True)
class Unconstrained:
    """A surface of the parameters as one of the coordinates; with `jacobian`, as a density."""

    surface: Surface
    space: Space
    jacobian: bool = False

    @np.errstate(all="ignore")
    def value(self, points: Array) -> Array:
        if not self.jacobian:
            return self.surface.value(self.space.constrain(points))
        theta, log_jacobians = self.space.with_log_jacobian(points)
        return self.surface.value(theta) + log_jacobians

    @np.errstate(all="ignore")
    def gradient(self, points: Array) -> tuple[Array, Array]:
        space = self.space
        theta, extra = (
            space.with_log_jacobian(points) if self.jacobian else (space.constrain(points), 0)
        )
        values, gradients = self.surface.gradient(theta)
        return values + extra, space.pull_back(points, gradients, self.jacobian)

    def hessian(self, point: Array, basis: Array) -> Array:
        return self.expand(point, basis).hessian

    @np.errstate(all="ignore")
    def expand(self, point: Array, basis: Array) -> Expansion:
        space = self.space
        value, gradient, hessian = expand(self.surface, *space.tangent(point, basis))
        gradient, bending = space.bend(point, gradient, basis, self.jacobian)
        value += space.log_jacobian(point[None])[0] if self.jacobian else 0
        return Expansion(value, gradient, hessian + bending)


def unconstrained(surface: Surface, space: Space, jacobian: bool = False) -> Surface:
    """`Unconstrained`, unless the coordinates are the parameters."""
    return surface if space.is_identity else Unconstrained(surface, space, jacobian)


def tempered(likelihood: Surface, prior: Surface, beta: float) -> Surface:
    """β × likelihood + prior. Where they share coordinates, those are transformed once for both."""
    match likelihood, prior:
        case Unconstrained(rows, space, False), Unconstrained(density, same, True) if space is same:
            return Unconstrained(Total([rows, density], [beta, 1.0]), space, jacobian=True)
    return Total([likelihood, prior], [beta, 1.0])
