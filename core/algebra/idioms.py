"""Usual spellings that overflow or cancel, as equal forms that do not."""

from core.algebra.expression import ONE, Expr, add, constant, multiply
from core.algebra.functions import apply, logistic


def steady_sum(total: Expr) -> Expr:
    """eˣ − 1 and 1 − eˣ by `expm1`, and 1 − p as the other tail where p is a link's probability."""
    if len(total.terms) == 2:
        first, second = total.terms
        for sign in (1, -1):
            if first == constant(-sign) and (sign * second).op == "exp":
                return sign * apply("expm1", (sign * second).args[0])
        if first == ONE and (-second).op in ("logistic", "normal_cdf"):
            return apply((-second).op, -(-second).args[0])
        if first == ONE and second.op == "expm1":
            return apply("exp", second.args[0])
    return total


def steady_product(product: Expr) -> Expr:
    """a / (a + b) as 1 / (1 + b / a) where a may be infinite, and 1 / (1 + eˣ) as a logistic."""
    factors = list(product.factors)
    for factor in product.factors:
        if factor.op != "power" or factor.args[1].number != -1 or factor.args[0].op != "add":
            continue
        terms = factor.args[0].args
        shared = next((term for term in terms if term in factors and _explodes(term)), ONE)
        if shared in terms:
            odds = add(*(term for term in terms if term != shared)) / shared
            share = logistic(-odds.args[0]) if odds.op == "exp" else 1 / (1 + odds)
            factors = [each for each in factors if each not in (factor, shared)] + [share]
    return multiply(*factors)


def _explodes(expr: Expr) -> bool:
    return expr.op == "exp" or (expr.op == "power" and expr.args[1].op != "constant")
