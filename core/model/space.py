"""Unconstrained coordinates for the parameters, in which optimizers and samplers work."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from scipy import special

from core.algebra import Expr, add, derivative, evaluate, symbol
from core.algebra.functions import exp, log, logistic, softplus
from core.arrays import Array
from core.kernel.surface import Surface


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


def box_transforms(positions: Array, lower: Array, upper: Array) -> list[Transform]:
    """For parameters with a lower bound, an upper bound, or both."""
    (u,), low, high = coordinates(1), symbol("low"), symbol("high")
    forms: dict[tuple[bool, bool], tuple[Expr, Expr, Callable[..., Array]]] = {
        (True, False): (low + exp(u), u, lambda x, low, high: np.log(x - low)),
        (False, True): (high - exp(u), u, lambda x, low, high: np.log(high - x)),
        (True, True): (
            low * logistic(-u) + high * logistic(u),
            log(high - low) - softplus(u) - softplus(-u),
            lambda x, low, high: special.logit((x - low) / (high - low)),
        ),
    }
    transforms = []
    for (has_lower, has_upper), (value, log_jacobian, inverse) in forms.items():
        some = positions[(np.isfinite(lower) == has_lower) & (np.isfinite(upper) == has_upper)]
        if len(some):
            chosen = np.isin(positions, some)
            ends = {"low": lower[chosen], "high": upper[chosen]}
            undo = lambda x, inverse=inverse, ends=ends: inverse(x, **ends)  # noqa: E731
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
        self.free = np.concatenate([np.flatnonzero(role == 0), np.flatnonzero(role == 1)])
        self.dimension = len(self.free)
        self.coordinate = np.full(size, -1)  # of each parameter; −1 where it is not free
        self.coordinate[self.free] = np.arange(self.dimension)
        self._sources = [self.coordinate[each.positions[: each.size]] for each in transforms]

    def constrain(self, points: Array) -> Array:
        return self.forward(points)[0]

    def forward(self, points: Array) -> tuple[Array, Array]:
        """The parameters at each point, and the log Jacobian of the map."""
        theta, log_jacobian = np.empty((len(points), self.size)), np.zeros(len(points))
        theta[:, self.free] = points
        for transform, sources in zip(self.transforms, self._sources, strict=True):
            outputs = [transform.log_jacobian, *transform.values]
            change, *values = evaluate(outputs, self._symbols(transform, sources, points))
            log_jacobian += change.sum(axis=-1)
            for positions, value in zip(transform.positions, values, strict=True):
                theta[:, positions] = value
        return theta, log_jacobian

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

    def push_forward(self, point: Array, basis: Array) -> Array:
        """How the parameters move along each column of `basis`: parameters × directions."""
        moved = np.zeros((self.size, basis.shape[1]))
        moved[self.free] = basis
        for transform, sources in zip(self.transforms, self._sources, strict=True):
            symbols = self._symbols(transform, sources, point[None])
            for positions, value in zip(transform.positions, transform.values, strict=True):
                firsts = [derivative(value, u.name) for u in coordinates(transform.size)]
                slopes = zip(evaluate(firsts, symbols), sources, strict=True)
                moved[positions] = sum(slope.reshape(-1, 1) * basis[at] for slope, at in slopes)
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
        symbols: dict[str, Array | float] = {f"u{i}": points[:, at] for i, at in enumerate(sources)}
        if gradients is not None:
            symbols |= {f"g{i}": gradients[:, at] for i, at in enumerate(transform.positions)}
        return symbols | transform.constants | {"j": float(jacobian)}


@dataclass(frozen=True)
class Unconstrained:
    """A surface of the parameters as one of the coordinates; with `jacobian`, as a density."""

    surface: Surface
    space: Space
    jacobian: bool = False

    @np.errstate(all="ignore")
    def value(self, points: Array) -> Array:
        theta, log_jacobian = self.space.forward(points)
        values = self.surface.value(theta)
        return values + log_jacobian if self.jacobian else values

    @np.errstate(all="ignore")
    def gradient(self, points: Array) -> tuple[Array, Array]:
        theta, log_jacobian = self.space.forward(points)
        values, gradients = self.surface.gradient(theta)
        pulled = self.space.pull_back(points, gradients, self.jacobian)
        return values + log_jacobian if self.jacobian else values, pulled

    @np.errstate(all="ignore")
    def hessian(self, point: Array, basis: Array) -> Array:
        theta = self.space.constrain(point[None])
        hessian = self.surface.hessian(theta[0], self.space.push_forward(point, basis))
        if not self.space.transforms:
            return hessian
        gradient = self.surface.gradient(theta)[1][0]
        return hessian + self.space.curvature(point, gradient, basis, self.jacobian)
