"""Which of several independent parameters is best, by quadrature on panels that all share."""

import math
from collections.abc import Sequence

import numpy as np

from core.arrays import Array
from core.belief.curves import StudentT
from core.belief.panels import Curve, gauss_rule


def rank(curves: Sequence[Curve], lower: bool) -> tuple[Array, Array]:
    """Each curve's probability of being best, and its expected distance from the best.

    With F the probability of being worse than x, the first is ∫ fᵢ Πⱼ Fⱼ over j ≠ i. The second
    is ∫ Fᵢ (1 − Πⱼ Fⱼ) dx for the curve of best mean; the others add their gap in mean to that.
    No term is negative, so tiny results keep their digits.
    """
    sign = -1 if lower else 1
    means = sign * np.array([curve.mean for curve in curves])
    leader = int(means.argmax())
    edges = _shared_edges([np.sort(sign * curve.edges) for curve in curves], leader)
    nodes, weights = (part.ravel() for part in gauss_rule(edges[:-1], edges[1:]))
    nodes *= sign

    log_worse = np.empty((len(curves), nodes.size))
    for row, curve in zip(log_worse, curves, strict=True):
        row[:] = np.maximum(curve.log_tail(nodes, upper=lower), -800)  # finite, to subtract below
    log_rivals_worse = log_worse[:leader].sum(axis=0) + log_worse[leader + 1 :].sum(axis=0)
    log_all_worse = log_rivals_worse + log_worse[leader]
    best = [
        (weights * curve.density(nodes)) @ np.exp(log_all_worse - row)
        for row, curve in zip(log_worse, curves, strict=True)
    ]
    beaten = np.exp(log_worse[leader]) * -np.expm1(log_rivals_worse)
    loss = (weights * curves[leader].slope(nodes)) @ beaten
    for index, curve in enumerate(curves):
        loss += _far_tail(curve, upper=(index == leader) == lower)
    return np.array(best), loss + (means[leader] - means)


def _shared_edges(edges: Sequence[Array], leader: int) -> Array:
    """The fewest cuts that put one in each curve's every panel, wherever the best can lie."""
    floor = max(own[0] for own in edges)
    left = np.concatenate([own[:-1] for own in edges])
    right = np.concatenate([own[1:] for own in edges])
    order = np.argsort(right)
    order = order[right[order] > floor]
    cuts = [*edges[leader][edges[leader] < floor], floor]
    for start, end in zip(left[order].tolist(), right[order].tolist(), strict=True):
        if cuts[-1] <= start:
            cuts.append(end)
    cuts.append(right.max())
    # The best of many curves is narrower than any one of them.
    parts = math.ceil(math.log10(len(edges)))
    return np.interp(np.arange((len(cuts) - 1) * parts + 1) / parts, np.arange(len(cuts)), cuts)


def _far_tail(curve: Curve, upper: bool) -> float:
    """The integral of a tail past the last edge. It counts only where a mean barely exists."""
    if not isinstance(curve, StudentT) or not 1 < curve.nu < 2:
        return 0
    edge = curve.edges[[-1 if upper else 0]]
    return float((np.abs(edge) * np.exp(curve.log_tail(edge, upper)))[0]) / (curve.nu - 1)
