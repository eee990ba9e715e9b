"""Sums of logarithms as logarithms of products, which need one in sixteen of them."""

from collections.abc import Mapping, Sequence
from functools import partial, reduce

import numpy as np

from core.algebra import Expr
from core.algebra.expression import split_coefficient
from core.algebra.functions import log_terms
from core.arrays import Array
from core.kernel.predictor import Input, Predictor, simplest

SCRATCH = 3
HEAVIEST = 1e4  # a row's weight, which magnifies what 1 + eᵃ rounds away
_FACTORS = 16
_NEGLIGIBLE = -40.0  # e to this is lost beside 1, and far below it NumPy's exp is slow


def exponents(expr: Expr, inputs: Mapping[str, Input]) -> list[Expr]:
    """a, b, ... if `expr` is log(eᵃ + eᵇ + ...), and a alone if it is log(1 + eᵃ). Else none."""
    if expr.op == "logaddexp":
        return log_terms(expr)
    if expr.op == "softplus":
        source = inputs.get(split_coefficient(expr.args[0])[1].name, 0)
        return [expr.args[0]] * isinstance(simplest(source), Predictor)
    return []


def sum_of_logs(exponents: Sequence[Array], scratch: Sequence[Array]) -> Array:
    """Along the rows, from the values of `exponents` and with `SCRATCH` arrays of walkers × rows.
    A lone exponent needs none, and is overwritten. It may overflow where the sum does not."""
    if len(exponents) == 1:
        factors = np.exp(exponents[0], out=exponents[0])
        return _log_product(np.add(factors, 1, out=factors))
    factors, top, part = scratch
    reduce(partial(np.maximum, out=top), exponents)
    floor = np.full(top.shape[1], _NEGLIGIBLE)  # NumPy compares faster with a row than a number
    total: Array | float = 0.0
    if len(exponents) == 2:  # the larger's part is 1
        total, exponents = 1.0, [np.minimum(exponents[0], exponents[1], out=part)]
    for each in exponents:
        np.maximum(np.subtract(each, top, out=part), floor, out=part)
        total = np.add(np.exp(part, out=part), total, out=factors)
    return np.dot(top, np.ones(top.shape[1])) + _log_product(factors)


def _log_product(factors: Array) -> Array:
    width = factors.shape[1] // _FACTORS
    whole, rest = factors[:, : _FACTORS * width], factors[:, _FACTORS * width :]
    products = np.multiply.reduce(whole.reshape(len(factors), _FACTORS, width), axis=1)
    return np.log(products).sum(axis=1) + np.log(rest).sum(axis=1)
