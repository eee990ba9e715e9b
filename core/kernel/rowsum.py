"""Σ weight × expression over rows: the one kernel behind every likelihood and prior."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Literal, TypeVar

import numpy as np

from core.algebra import Expr, derivative
from core.arrays import Array
from core.kernel.bound import Kernel
from core.kernel.curvature import Curvature
from core.kernel.logs import HEAVIEST, SCRATCH, exponents, sum_of_logs
from core.kernel.predictor import Input, Predictor, Rows
from core.kernel.shares import Shares
from core.kernel.surface import Expansion
from core.kernel.tiles import KERNEL_CELLS, cut_rows, spread, tiles, unbuffer

R = TypeVar("R")
_FEWEST_CELLS = 4096  # below this, buffers and layout do not matter
_FEW_WALKERS = 8  # below this, reading the design is most of the work
_DESIGN_CELLS = 800_000  # stay in cache between a predictor's values and its gradient


def take_rows(inputs: Mapping[str, Input], rows: Rows) -> dict[str, Input]:
    def take(source: Input) -> Input:
        if isinstance(source, Predictor):
            return source.take(rows)
        return source if isinstance(source, int) else source[rows]

    return {name: take(source) for name, source in inputs.items()}


class RowSum:
    """A `Surface` over the parameter vector."""

    def __init__(self, expression: Expr, inputs: Mapping[str, Input], weights: Array) -> None:
        self.expression = expression
        self.inputs = {name: inputs[name] for name in sorted(expression.symbols)}
        self.weights = weights
        self.rows = len(weights)
        self._even = not np.count_nonzero(weights != weights[:1])
        # The inputs through which parameters enter.
        self.variables: dict[str, int | Predictor] = {
            name: each for name, each in self.inputs.items() if not isinstance(each, np.ndarray)
        }

    @property
    def plain(self) -> bool:
        """Whether every weight is 1."""
        return self._even and self.weights[0] == 1

    def take(self, rows: Rows, weights: Array) -> "RowSum":
        return RowSum(self.expression, take_rows(self.inputs, rows), weights)

    @np.errstate(all="ignore")
    def pointwise(self, points: Array, rows: slice = slice(None)) -> Array:
        """The expression, unweighted, as walkers × rows. Do not write to it."""
        shape, buffers = (len(points), len(self.weights[rows])), []
        if shape[0] > shape[1] and shape[0] * shape[1] >= _FEWEST_CELLS:
            # Laid out row by row, so that NumPy's inner loops run along the longer side.
            points = np.asfortranarray(points)
            buffers = [np.empty(shape, order="F") for _ in range(self._values.buffers)]
            unbuffer(shape[0])
        return np.broadcast_to(self._values(points, rows, buffers)[0], shape)

    @np.errstate(all="ignore")
    def value(self, points: Array) -> Array:
        if len(points) * self.rows < _FEWEST_CELLS and self.variables:
            return self._total(self._values(points)[0], slice(None))

        scratch = SCRATCH * (self.expression.op == "logaddexp")

        def tile(theta: Array, rows: slice, buffers: list[Array]) -> Array:
            if buffers and self._exponents:
                total = sum_of_logs(
                    self._exponents(theta, rows, buffers[scratch:]), buffers[:scratch]
                )
                if np.isfinite(total).all():
                    return self.weights[0] * total
            return self._total(self._values(theta, rows, buffers)[0], rows)

        values, count = np.zeros(len(points)), self._values.buffers
        if len(points) * self.rows >= _FEWEST_CELLS and self._exponents:
            count = max(count, scratch + self._exponents.buffers)
        for walkers, part in self._over_tiles(count, points, tile):
            values[walkers] += part
        return values

    def gradient(self, points: Array) -> tuple[Array, Array]:
        values, gradients = np.zeros(len(points)), np.zeros(points.shape)
        shared = self.expression.op == "logaddexp" and len(points) * self.rows >= _FEWEST_CELLS
        count = self._shares.buffers if shared else self._firsts.buffers
        with np.errstate(all="ignore"):
            for walkers, (value, gradient) in self._over_tiles(
                count, points, self._by_shares if shared else self._sloped
            ):
                values[walkers] += value
                gradients[walkers] += gradient
        return values, gradients

    def hessian(self, point: Array, basis: Array) -> Array:
        return self.expand(point, basis).hessian

    def expand(self, point: Array, basis: Array) -> Expansion:
        return self._curvature.expand(point, basis)

    @np.errstate(all="ignore")
    def by_row(self, point: Array) -> Array:
        """`pointwise` at one point, on all cores."""
        values = np.empty(self.rows)

        def fill(theta: Array, rows: slice, buffers: list[Array]) -> None:
            values[rows] = self._values(theta, rows, buffers)[0]

        self._over_tiles(self._values.buffers, point[None], fill)
        return values

    def firsts(self, points: Array, rows: slice = slice(None)) -> list[Array]:
        """Each row's derivative by each of `variables`. The caller silences warnings."""
        return self.with_firsts(points, rows)[1:]

    def with_firsts(self, points: Array, rows: slice) -> list[Array]:
        """The expression, and then those."""
        values, *firsts = self._firsts(points, rows)
        if math.isnan(sum([first.sum() for first in firsts])):
            firsts = self._firsts(points, rows, take_limits=True)[1:]
        return [values, *firsts]

    @cached_property
    def _values(self) -> Kernel:
        return Kernel([self.expression], self.inputs)

    @cached_property
    def _exponents(self) -> Kernel | None:
        light = self._even and abs(self.weights[0]) < HEAVIEST
        found = exponents(self.expression, self.inputs) if light else []
        return Kernel(found, self.inputs) if found else None

    @cached_property
    def _firsts(self) -> Kernel:
        firsts = [derivative(self.expression, name) for name in self.variables]
        return Kernel([self.expression, *firsts], self.inputs)

    @cached_property
    def _curvature(self) -> Curvature:
        return Curvature(self)

    @cached_property
    def _shares(self) -> Shares:
        return Shares(self)

    def _by_shares(self, theta: Array, rows: slice, buffers: list[Array]) -> tuple[Array, Array]:
        values, gradient = self._shares(theta, rows, buffers)
        if (odd := np.flatnonzero(~np.isfinite(values + gradient.sum(axis=1)))).size:
            values[odd], gradient[odd] = self._sloped(theta[odd], rows, [])
        return values, gradient

    def _sloped(
        self, theta: Array, rows: slice, buffers: list[Array], take_limits: bool = False
    ) -> tuple[Array, Array]:
        values, *firsts = self._firsts(theta, rows, buffers, take_limits)
        gradient = np.zeros(theta.shape)
        for source, first in zip(self.variables.values(), firsts, strict=True):
            if isinstance(source, int):
                gradient[:, source] += self._total(first, rows)
            else:
                source.pull_back(self._weighted(first, rows, len(theta)), rows, gradient)
        total = self._total(values, rows)
        if not take_limits and (np.isfinite(total) & np.isnan(gradient.sum(axis=1))).any():
            return total, self._sloped(theta, rows, [], take_limits=True)[1]
        return total, gradient

    def _total(self, values: Array, rows: slice) -> Array:
        weights = self.weights[rows]
        # Unlike `@`, `dot` lets other threads run while it computes a small result.
        return np.dot(values, weights) if values.shape[-1] > 1 else values[..., 0] * weights.sum()

    def _weighted(self, values: Array, rows: slice, walkers: int) -> Array:
        shape = (walkers, rows.stop - rows.start)
        values = values if self.plain else values * self.weights[rows]
        return values if values.shape == shape else np.broadcast_to(values, shape)

    def _over_tiles(
        self, count: int, points: Array, work: Callable[[Array, slice, list[Array]], R]
    ) -> list[tuple[slice, R]]:
        """`work` gets some walkers, some rows, and `count` buffers of that shape."""
        cells = len(points) * self.rows
        if cells < _FEWEST_CELLS:
            return [(slice(None), work(points, slice(0, self.rows), []))]

        @np.errstate(all="ignore")
        def share(some: Sequence[tuple[slice, slice]]) -> list[tuple[slice, R]]:
            largest = max((a.stop - a.start) * (b.stop - b.start) for a, b in some)
            memory = np.empty((count, largest))
            results = []
            for walkers, rows in some:
                height, width = walkers.stop - walkers.start, rows.stop - rows.start
                # NumPy's inner loops should run along the longer side.
                order: Literal["C", "F"] = "F" if height > width else "C"
                buffers = [
                    each[: height * width].reshape(height, width, order=order) for each in memory
                ]
                unbuffer(max(height, width))
                results.append(
                    (walkers, work(np.asarray(points[walkers], order=order), rows, buffers))
                )
            return results

        if len(points) >= _FEW_WALKERS:
            return spread(share, tiles(len(points), self.rows, count))
        width = sum(len(p.columns) for p in self.variables.values() if isinstance(p, Predictor))
        most = min(max(_DESIGN_CELLS // (width or 1), _FEWEST_CELLS), KERNEL_CELLS // len(points))
        return spread(share, [(slice(0, len(points)), some) for some in cut_rows(self.rows, most)])
