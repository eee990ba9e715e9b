"""Pareto k, by row or by group."""

from dataclasses import dataclass, replace

import numpy as np

from core.arrays import Array
from core.exhibits.fitted import Fitted

_HIGHEST, _OTHERS = 100, 300


@dataclass(frozen=True)
class Influence:
    unit: str
    positions: list[int]  # from 1
    k: list[float]
    count: int  # of all that have a k
    without: int = 0  # those whose importance ratios are too even to need one


def influence_of(fitted: Fitted) -> Influence | None:
    model, k = fitted.model, fitted.pareto_k
    if k is None:
        return None
    if fitted.by_group:
        found = influence_among("group", k, np.arange(len(k)))
    else:
        found = influence_among("row", k := k[model.distinct_row], model.frame.positions)
    return replace(found, without=int(np.isnan(k).sum()))


def influence_among(unit: str, k: Array, positions: Array) -> Influence:
    """Of very many, the highest and an even spread of the others."""
    if not len(known := np.flatnonzero(np.isfinite(k))):
        return Influence(unit, [], [], 0)
    highest = known[np.argsort(k[known])[-_HIGHEST:]]
    shown = np.union1d(highest, known[np.linspace(0, len(known) - 1, _OTHERS).round().astype(int)])
    return Influence(unit, (positions[shown] + 1).tolist(), k[shown].tolist(), len(known))
