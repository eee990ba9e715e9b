"""From the values that a distribution gives, back to the response column as sent."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from core.algebra import Expr, add, apply, derivative, evaluate, multiply, substitute, symbol
from core.algebra.expression import ZERO
from core.algebra.functions import exp, log, logistic, where
from core.arrays import Array
from core.kernel.predictor import Rows
from core.model import Model
from core.model.response import SENT

VALUE = symbol("value")  # the response as the distribution sees it
_ANCHOR = "anchor"
_REACH = 2.0**45  # the longest stride over the size of the data, and that over the shortest
_UNDO: dict[str, Callable[[Expr], Expr]] = {
    "log": exp,
    "log1p": lambda x: apply("expm1", x),
    "log2": lambda x: exp(x * math.log(2)),
    "log10": lambda x: exp(x * math.log(10)),
    "logit": logistic,
    "exp": lambda x: log(_not_negative(x)),
}


@dataclass(frozen=True)
class Scale:
    """The inverse of the response's transform, which holds `inner` equal to `outer`.

    `outer` is of `VALUE`, and `inner` of `SENT`: what is left to solve numerically. A value that
    the transform cannot give, such as a negative `sqrt(y)`, goes to the edge of the column's range.
    """

    outer: Expr
    inner: Expr
    data: Mapping[str, Array]  # by row
    undone: bool = True  # False where the left side loses the column, as `y > 3` does

    @property
    def closed(self) -> bool:
        return self.inner == SENT

    @property
    def is_identity(self) -> bool:
        return self.closed and self.outer == VALUE

    def take(self, rows: Rows) -> "Scale":
        data = {name: values[rows] for name, values in self.data.items()}
        return Scale(self.outer, self.inner, data, self.undone)

    def __call__(self, values: Array) -> Array:
        """The last axis of `values` is the rows."""
        (target,) = evaluate([self.outer], {**self.data, VALUE.name: values})
        return target if self.closed else self._solve(target)

    def _at(self, sent: Array) -> list[Array]:
        outputs = [self.inner, derivative(self.inner, SENT.name)]
        return evaluate(outputs, {**self.data, SENT.name: sent})

    @np.errstate(all="ignore")
    def _solve(self, target: Array) -> Array:
        """Strides out from the anchor, never past the target or off the branch of the data. The
        strides double until one fails, and then halve."""
        anchor = self.data[_ANCHOR]
        reached, slope = self._at(anchor)
        toward, size = np.sign(target - reached), np.abs(anchor) + (anchor == 0)
        sent, stride = anchor + 0 * toward, toward * np.sign(slope) * size / 8
        growing = np.abs(toward) > 0
        while (np.abs(stride) > np.maximum(np.abs(sent), size) / _REACH).any():
            value, own_slope = self._at(sent + stride)
            onward = (toward * (value - reached) >= 0) & (toward * (target - value) >= 0)
            onward &= own_slope * slope > 0
            sent, reached = np.where(onward, sent + stride, sent), np.where(onward, value, reached)
            growing &= onward
            sent = np.where(growing & (np.abs(stride) > size * _REACH), np.inf * stride, sent)
            growing &= np.isfinite(sent)
            stride = np.where(growing, 2 * stride, stride / 2)
        return sent


def scale_of(model: Model) -> Scale:
    """Over the frame's rows."""
    response = model.response
    if response is None or response.transform is None or response.inputs is None:
        undone = response is None or response.levels is not None or response.node.kind == "name"
        return Scale(VALUE, SENT, {}, undone)
    slope = response.slope[model.frame.fitted]
    if not ((slope > 0).all() or (slope < 0).all()):
        return Scale(VALUE, SENT, {}, undone=False)
    inputs, outer, inner = response.inputs, VALUE, response.transform
    while step := _peel(inner, outer, lambda base: not (inputs.data(base) < 0).any()):
        inner, outer = step
    data = {name: np.asarray(inputs[name]) for name in response.transform.symbols - {SENT.name}}
    if inner == SENT:
        return Scale(outer, inner, data)
    sent = np.asarray(inputs[SENT.name])
    return Scale(outer, inner, data | {_ANCHOR: _anchors(Scale(outer, inner, data), sent)})


def _peel(inner: Expr, outer: Expr, positive: Callable[[Expr], bool]) -> tuple[Expr, Expr] | None:
    """Moves the outermost operation of `inner` to the other side."""
    unknown = [arg for arg in inner.args if SENT.name in arg.symbols]
    known = [arg for arg in inner.args if SENT.name not in arg.symbols]
    if inner.op == "add" and len(unknown) == 1:
        return unknown[0], outer - add(*known)
    if inner.op == "multiply" and len(unknown) == 1:
        return unknown[0], outer / multiply(*known)
    if inner.op in _UNDO:
        target = _UNDO[inner.op](outer)
        odds = _solve_ratio(unknown[0], target) if inner.op == "log" else None
        return (SENT, odds) if odds else (unknown[0], target)
    if inner.op == "power" and known == [inner.args[1]] and positive(unknown[0]):
        return unknown[0], _not_negative(outer) ** (1 / known[0])
    return None


def _not_negative(x: Expr) -> Expr:
    return where(apply("<=", x, 0), 0, x)


def _solve_ratio(ratio: Expr, target: Expr) -> Expr | None:
    """Where `ratio` is (a y + b) / (c y + d), as odds are."""
    divisors = [
        factor.args[0]
        for factor in ratio.factors
        if factor.op == "power" and factor.args[1].number == -1 and SENT.name in factor.symbols
    ]
    if len(divisors) != 1:
        return None
    gap = ratio * divisors[0] - target * divisors[0]
    slope = derivative(gap, SENT.name)
    return None if SENT.name in slope.symbols else -substitute(gap, {SENT: ZERO}) / slope


def _anchors(scale: Scale, sent: Array) -> Array:
    """For each row, a value at which the transform is defined: its own, or another row's."""
    anchors = sent
    for candidate in np.nanquantile(sent, [0.5, 0, 1], method="nearest"):
        value, slope = scale._at(anchors)
        anchors = np.where(np.isfinite(value * slope), anchors, candidate)
    return anchors
