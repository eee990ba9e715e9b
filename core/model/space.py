"""Unconstrained coordinates for the parameters, in which optimizers and samplers work."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import combinations_with_replacement

import numpy as np
from scipy import special

from core.algebra import Expr, add, derivative, evaluate, symbol
from core.algebra.functions import exp, log, logistic, softplus
from core.arrays import Array
from core.kernel.surface import Expansion, Surface, expand


def coordinates(count: int) -> list[Expr]:
    """The symbols in which a transform is written."""
    return [symbol(f"u{i}") for i in range(count)]


@dataclass(frozen=True, eq=False)
class Transform:
    """Maps `size` coordinates to the parameters at `positions`, which are outputs × copies.

    A simplex has one output more than it has coordinates; the last is then not free.
    """

    positions: Array
    size: int
    values: Sequence[Expr]
    log_jacobian: Expr
    inverse: Callable[[Array], Array]  # walkers × outputs × copies → walkers × size × copies
    constants: dict[str, Array] = field(default_factory=dict)

    @cached_property
    def slopes(self) -> list[Expr]:
        """Each value's derivative by each coordinate."""
        return [derivative(value, u.name) for value in self.values for u in coordinates(self.size)]

    @cached_property
    def firsts(self) -> list[Expr]:
        """The derivatives of Σ gᵢ × valueᵢ + j × log Jacobian."""
        terms = [symbol(f"g{i}") * value for i, value in enumerate(self.values)]
        total = add(*terms, symbol("j") * self.log_jacobian)
        return [derivative(total, u.name) for u in coordinates(self.size)]

    @cached_property
    def seconds(self) -> list[Expr]:
        """One triangle of the second derivatives, row by row."""
        free = coordinates(self.size)
        return [derivative(first, u.name) for i, first in enumerate(self.firsts) for u in free[i:]]


(_U,), _LOW, _HIGH = coordinates(1), symbol("low"), symbol("high")
# By whether there is a lower and an upper bound: the value, the log Jacobian and the inverse.
_BOXES: dict[tuple[bool, bool], tuple[Expr, Expr, Callable[..., Array]]] = {
    (True, False): (_LOW + exp(_U), _U, lambda x, low, high: np.log(x - low)),
    (False, True): (_HIGH - exp(_U), _U, lambda x, low, high: np.log(high - x)),
    (True, True): (
        _LOW * logistic(-_U) + _HIGH * logistic(_U),
        log(_HIGH - _LOW) - softplus(_U) - softplus(-_U),
        lambda x, low, high: special.logit((x - low) / (high - low)),
    ),
}


def box_transforms(among: Array, lower: Array, upper: Array) -> list[Transform]:
    """For the parameters marked in `among` that have a lower bound, an upper bound, or both."""
    has_lower, has_upper, transforms = np.isfinite(lower), np.isfinite(upper), []
    if not (among & (has_lower | has_upper)).any():
        return []
    for (below, above), (value, log_jacobian, inverse) in _BOXES.items():
        (some,) = (among & (has_lower == below) & (has_upper == above)).nonzero()
        if len(some):
            ends = {"low": lower[some], "high": upper[some]}
            undo = partial(inverse, **ends)
            transforms.append(Transform(some[None], 1, [value], log_jacobian, undo, ends))
    return transforms


def simplex_transform(positions: Array) -> Transform:
    free = coordinates(len(positions) - 1)
    log_total = log(add(1, *map(exp, free)))
    logs = [u - log_total for u in free] + [-log_total]
    values = [exp(each) for each in logs]
    return Transform(
        positions[:, None], len(free), values, add(*logs), lambda w: np.log(w[:, :-1] / w[:, -1:])
    )


