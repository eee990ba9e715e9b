"""Finds the linear predictors in an expression, however they were written."""

import math

import numpy as np

from core.algebra import Expr, add, evaluate, multiply, symbol
from core.algebra.calculus import rebuild
from core.algebra.expression import ONE
from core.algebra.program import BY_ROW, BY_WALKER
from core.arrays import Array
from core.kernel.bound import kind_of
from core.kernel.predictor import Input, Predictor, combine

# Each symbol's coefficient, an expression of data alone; under None, the constant part.
Coefficients = dict[str | None, Expr]


class Inputs(dict[str, Input]):
    """What the symbols of some expressions stand for, over `rows` rows."""

    def __init__(self, rows: int, known: dict[str, Input] | None = None) -> None:
        super().__init__(known or {})
        self.rows = rows
        self._collected: dict[Expr, Expr] = {}

    def bind(self, source: Input) -> Expr:
        """A new symbol. Its name is ours, so that the user's text never enters an expression."""
        number = len(self)
        while f"v{number}" in self:
            number += 1
        self[f"v{number}"] = source
        return symbol(f"v{number}")

    def kind(self, expr: Expr) -> int:
        kind = 0
        for name in expr.symbols:
            kind |= kind_of(self[name])
        return kind

    def is_data(self, expr: Expr) -> bool:
        return self.kind(expr) < BY_WALKER

    def data(self, expr: Expr) -> Array:
        """The value in each row of an expression without parameters."""
        (values,) = evaluate([expr], self)
        return values if len(values) == self.rows else np.broadcast_to(values, self.rows)

    def coefficients(self, expr: Expr) -> Coefficients | None:
        """None unless `expr` is linear in the parameters, with finite coefficients."""
        if expr.op == "constant":
            return {None: expr} if math.isfinite(expr.number) else None
        if self.is_data(expr):
            return {None: expr} if np.isfinite(self.data(expr)).all() else None
        if expr.op == "symbol":
            return {expr.name: ONE}
        total: Coefficients = {}
        if expr.op == "add":
            for term in expr.args:
                if (part := self.coefficients(term)) is None:
                    return None
                total |= {name: total.get(name, 0) + value for name, value in part.items()}
            return total
        unknown = [factor for factor in expr.factors if not self.is_data(factor)]
        if expr.op != "multiply" or len(unknown) > 1:
            return None
        scale = multiply(*(factor for factor in expr.args if factor is not unknown[0]))
        inner = self.coefficients(scale) and self.coefficients(unknown[0])
        return {name: scale * value for name, value in inner.items()} if inner else None

    def predictor(self, expr: Expr) -> Predictor | None:
        """`expr` as one predictor, if it is linear in the parameters."""
        if expr.op == "symbol" and isinstance(source := self[expr.name], Predictor):
            return source
        coefficients = None if self.is_data(expr) else self.coefficients(expr)
        if coefficients is None:
            return None
        parts = [(name and self[name], self.data(value)) for name, value in coefficients.items()]
        return combine(self.rows, parts)  # type: ignore[arg-type]

    def collect(self, expr: Expr) -> Expr:
        """`expr` with the linear part of every sum made into one predictor: one matrix product."""
        if not expr.args or self.is_data(expr):
            return expr
        if expr not in self._collected:
            linear = [term for term in expr.terms if expr.op == "add" and self.coefficients(term)]
            part = add(*linear)
            variables = [name for name in part.symbols if kind_of(self[name]) != BY_ROW]
            if len(variables) > 1 and self.kind(part) & BY_ROW:
                predictor = self.predictor(part)
                assert predictor
                rest = [self.collect(term) for term in expr.args if term not in set(linear)]
                self._collected[expr] = add(self.bind(predictor), *rest)
            else:
                self._collected[expr] = rebuild(expr, [self.collect(arg) for arg in expr.args])
        return self._collected[expr]
