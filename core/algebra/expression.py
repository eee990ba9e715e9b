"""Immutable expressions, kept in a canonical form so that equal parts are computed once."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from hashlib import blake2b
from threading import Lock
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

_MOST_LIVE = 50_000  # expressions; with their programs, some 70 MB
_MEMORIES: list[Any] = []
_LIVE: WeakValueDictionary[bytes, "Expr"] = WeakValueDictionary()
_CREATING = Lock()


def remembered(most: int = 4096) -> Callable[[F], F]:
    """A cache of work on expressions. Models of one form repeat it, whatever their data."""

    def remember(function: F) -> F:
        _MEMORIES.append(cached := lru_cache(most)(function))
        return cast(F, cached)

    return remember


def forget_if_crowded() -> None:
    """For the start of a job. The caches count their entries, but one entry may be huge."""
    if len(_LIVE) > _MOST_LIVE:
        for memory in _MEMORIES:
            memory.cache_clear()


class Expr:
    """A constant, a symbol, or an operation (`add`, `multiply`, `power`, a function) on `args`.

    Equal expressions are one object. Operands are ordered by a digest of their content, so the
    rounding of a result never depends on the process or on what it computed before.
    """

    __slots__ = ("__weakref__", "args", "digest", "name", "number", "op", "symbols")
    __array_ufunc__ = None  # NumPy scalars defer to the operators below
    op: str
    args: tuple["Expr", ...]
    name: str
    number: float
    digest: bytes
    symbols: frozenset[str]

    def __new__(
        cls, op: str, args: tuple["Expr", ...] = (), name: str = "", number: float = np.nan
    ) -> "Expr":
        new = super().__new__(cls)
        new.op, new.args, new.name, new.number = op, args, name, number
        content = b"".join([arg.digest for arg in args]) if args else ascii((name, number)).encode()
        new.digest = blake2b(op.encode() + content, digest_size=16).digest()
        new.symbols = frozenset([name] if op == "symbol" else ()).union(
            *[arg.symbols for arg in args]
        )
        with _CREATING:
            return _LIVE.setdefault(new.digest, new)

    def __reduce__(self) -> tuple[Any, ...]:
        return Expr, (self.op, self.args, self.name, self.number)

    def __repr__(self) -> str:
        if self.args:
            return f"{self.op}({', '.join(map(repr, self.args))})"
        return self.name if self.op == "symbol" else repr(self.number)

    def __add__(self, other: "Operand") -> "Expr":
        return add(self, other)

    def __sub__(self, other: "Operand") -> "Expr":
        return add(self, -other)

    def __rsub__(self, other: "Operand") -> "Expr":
        return add(other, -self)

    def __mul__(self, other: "Operand") -> "Expr":
        return multiply(self, other)

    def __truediv__(self, other: "Operand") -> "Expr":
        return multiply(self, power(other, -1))

    def __rtruediv__(self, other: "Operand") -> "Expr":
        return multiply(other, power(self, -1))

    def __pow__(self, other: "Operand") -> "Expr":
        return power(self, other)

    def __neg__(self) -> "Expr":
        return multiply(-1, self)

    __radd__ = __add__
    __rmul__ = __mul__

    @property
    def terms(self) -> tuple["Expr", ...]:
        return self.args if self.op == "add" else (self,)

    @property
    def factors(self) -> tuple["Expr", ...]:
        return self.args if self.op == "multiply" else (self,)


Operand = Expr | float


def constant(number: float) -> Expr:
    return _constant(float(number) + 0.0)


@remembered()
def _constant(number: float) -> Expr:
    return Expr("constant", number=number)


@remembered()
def symbol(name: str) -> Expr:
    return Expr("symbol", name=name)


def as_expr(value: Operand) -> Expr:
    return value if isinstance(value, Expr) else constant(value)


ZERO, ONE = constant(0), constant(1)


def nodes(roots: Iterable[Expr]) -> tuple[Expr, ...]:
    """Every distinct part of the expressions, each after its arguments."""
    return _nodes(tuple(roots))


@remembered(256)
def _nodes(roots: tuple[Expr, ...]) -> tuple[Expr, ...]:
    seen: set[Expr] = set()
    stack, found = [(root, False) for root in roots], []
    while stack:
        node, ready = stack.pop()
        if ready:
            found.append(node)
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack.extend([(arg, False) for arg in node.args])
    return tuple(found)


@remembered(256)
def operations(expr: Expr, ops: frozenset[str] | tuple[str, ...]) -> tuple[Expr, ...]:
    """Those of its `nodes` that are one of `ops`."""
    return tuple(node for node in nodes([expr]) if node.op in ops)


def split_coefficient(term: Expr) -> tuple[float, Expr]:
    """A term as a number times the rest."""
    first, *rest = term.factors
    if first.op != "constant":
        return 1.0, term
    return first.number, _join("multiply", 1.0, rest)


def _join(op: str, number: float, operands: list[Expr]) -> Expr:
    operands.sort(key=lambda operand: operand.digest)
    if not operands or number != (op == "multiply"):
        operands.insert(0, constant(number))
    return operands[0] if len(operands) == 1 else Expr(op, tuple(operands))


@remembered()
def add(*operands: Operand) -> Expr:
    number = 0.0
    coefficients: dict[Expr, float] = {}
    for operand in operands:
        for term in as_expr(operand).terms:
            if term.op == "constant":
                number += term.number
            else:
                coefficient, rest = split_coefficient(term)
                coefficients[rest] = coefficients.get(rest, 0.0) + coefficient
    terms = [
        rest if coefficient == 1 else _join("multiply", coefficient, list(rest.factors))
        for rest, coefficient in coefficients.items()
        if coefficient != 0
    ]
    return _join("add", number, terms)


@remembered()
def multiply(*operands: Operand) -> Expr:
    number = 1.0
    exponents: dict[Expr, float] = {}
    for operand in operands:
        for factor in as_expr(operand).factors:
            if factor.op == "constant":
                number *= factor.number
            elif factor.op == "power" and factor.args[1].number.is_integer():
                base, exponent = factor.args
                exponents[base] = exponents.get(base, 0.0) + exponent.number
            else:
                exponents[factor] = exponents.get(factor, 0.0) + 1
    if number == 0:
        return ZERO
    factors = [
        base if exponent == 1 else Expr("power", (base, constant(exponent)))
        for base, exponent in exponents.items()
        if exponent != 0
    ]
    return _join("multiply", number, factors)


@remembered()
def power(base: Operand, exponent: Operand) -> Expr:
    base, exponent = as_expr(base), as_expr(exponent)
    if exponent == ZERO:
        return ONE
    if exponent == ONE:
        return base
    if base.op == exponent.op == "constant":
        with np.errstate(all="ignore"):
            return constant(np.float64(base.number) ** exponent.number)
    if base.op == "exp":
        return Expr("exp", (base.args[0] * exponent,))
    # Only whole powers distribute: (x^2)^0.5 is not x.
    if exponent.number.is_integer():
        if base.op == "multiply":
            return multiply(*(power(factor, exponent) for factor in base.args))
        if base.op == "power" and base.args[1].number.is_integer():
            return power(base.args[0], base.args[1] * exponent)
    return Expr("power", (base, exponent))
