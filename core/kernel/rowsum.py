"""Σ weight × expression over rows: the one kernel behind every likelihood and prior."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np

from core.algebra import Expr, derivative
from core.algebra.expression import ZERO
from core.algebra.functions import exp
from core.algebra.program import BY_BOTH, BY_ROW, BY_WALKER, compile_program
from core.arrays import Array
from core.kernel.curvature import Curvature
from core.kernel.predictor import Input, Predictor, Rows
from core.kernel.surface import Expansion
from core.kernel.tiles import KERNEL_CELLS, spread, tiles

R = TypeVar("R")


def kind_of(source: Input) -> int:
    if isinstance(source, Predictor):
        return BY_BOTH
    return BY_ROW if isinstance(source, np.ndarray) else BY_WALKER


def take_rows(inputs: Mapping[str, Input], rows: Rows) -> dict[str, Input]:
    def take(source: Input) -> Input:
        if isinstance(source, Predictor):
            return source.take(rows)
        return source if isinstance(source, int) else source[rows]

    return {name: take(source) for name, source in inputs.items()}


class Kernel:
    """Some expressions bound to their inputs, with all that depends on the data alone computed."""

    @np.errstate(all="ignore")
    def __init__(self, outputs: Sequence[Expr], inputs: Mapping[str, Input]) -> None:
        used = sorted(frozenset().union(*(output.symbols for output in outputs)))
        sources = {name: inputs[name] for name in used}
        kinds = tuple((name, kind_of(source)) for name, source in sources.items())
        self._program = compile_program(tuple(outputs), kinds)
        self._prepared = self._program.prepare(
            {name: each for name, each in sources.items() if isinstance(each, np.ndarray)}
        )
        self._scalars = {name: each for name, each in sources.items() if isinstance(each, int)}
        self._predictors = {n: each for n, each in sources.items() if isinstance(each, Predictor)}
        self.buffers = self._program.buffers + len(self._predictors)

    def __call__(
        self,
        theta: Array,
        rows: slice = slice(None),
        buffers: Sequence[Array] = (),
        take_limits: bool = False,
    ) -> list[Array]:
        """Arrays that broadcast to walkers × rows. The caller silences floating-point warnings."""
        values = {name: theta[:, i : i + 1] for name, i in self._scalars.items()}
        for position, (name, predictor) in enumerate(self._predictors.items(), 1):
            values[name] = predictor.values(theta, rows, buffers[-position] if buffers else None)
        return self._program.run(self._prepared, values, rows, buffers, take_limits)


class RowSum:
    """A `Surface` over the parameter vector."""

    def __init__(self, expression: Expr, inputs: Mapping[str, Input], weights: Array) -> None:
        self.expression = expression
        self.inputs = {name: inputs[name] for name in sorted(expression.symbols)}
        self.weights = weights
        self.rows = len(weights)
        self._unweighted = bool((weights == 1).all())
        # The inputs through which parameters enter.
        self.variables: dict[str, int | Predictor] = {
            name: each for name, each in self.inputs.items() if not isinstance(each, np.ndarray)
        }

    def take(self, rows: Rows, weights: Array) -> "RowSum":
        return RowSum(self.expression, take_rows(self.inputs, rows), weights)

    @np.errstate(all="ignore")
    def pointwise(self, points: Array, rows: slice = slice(None)) -> Array:
        """The expression, unweighted, as walkers × rows. Do not write to it."""
        (values,) = self._values(points, rows)
        return np.broadcast_to(values, (len(points), len(self.weights[rows])))

    def value(self, points: Array) -> Array:
        def tile(theta: Array, rows: slice, buffers: list[Array]) -> Array:
            if buffers and self._odds:
                total = _log_product(self._odds(theta, rows, buffers)[0])
                if np.isfinite(total).all():
                    return self.weights[0] * total
            return self._total(self._values(theta, rows, buffers)[0], rows)

        values = np.zeros(len(points))
        with np.errstate(all="ignore"):
            for walkers, part in self._over_tiles(self._values, points, tile):
                values[walkers] += part
        return values

    def gradient(self, points: Array) -> tuple[Array, Array]:
        def tile(
            theta: Array, rows: slice, buffers: list[Array], take_limits: bool = False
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
                return total, tile(theta, rows, [], take_limits=True)[1]
            return total, gradient

        values, gradients = np.zeros(len(points)), np.zeros(points.shape)
        with np.errstate(all="ignore"):
            for walkers, (value, gradient) in self._over_tiles(self._firsts, points, tile):
                values[walkers] += value
                gradients[walkers] += gradient
        return values, gradients

    def hessian(self, point: Array, basis: Array) -> Array:
        return self.expand(point, basis).hessian

    def expand(self, point: Array, basis: Array) -> Expansion:
        return self._curvature.expand(point, basis)

    @np.errstate(all="ignore")
    def scores(self, point: Array, basis: Array, rows: slice = slice(None)) -> Array:
        """Each row's unweighted derivative along each column of `basis`: directions × rows."""
        _, *firsts = self._firsts(point[None], rows, take_limits=True)
        scores = np.zeros((basis.shape[1], len(self.weights[rows])))
        for source, first in zip(self.variables.values(), firsts, strict=True):
            scores += first * _slopes(source, basis, rows)
        return scores

    @cached_property
    def _values(self) -> Kernel:
        return Kernel([self.expression], self.inputs)

    @cached_property
    def _odds(self) -> Kernel | None:
        """1 + eˣ, where the sum is of log(1 + eˣ) alone and so is the log of a product."""
        x = self.expression.args[0] if self.expression.op == "softplus" else ZERO
        linear = isinstance(self.inputs.get(x.name), Predictor)
        return Kernel([1 + exp(x)], self.inputs) if linear and np.ptp(self.weights) == 0 else None

    @cached_property
    def _firsts(self) -> Kernel:
        firsts = [derivative(self.expression, name) for name in self.variables]
        return Kernel([self.expression, *firsts], self.inputs)

    @cached_property
    def _curvature(self) -> Curvature:
        return Curvature(self, Kernel)

    def _total(self, values: Array, rows: slice) -> Array:
        weights = self.weights[rows]
        return values @ weights if values.shape[-1] > 1 else values[..., 0] * weights.sum()

    def _weighted(self, values: Array, rows: slice, walkers: int) -> Array:
        shape = (walkers, rows.stop - rows.start)
        values = values if self._unweighted else values * self.weights[rows]
        return values if values.shape == shape else np.broadcast_to(values, shape)

    def _over_tiles(
        self, kernel: Kernel, points: Array, work: Callable[[Array, slice, list[Array]], R]
    ) -> list[tuple[slice, R]]:
        cells = len(points) * self.rows
        if cells < 4096:  # too small for buffers to matter
            return [(slice(None), work(points, slice(0, self.rows), []))]

        @np.errstate(all="ignore")
        def share(some: Sequence[tuple[slice, slice]]) -> list[tuple[slice, R]]:
            memory = np.empty((kernel.buffers, min(cells, KERNEL_CELLS)))
            results = []
            for walkers, rows in some:
                height, width = walkers.stop - walkers.start, rows.stop - rows.start
                buffers = [each[: height * width].reshape(height, width) for each in memory]
                results.append((walkers, work(points[walkers], rows, buffers)))
            return results

        return spread(share, tiles(len(points), self.rows))


def _log_product(factors: Array) -> Array:
    """Along the rows, with one logarithm to sixteen factors. It may overflow."""
    width = factors.shape[1] // 16
    products = np.multiply.reduce(factors[:, : 16 * width].reshape(len(factors), 16, width), axis=1)
    return np.log(products).sum(axis=1) + np.log(factors[:, 16 * width :]).sum(axis=1)


def _slopes(source: int | Predictor, basis: Array, rows: slice) -> Array:
    return basis[source, :, None] if isinstance(source, int) else source.slopes(basis, rows)
