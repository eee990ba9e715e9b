"""Exact derivatives and substitution."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations_with_replacement

from core.algebra.expression import (
    ONE,
    ZERO,
    Expr,
    Operand,
    add,
    multiply,
    nodes,
    power,
    remembered,
    split_coefficient,
)
from core.algebra.functions import FUNCTIONS, apply, exp, log, log_terms, weigh, where

Pair = tuple[int, int]

_OPERATIONS: dict[str, Callable[..., Expr]] = {"add": add, "multiply": multiply, "power": power}
_MANY_SYMBOLS = 10  # from here, one backward pass for all costs less than a forward pass for each


def derivative(expr: Expr, name: str) -> Expr:
    """The derivative of `expr` by the symbol `name`."""
    if name not in expr.symbols:
        return ZERO
    by_name = _backward(expr) if len(expr.symbols) >= _MANY_SYMBOLS else None
    return _forward(expr, name) if by_name is None else by_name[name]


def second_order(expr: Expr, names: Sequence[str]) -> tuple[list[Expr], dict[Pair, Expr]]:
    """The first derivatives, and the second ones that are not 0, for each pair a ≤ b of names."""
    pairs = list(combinations_with_replacement(range(len(names)), 2))
    sums = [term for term in expr.terms if len(log_terms(split_coefficient(term)[1])) > 2]
    rest = add(*(term for term in expr.terms if term not in sums))
    firsts = [derivative(rest, name) for name in names]
    seconds = {(a, b): derivative(firsts[a], names[b]) for a, b in pairs}
    # Through each exponent's share, log Σ eˣ needs a fraction of the operations of its nested form.
    for factor, total in map(split_coefficient, sums):
        parts = [(exp(x - total), *second_order(x, names)) for x in log_terms(total)]
        means = [add(*(share * own[a] for share, own, _ in parts)) for a in range(len(names))]
        firsts = [first + factor * mean for first, mean in zip(firsts, means, strict=True)]
        for a, b in pairs:
            within = (share * (g[a] * g[b] + h.get((a, b), 0)) for share, g, h in parts)
            seconds[a, b] += factor * (add(*within) - means[a] * means[b])
    return firsts, {pair: second for pair, second in seconds.items() if second != ZERO}


@remembered(1 << 14)
def _forward(expr: Expr, name: str) -> Expr:
    if expr.op == "symbol":
        return ONE
    args = expr.args
    inner = [_forward(arg, name) if name in arg.symbols else ZERO for arg in args]
    if expr.op == "where":
        return where(args[0], inner[1], inner[2])
    if expr.op == "weigh":
        return inner[0] * args[1] + weigh(args[0], inner[1])
    return add(*(multiply(*_partial(expr, i), d) for i, d in enumerate(inner) if d != ZERO))


@remembered(256)
def _backward(expr: Expr) -> dict[str, Expr] | None:
    """Every derivative at once. None if `expr` selects, since a branch not taken may be NaN."""
    parts = nodes([expr])
    if any(part.op in ("where", "weigh") for part in parts):
        return None
    shares: dict[Expr, list[Expr]] = {expr: [ONE]}
    for part in reversed(parts):
        total = add(*shares.pop(part)) if part.args else ZERO
        for i, arg in enumerate(part.args):
            shares.setdefault(arg, []).append(
                multiply(total, *_partial(part, i)) if arg.symbols else ZERO
            )
    return {part.name: add(*terms) for part, terms in shares.items() if part.op == "symbol"}


def _partial(expr: Expr, position: int) -> tuple[Operand, ...]:
    """The factors of the derivative of an operation by one of its arguments."""
    args = expr.args
    if expr.op == "add":
        return ()
    if expr.op == "multiply":
        return args[:position] + args[position + 1 :]
    if expr.op == "power":
        base, exponent = args
        return (expr, log(base)) if position else (exponent, base ** (exponent - 1))
    return (FUNCTIONS[expr.op].partials(expr, *args)[position],)


def rebuild(expr: Expr, args: list[Expr]) -> Expr:
    """The operation of `expr` on other arguments."""
    if tuple(args) == expr.args:
        return expr
    return _OPERATIONS[expr.op](*args) if expr.op in _OPERATIONS else apply(expr.op, *args)


def substitute(expr: Expr, replacements: Mapping[Expr, Expr]) -> Expr:
    done = dict(replacements)

    def visit(node: Expr) -> Expr:
        if node not in done:
            done[node] = rebuild(node, [visit(arg) for arg in node.args])
        return done[node]

    return visit(expr)
