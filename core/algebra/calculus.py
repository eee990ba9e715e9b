"""Exact derivatives and substitution."""

from collections.abc import Mapping
from functools import lru_cache

from core.algebra.expression import ONE, ZERO, Expr, add, multiply, power
from core.algebra.functions import FUNCTIONS, apply, log, weigh, where


@lru_cache(maxsize=1 << 14)
def derivative(expr: Expr, name: str) -> Expr:
    """The derivative of `expr` by the symbol `name`."""
    if name not in expr.symbols:
        return ZERO
    if expr.op == "symbol":
        return ONE
    args = expr.args
    inner = [derivative(arg, name) if name in arg.symbols else ZERO for arg in args]
    if expr.op == "add":
        return add(*inner)
    if expr.op == "where":
        return where(args[0], inner[1], inner[2])
    if expr.op == "weigh":
        return inner[0] * args[1] + weigh(args[0], inner[1])
    changing = [i for i, change in enumerate(inner) if change != ZERO]
    if expr.op == "multiply":
        return add(*(multiply(*args[:i], inner[i], *args[i + 1 :]) for i in changing))
    if expr.op == "power":
        base, exponent = args
        partials = (exponent * base ** (exponent - 1), expr * log(base))
    else:
        partials = FUNCTIONS[expr.op].partials(expr, *args)  # type: ignore[assignment]
    return add(*(multiply(partials[i], inner[i]) for i in changing))


def rebuild(expr: Expr, args: list[Expr]) -> Expr:
    """The operation of `expr` on other arguments."""
    if tuple(args) == expr.args:
        return expr
    build = {"add": add, "multiply": multiply, "power": power}.get(expr.op)
    return build(*args) if build else apply(expr.op, *args)  # type: ignore[operator]


def substitute(expr: Expr, replacements: Mapping[Expr, Expr]) -> Expr:
    done = dict(replacements)

    def visit(node: Expr) -> Expr:
        if node not in done:
            done[node] = rebuild(node, [visit(arg) for arg in node.args])
        return done[node]

    return visit(expr)
