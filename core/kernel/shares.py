"""The gradient of a sum of log(eᵃ + eᵇ + ...) over rows, as in a mixture, through each exponent's
share. That takes one exponential for each, where the nested form takes three and a logarithm."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from core.algebra import Expr, derivative, multiply
from core.algebra.expression import ONE, ZERO, remembered
from core.algebra.functions import log_terms
from core.arrays import Array
from core.kernel.bound import Kernel
from core.kernel.predictor import Predictor, simplest

if TYPE_CHECKING:
    from core.kernel.rowsum import RowSum

_NEGLIGIBLE = -700.0  # below this, NumPy's exp is slow


class _Term(NamedTuple):
    """Of an exponent's derivative by a variable: the product of two of the kernel's outputs."""

    exponent: int
    variable: str
    by_walker: int
    by_row: int | None  # None for 1


class Shares:
    def __init__(self, rows: "RowSum") -> None:
        self.sources = {name: simplest(each) for name, each in rows.variables.items()}
        single = frozenset(name for name, each in self.sources.items() if isinstance(each, int))
        outputs, self.terms = _factored(rows.expression, tuple(self.sources), single)
        self.count, self.weights = len(log_terms(rows.expression)), rows.weights
        self.kernel = Kernel(outputs, rows.inputs)
        self.buffers = self.count + 2 + self.kernel.buffers

    def __call__(self, theta: Array, rows: slice, buffers: Sequence[Array]) -> tuple[Array, Array]:
        """The values and the gradients on one tile. Not finite where a limit has to be taken."""
        top, total, *shares = buffers[: self.count + 2]
        outputs, weights = self.kernel(theta, rows, buffers[self.count + 2 :]), self.weights[rows]
        reduce(partial(np.maximum, out=top), outputs[: self.count])
        floor = np.full(len(weights), _NEGLIGIBLE)  # NumPy compares faster with a row than a number
        for share, own in zip(shares, outputs, strict=False):
            np.exp(np.maximum(np.subtract(own, top, out=share), floor, out=share), out=share)
        reduce(partial(np.add, out=total), shares)
        values = np.dot(top, weights) + np.dot(np.log(total, out=top), weights)
        np.divide(weights, total, out=total)
        for share in shares:
            share *= total

        gradient, sums = np.zeros(theta.shape), {}
        for exponent, variable, by_walker, by_row in self.terms:
            source, share = self.sources[variable], shares[exponent]
            if isinstance(source, Predictor):
                np.multiply(share, outputs[by_walker], out=top)
                slopes = top if by_row is None else np.multiply(top, outputs[by_row], out=top)
                source.pull_back(slopes, rows, gradient)
                continue
            if (exponent, by_row) not in sums:
                other = np.ones(len(weights)) if by_row is None else outputs[by_row]
                sums[exponent, by_row] = np.einsum("...r,...r->...", share, other)
            gradient[:, source] += sums[exponent, by_row] * outputs[by_walker][..., 0]
        return values, gradient


@remembered(128)
def _factored(
    expression: Expr, variables: tuple[str, ...], single: frozenset[str]
) -> tuple[list[Expr], list[_Term]]:
    """The exponents, and after them the factors of their derivatives."""
    exponents, places, terms = log_terms(expression), dict[Expr, int](), []

    def place(factor: Expr) -> int:
        return places.setdefault(factor, len(exponents) + len(places))

    for at, exponent in enumerate(exponents):
        for name in variables:
            slope = derivative(exponent, name)
            for term in [] if slope == ZERO else slope.terms if name in single else [slope]:
                by_walker = multiply(*(each for each in term.factors if each.symbols <= single))
                by_row = multiply(*(each for each in term.factors if each.symbols - single))
                own = None if by_row == ONE else place(by_row)
                terms.append(_Term(at, name, place(by_walker), own))
    return [*exponents, *places], terms