def ordered_transform(positions: Array) -> Transform:
    first, *gaps = coordinates(len(positions))
    values = [add(first, *map(exp, gaps[:k])) for k in range(len(positions))]

    def inverse(cuts: Array) -> Array:
        return np.concatenate([cuts[:, :1], np.log(np.diff(cuts, axis=1))], axis=1)

    return Transform(positions[:, None], len(positions), values, add(*gaps), inverse)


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
        self.is_identity = not transforms and bool((self.free == np.arange(size)).all())
        self._sources = [self.coordinate[each.positions[: each.size]] for each in transforms]

    def constrain(self, points: Array) -> Array:
        if self.is_identity:
            return np.array(points, float)
        theta = np.empty((len(points), self.size))
        theta[:, self.free] = points
        for transform, sources in zip(self.transforms, self._sources, strict=True):
            values = evaluate(transform.values, self._symbols(transform, sources, points))
            for positions, value in zip(transform.positions, values, strict=True):
                theta[:, positions] = value
        return theta

    def log_jacobian(self, points: Array) -> Array:
        total = np.zeros(len(points))
        for transform, sources in zip(self.transforms, self._sources, strict=True):
            symbols = self._symbols(transform, sources, points)
            total += evaluate([transform.log_jacobian], symbols)[0].sum(axis=-1)
        return total

    @np.errstate(all="ignore")
    def unconstrain(self, theta: Array) -> Array:
        """Not finite for parameters outside their range."""
        points = theta[:, self.free]
        for transform, sources in zip(self.transforms, self._sources, strict=True):
            points[:, sources] = transform.inverse(theta[:, transform.positions])
        return points

    def pull_back(self, points: Array, gradients: Array, jacobian: bool = False) -> Array:
        """Gradients by the coordinates, from gradients by the parameters."""
        pulled = gradients[:, self.free]
        for transform, sources in zip(self.transforms, self._sources, strict=True):
            symbols = self._symbols(transform, sources, points, gradients, jacobian)
            for source, first in zip(sources, evaluate(transform.firsts, symbols), strict=True):
                pulled[:, source] = first
        return pulled

    def push_forward(self, points: Array, basis: Array) -> Array:
        """How the parameters move along each column of `basis`: parameters × directions, for one
        point or for each of several."""
        moved = np.zeros((*points.shape[:-1], self.size, basis.shape[1]))
        moved[..., self.free, :] = basis
        for transform, sources in zip(self.transforms, self._sources, strict=True):
            slopes = iter(evaluate(transform.slopes, self._symbols(transform, sources, points)))
            for positions in transform.positions:
                parts = [next(slopes)[..., None] * basis[at] for at in sources]
                moved[..., positions, :] = sum(parts[1:], parts[0])
        return moved

    def curvature(self, point: Array, gradient: Array, basis: Array, jacobian: bool) -> Array:
        """What the bending of the map adds to a Hessian."""
        total = np.zeros((basis.shape[1],) * 2)
        for transform, sources in zip(self.transforms, self._sources, strict=True):
            symbols = self._symbols(transform, sources, point[None], gradient[None], jacobian)
            pairs = combinations_with_replacement(range(transform.size), 2)
            for (i, j), second in zip(pairs, evaluate(transform.seconds, symbols), strict=True):
                part = (basis[sources[i]].T * second.ravel()) @ basis[sources[j]]
                total += part if i == j else part + part.T
        return total

    @staticmethod
    def _symbols(
        transform: Transform,
        sources: Array,
        points: Array,
        gradients: Array | None = None,
        jacobian: bool = False,
    ) -> dict[str, Array | float]:
        symbols: dict[str, Array | float] = {**transform.constants, "j": float(jacobian)}
        for i in range(transform.size):
            symbols[f"u{i}"] = points.take(sources[i], axis=-1)
        if gradients is not None:
            for i in range(len(transform.positions)):
                symbols[f"g{i}"] = gradients.take(transform.positions[i], axis=1)
        return symbols


@dataclass(frozen=True)
class Unconstrained:
    """A surface of the parameters as one of the coordinates; with `jacobian`, as a density."""

    surface: Surface
    space: Space
    jacobian: bool = False

    @np.errstate(all="ignore")
    def value(self, points: Array) -> Array:
        values = self.surface.value(self.space.constrain(points))
        return values + self.space.log_jacobian(points) if self.jacobian else values

    @np.errstate(all="ignore")
    def gradient(self, points: Array) -> tuple[Array, Array]:
        values, gradients = self.surface.gradient(self.space.constrain(points))
        pulled = self.space.pull_back(points, gradients, self.jacobian)
        return values + self.space.log_jacobian(points) if self.jacobian else values, pulled

    def hessian(self, point: Array, basis: Array) -> Array:
        return self.expand(point, basis).hessian

    @np.errstate(all="ignore")
    def expand(self, point: Array, basis: Array) -> Expansion:
        space, points = self.space, point[None]
        theta, directions = space.constrain(points)[0], space.push_forward(point, basis)
        value, gradient, hessian = expand(self.surface, theta, directions)
        return Expansion(
            value + space.log_jacobian(points)[0] if self.jacobian else value,
            space.pull_back(points, gradient[None], self.jacobian)[0],
            hessian + space.curvature(point, gradient, basis, self.jacobian),
        )


def unconstrained(surface: Surface, space: Space, jacobian: bool = False) -> Surface:
    """`Unconstrained`, unless the coordinates are the parameters."""
    return surface if space.is_identity else Unconstrained(surface, space, jacobian)
