"""The functions of the algebra: how each is computed, differentiated and simplified."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special as sc

from core.algebra import special, tails
from core.algebra.expression import (
    ONE,
    ZERO,
    Expr,
    Operand,
    add,
    as_expr,
    constant,
    multiply,
    remembered,
)
from core.algebra.special import LOG_ROOT_2PI


@dataclass(frozen=True)
class Function:
    compute: Callable[..., Any]
    # From the result and the arguments, the derivative by each argument.
    partials: Callable[..., tuple[Operand, ...]]
    takes_out: bool = True  # whether `compute` can write into a buffer


@remembered()
def apply(name: str, *operands: Operand) -> Expr:
    """A function of expressions, rewritten where another form is cheaper or rounds better."""
    args = tuple(map(as_expr, operands))
    if all(arg.op == "constant" for arg in args):
        with np.errstate(all="ignore"):
            return constant(FUNCTIONS[name].compute(*(np.array([a.number]) for a in args))[0])
    rewritten = _REWRITES[name](*args) if name in _REWRITES else None
    return rewritten or Expr(name, args)


exp = partial(apply, "exp")
log = partial(apply, "log")
log1p = partial(apply, "log1p")
logistic = partial(apply, "logistic")
softplus = partial(apply, "softplus")
lgamma = partial(apply, "lgamma")
logaddexp = partial(apply, "logaddexp")
log1mexp = partial(apply, "log1mexp")
log_normal_cdf = partial(apply, "log_normal_cdf")
weigh = partial(apply, "weigh")
where = partial(apply, "where")
barrier = partial(apply, "barrier")


def _log(x: Expr) -> Expr | None:
    if x.op == "exp":
        return x.args[0]
    if x.op == "logistic":
        return -softplus(-x.args[0])
    if x.op == "normal_cdf":
        return log_normal_cdf(x.args[0])
    if x.op == "add" and x.args[0] == ONE:
        return log1p(add(*x.args[1:]))
    if x.op == "multiply" and (-x).op == "expm1":
        return log1mexp((-x).args[0])
    if exponents := [factor.args[0] for factor in x.factors if factor.op == "exp"]:
        return add(*exponents, log(multiply(*(f for f in x.factors if f.op != "exp"))))
    return None


def _log1p(x: Expr) -> Expr | None:
    if x.op == "exp":
        return softplus(x.args[0])
    if x.op == "expm1":
        return x.args[0]
    negated = -x
    if negated.op == "logistic":
        return -softplus(negated.args[0])
    if negated.op == "normal_cdf":
        return log_normal_cdf(-negated.args[0])
    if negated.op == "exp":
        return log1mexp(negated.args[0])
    return None


def _weigh(weight: Expr, x: Expr) -> Expr | None:
    if x.op == "add":
        return add(*(weigh(weight, term) for term in x.args))
    return weight * x if weight.op == "constant" or not x.args else None


def _where(condition: Expr, yes: Expr, no: Expr) -> Expr | None:
    if condition.op == "constant":
        return yes if condition.number else no
    return yes if yes == no else None


def _logaddexp(a: Expr, b: Expr) -> Expr | None:
    kept = [x for x in (a, b) if x.terms[0].number != -math.inf]
    return kept[0] if len(kept) == 1 else None


def _log1mexp(x: Expr) -> Expr | None:
    if x.terms[0].number == -math.inf:
        return ZERO
    return -softplus(-(-x).args[0]) if (-x).op == "softplus" else None


_REWRITES: dict[str, Callable[..., Expr | None]] = {
    "log": _log,
    "log1mexp": _log1mexp,
    "log1p": _log1p,
    "logaddexp": _logaddexp,
    "sqrt": lambda x: x**0.5,
    "weigh": _weigh,
    "where": _where,
}


def _normal_density(x: Expr, log_divisor: Operand = 0.0) -> Expr:
    return exp(-0.5 * x**2 - LOG_ROOT_2PI - log_divisor)


def _flat(compute: Callable[..., Any]) -> Function:
    """A function that is constant between its jumps."""
    return Function(lambda *x: compute(*x) * 1.0, lambda _, *x: (0.0,) * len(x), takes_out=False)


def _with_derivatives(name: str, compute: Callable[..., Any]) -> dict[str, Function]:
    """`compute(order, x)` as the functions `name0`, `name1`, ..., each the slope of the last."""

    def member(order: int) -> Function:
        following = partial(apply, f"{name}{order + 1}")
        return Function(partial(compute, order), lambda f, x: (following(x),), takes_out=False)

    return {f"{name}{order}": member(order) for order in range(5)}


def _differenced(compute: Callable[..., Any], by_x: Callable[..., Expr]) -> dict[str, Function]:
    """A tail probability `f(*shapes, x)`, whose derivatives by its shapes have no closed form."""
    name = compute.__name__

    def partials(result: Expr, *args: Expr) -> tuple[Operand, ...]:
        def central(i: int) -> Expr:
            step = 1e-4 * args[i] / (1 + args[i]) ** 0.5
            up, down = ((*args[:i], args[i] + h, *args[i + 1 :]) for h in (step, -step))
            return (apply(name, *up) - apply(name, *down)) / (2 * step)

        return *map(central, range(len(args) - 1)), by_x(result, *args)

    return {name: Function(compute, partials, takes_out=False)}


def _gamma_density(log_divisor: Expr, shape: Expr, x: Expr) -> Expr:
    return exp((shape - 1) * log(x) - x - lgamma(shape) - log_divisor)


def _beta_density(log_divisor: Expr, a: Expr, b: Expr, x: Expr) -> Expr:
    return exp((a - 1) * log(x) + (b - 1) * log1p(-x) - log_beta(a, b) - log_divisor)


def log_student(nu: Expr, z: Expr) -> Expr:
    """The log density of Student's t, exact at large `nu`."""
    half = nu / 2
    stirling = apply("stirling_error0", half + 0.5) - apply("stirling_error0", half)
    log_peak = half * log1p(1 / nu) - 0.5 + stirling - LOG_ROOT_2PI
    return log_peak - (half + 0.5) * log1p(z**2 / nu)


