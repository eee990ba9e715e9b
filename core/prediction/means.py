"""The expected response given the parameters, on the scale of the column as sent."""

import math

import numpy as np

from core.algebra import Expr, add, apply, constant, derivative, substitute, symbol
from core.algebra.expression import ZERO, nodes
from core.algebra.functions import exp
from core.arrays import Array
from core.distributions.law import Law, Mixture, Single
from core.prediction.filled import Filled
from core.prediction.scale import VALUE, Scale

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(24)
_FAR = (1e10, 1e20)  # where the growth of an inverse transform is measured


def conditional_mean(law: Law, scale: Scale) -> Expr | None:
    """NaN where it does not exist, and None where it has no formula."""
    if isinstance(law, Mixture):
        means = [conditional_mean(component, scale) for component in law.components]
        terms = [weight * mean for weight, mean in zip(law.weights, means, strict=True) if mean]
        return add(*terms) if all(means) else None
    if not scale.closed:
        return None
    if _is_linear(scale.outer, VALUE):
        return substitute(scale.outer, {VALUE: law.mean() or constant(math.nan)})
    return _through_normal(scale.outer, *law.arguments) if law.family.name == "normal" else None


def simulated_mean(filled: Filled, scale: Scale, repeats: int, rng: np.random.Generator) -> Array:
    """Draws × rows, each the mean of so many observations; NaN where there is no mean."""
    means = sum(scale(filled.draw(rng)) for _ in range(repeats)) / repeats
    for single in filled.law.singles():
        if moments := _moments(single):
            exists = filled.at([moments])[0] > _growth(single, scale, filled.shape[1])
            means = np.where(exists, means, np.nan)
    return np.asarray(means)


def _is_linear(expr: Expr, variable: Expr) -> bool:
    return variable.name not in derivative(expr, variable.name).symbols


def _through_normal(outer: Expr, mu: Expr, sigma: Expr) -> Expr:
    """Exact where the transform is a logarithm, and by Gauss–Hermite quadrature otherwise."""
    for node in nodes([outer]):
        if node.op in ("exp", "expm1") and _is_linear(node.args[0], VALUE):
            rest = substitute(outer, {node: (power := symbol("power"))})
            if VALUE.name not in rest.symbols and _is_linear(rest, power):
                variance = (derivative(node.args[0], VALUE.name) * sigma) ** 2
                centre = substitute(node.args[0], {VALUE: mu})
                return substitute(rest, {power: apply(node.op, centre + variance / 2)})
    shares = (_WEIGHTS / _WEIGHTS.sum()).tolist()
    values = [substitute(outer, {VALUE: mu + sigma * z}) for z in _NODES.tolist()]
    return add(*(share * value for share, value in zip(shares, values, strict=True)))


def _moments(law: Single) -> Expr | None:
    """The order from which a heavy-tailed family has no moments."""
    if law.family.name in ("student_t", "half_student_t", "inverse_gamma"):
        return law.arguments[0]
    if law.family.name == "lognormal":  # it has them all, but no exponential ones
        return exp(700)
    return None if law.family.mean else exp(ZERO)


def _growth(law: Single, scale: Scale, rows: int) -> Array:
    """By row, the power of the value as which the column grows in the family's tails."""
    sides = (1, -1) if law.family.support.lower == -math.inf else (1,)
    near, far = (np.abs(scale(np.outer(sides, np.full(rows, z)))).clip(1) for z in _FAR)
    order = np.log(far / near) / math.log(_FAR[1] / _FAR[0])
    return np.where(np.isfinite(order), order, np.inf).max(axis=0)
