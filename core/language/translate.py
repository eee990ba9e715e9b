"""What a syntax tree means as arithmetic."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from core.algebra import Expr, add, apply, constant, multiply
from core.algebra.functions import FUNCTIONS
from core.algebra.idioms import steady_product, steady_sum
from core.arrays import Array
from core.errors import suggest
from core.language.parser import COMPARISONS
from core.language.syntax import Node

Value = Expr | Array | float

USER_FUNCTIONS = (
    *("exp", "log", "log1p", "expm1", "log2", "log10", "sqrt", "abs", "lgamma"),
    *("sin", "cos", "tan", "atan", "tanh", "logistic", "logit", "normal_cdf"),
)
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
}
# What to write in place of a function of R, Stan or NumPy.
_INSTEAD = {
    name: advice
    for names, advice in {
        "plogis inv_logit invlogit expit sigmoid": "Write logistic(x).",
        "qlogis": "Write logit(x).",
        "pnorm Phi": "Write normal_cdf(x).",
        "ln np.log": "Write log(x).",
        "pow": "Write x^y.",
        "ifelse": "A comparison is 0 or 1, so write (x > 0) * a + (x <= 0) * b.",
        "max min pmax pmin": "A comparison is 0 or 1, so the larger of x and 0 is (x > 0) * x.",
        "s ns bs": "For a smooth curve in a formula, write poly(x, 3).",
        "relevel Treatment": "To choose a factor's baseline, write C(g, 'level').",
        "cbind": "Write the successes as the response, and give the totals in 'trials'.",
        "Surv": "Write the time as the response, and name in 'censored' a column that is 1 where"
        " the event was not seen: the opposite of Surv's status.",
    }.items()
    for name in names.split()
}
_MISPLACED = {
    "string": "Text can only be compared with a column, as in (g == 'a').",
    "dot": "'.' stands for the other columns only as a term of a formula.",
    "index": "An index such as a[g] has no meaning here.",
}


class Translator:
    """Gives a tree its value; a subclass says what its names stand for.

    Whatever holds no unknown is computed at once, in the order written, so that `k/n >= 0.5`
    rounds as the user expects. The rest becomes an `Expr`.
    """

    def name(self, node: Node) -> Value:
        if node.word == "pi":
            return np.float64(np.pi)
        raise self.unknown(node)

    def unknown(self, node: Node) -> Exception:
        return node.error("unknown_name", f"Expected a number here, not the name '{node.word}'.")

    def special(self, node: Node) -> Value | None:
        """The value of a construct that only this translator knows."""
        return None

    def symbolic(self, value: Value) -> Expr:
        return value if isinstance(value, Expr) else constant(float(value))

    def expression(self, node: Node) -> Expr:
        return self.symbolic(self.value(node))

    def value(self, node: Node) -> Value:
        if (known := self.special(node)) is not None:
            return known
        if node.kind == "number":
            return np.float64(node.word)
        if node.kind == "name":
            return self.name(node)
        if node.kind == "group":
            return self.value(node.children[0])
        if node.kind == "sign":
            inner = self.value(node.children[0])
            return -inner if node.word == "-" else inner
        if node.kind in _MISPLACED:
            raise node.error("syntax_error", _MISPLACED[node.kind])
        with np.errstate(all="ignore"):
            return self._call(node) if node.kind == "call" else self._chain(node)

    def _call(self, node: Node) -> Value:
        if node.word not in USER_FUNCTIONS:
            known = f"{suggest(node.word, USER_FUNCTIONS)} Known: {', '.join(USER_FUNCTIONS)}."
            detail = f"'{node.word}' is not a function. {_INSTEAD.get(node.word, known.lstrip())}"
            raise node.error("unknown_function", detail)
        if len(node.children) != 1:
            raise node.error("wrong_argument_count", f"{node.word}() takes one argument.")
        return self._apply(node.word, self.value(node.children[0]))

    def _apply(self, function: str, *values: Value) -> Value:
        if any(isinstance(value, Expr) for value in values):
            return apply(function, *map(self.symbolic, values))
        arrays = np.broadcast_arrays(*map(np.asarray, values))
        return FUNCTIONS[function].compute(*map(np.atleast_1d, arrays)).reshape(arrays[0].shape)[()]

    def _chain(self, node: Node) -> Value:
        if not node.is_chain(*_ARITHMETIC, *COMPARISONS):
            detail = f"'{node.operators[0]}' has no meaning inside an arithmetic expression."
            raise node.source.error("syntax_error", detail, node.children[0].end)
        values = [self.value(child) for child in node.children]
        if node.is_chain(*COMPARISONS):
            return self._apply(node.operators[0], *values)
        if not any(isinstance(value, Expr) for value in values):
            result = values[0]
            for sign, value in zip(node.operators, values[1:], strict=True):
                result = _ARITHMETIC[sign](result, value)
            return result
        first, *rest = map(self.symbolic, values)
        if node.is_chain("^"):
            return first ** rest[0]
        signed = list(zip(node.operators, rest, strict=True))
        if node.is_chain("+", "-"):
            return steady_sum(add(first, *(-x if sign == "-" else x for sign, x in signed)))
        return steady_product(multiply(first, *(1 / x if sign == "/" else x for sign, x in signed)))
