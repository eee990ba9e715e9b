"""A design seen from the means of its variables, so that no default depends on their origins."""

import math
from collections.abc import Sequence

import numpy as np

from core import limits
from core.arrays import Array
from core.language.syntax import Node
from core.model.columns import ColumnTranslator
from core.model.frame import Frame
from core.model.terms import Term


def lower_order(terms: Sequence[Term], baseline: list[int]) -> Array:
    """Whether column i is of lower order than column j, as the intercept and x are than x²."""
    lower = np.zeros((len(terms),) * 2, bool)
    if any(len(term) > 1 or term[0].node.children for term in terms if term):
        distinct = {term: k for k, term in enumerate(dict.fromkeys(terms))}
        sources = [{name for each in term for name in each.node.names()} for term in distinct]
        degrees = np.array([sum(_degree(each.node) for each in term) for term in distinct])
        below = degrees[:, None] < degrees
        for i, j in np.argwhere(below).tolist():
            below[i, j] = sources[i] <= sources[j]
        owners = [distinct[term] for term in terms]
        lower = below[np.ix_(owners, owners)]
    lower[baseline] = True
    lower[:, baseline] = False
    return lower


def residual_recipe(root: Array, lower: Array) -> Array:
    """The matrix that takes from each column its regression on those of lower order."""
    lengths = np.linalg.norm(root, axis=0)
    recipe = np.eye(len(lower))
    alike: dict[bytes, list[int]] = {}
    for j, pattern in enumerate(lower.T):
        alike.setdefault(pattern.tobytes(), []).append(j)
    for own in alike.values():
        (used,) = (lower[:, own[0]] & (lengths > 0)).nonzero()
        if len(used):
            units, columns = root[:, used] / lengths[used], root[:, own]
            slopes = (
                units.T @ columns if len(used) == 1 else np.linalg.lstsq(units, columns, 1e-12)[0]
            )
            recipe[used[:, None], own] = -slopes / lengths[used, None]
    return recipe


def highest_degree(x: Array, frame: Frame) -> int:
    """Of the polynomials in x that the fitted rows can tell apart."""
    return min(len(np.unique(x[frame.fitted])) - 1, limits.DEGREE)


def orthogonal_powers(x: Array, degree: int, frame: Frame) -> list[Array]:
    """The powers 1 to `degree` of standardised x, each less its regression on the lower ones."""
    x, powers = frame.centred(x) / frame.spread(x), [np.ones(frame.rows)]
    for _ in range(degree):
        power = x * powers[-1]
        for lower in powers[::-1]:
            power -= frame.mean(power * lower) / frame.mean(lower**2) * lower
        powers.append(power)
    return powers[1:]


def centred_product(node: Node, frame: Frame) -> Array | float:
    """A product with each factor less its mean, and each power less its regression on the lower."""
    node = node.bare
    if node.is_call("I") or node.kind == "sign":
        return centred_product(node.children[0], frame)
    if node.is_chain("^") and (power := _whole_power(node)):
        base = np.asarray(centred_product(node.children[0], frame))
        if not base.ndim or power > highest_degree(base, frame):
            return base ** float(power)
        return orthogonal_powers(base, power, frame)[-1] * np.float64(frame.spread(base)) ** power
    if _is_product(node):
        parts = zip(("*", *node.operators), node.children, strict=True)
        return math.prod(centred_product(x, frame) ** (1 if s == "*" else -1) for s, x in parts)
    values = np.asarray(ColumnTranslator(frame).value(node))
    return frame.centred(values) if values.ndim else values


def _whole_power(node: Node) -> int:
    exponent = node.children[1].bare
    whole = exponent.kind == "number" and float(exponent.word).is_integer()
    return int(float(exponent.word)) if whole else 0


def _is_product(node: Node) -> bool:
    """Whether it multiplies, and divides by constants at most."""
    divisors = (x for s, x in zip(node.operators, node.children[1:], strict=False) if s == "/")
    return node.is_chain("*", "/") and not any(each.names() for each in divisors)


def _degree(node: Node) -> float:
    if node.is_chain("^"):
        return _degree(node.children[0]) * max(_whole_power(node), 1)
    degrees = map(_degree, node.children)
    return sum(degrees) if _is_product(node) else max(degrees, default=float(node.kind == "name"))