def log_terms(expr: Expr) -> list[Expr]:
    """a, b, ... such that `expr` is log(eᵃ + eᵇ + ...)."""
    return [x for arg in expr.args for x in log_terms(arg)] if expr.op == "logaddexp" else [expr]


def log_beta(a: Operand, b: Operand) -> Expr:
    return lgamma(a) + lgamma(b) - lgamma(add(a, b))


FUNCTIONS: dict[str, Function] = {
    "exp": Function(np.exp, lambda f, x: (f,)),
    "expm1": Function(np.expm1, lambda f, x: (exp(x),)),
    "log": Function(np.log, lambda f, x: (1 / x,)),
    "log1p": Function(np.log1p, lambda f, x: (1 / (1 + x),)),
    "log2": Function(np.log2, lambda f, x: (1 / (x * math.log(2)),)),
    "log10": Function(np.log10, lambda f, x: (1 / (x * math.log(10)),)),
    "sqrt": Function(np.sqrt, lambda f, x: (0.5 / f,)),
    "abs": Function(np.abs, lambda f, x: (apply("sign", x),)),
    "sin": Function(np.sin, lambda f, x: (apply("cos", x),)),
    "cos": Function(np.cos, lambda f, x: (-apply("sin", x),)),
    "tan": Function(np.tan, lambda f, x: (1 + f**2,)),
    "atan": Function(np.arctan, lambda f, x: (1 / (1 + x**2),)),
    "tanh": Function(np.tanh, lambda f, x: (1 - f**2,)),
    "logit": Function(sc.logit, lambda f, x: (1 / (x * (1 - x)),)),
    "logistic": Function(special.logistic, lambda f, x: (f * logistic(-x),)),
    "softplus": Function(special.softplus, lambda f, x: (-apply("expm1", -f),)),
    "logaddexp": Function(special.logaddexp, lambda f, a, b: (exp(a - f), exp(b - f))),
    "log1mexp": Function(special.log1mexp, lambda f, x: (-exp(x - f),), takes_out=False),
    "normal_cdf": Function(sc.ndtr, lambda f, x: (_normal_density(x),)),
    "log_normal_cdf": Function(sc.log_ndtr, lambda f, x: (_normal_density(x, f),)),
    "lgamma": Function(special.lgamma, lambda f, x: (apply("polygamma0", x),)),
    **_with_derivatives("polygamma", special.polygamma),
    **_with_derivatives("stirling_error", special.stirling_error),
    **_differenced(tails.log_gamma_below, _gamma_density),
    **_differenced(tails.log_gamma_above, lambda *x: -_gamma_density(*x)),
    **_differenced(tails.log_beta_below, _beta_density),
    **_differenced(tails.log_student_below, lambda f, nu, z: exp(log_student(nu, z) - f)),
    "grouped": Function(np.positive, lambda f, x: (1.0,)),  # a sum that is added up by itself
    "sign": _flat(np.sign),
    "<": _flat(np.less),
    "<=": _flat(np.less_equal),
    ">": _flat(np.greater),
    ">=": _flat(np.greater_equal),
    "==": _flat(np.equal),
    "!=": _flat(np.not_equal),
    # 0 where the condition holds and −∞ elsewhere: added to a log density, it cuts the support.
    "barrier": _flat(lambda holds: np.where(holds, 0.0, -np.inf)),
    # These two select, and `calculus` differentiates them inside the selection.
    "weigh": Function(special.weigh, lambda f, w, x: (x, w), takes_out=False),
    "where": Function(np.where, lambda f, c, a, b: (0.0, c, 1 - c), takes_out=False),
}
JUMPS = frozenset({"sign", "<", "<=", ">", ">=", "==", "!=", "barrier"})
