"""Pareto k, by row or by group."""

from dataclasses import dataclass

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
    without: int  # those whose importance ratios are too even to need one
    infinite: int  # those whose ratios are too uneven for one to be estimated


def influence_of(fitted: Fitted) -> Influence | None:
    model, k = fitted.model, fitted.pareto_k
    if k is None:
        return None
    if fitted.by_group:
        return influence_among("group", k, np.arange(len(k)))
    return influence_among("row", k[model.distinct_row], model.frame.positions)


def influence_among(unit: str, k: Array, positions: Array) -> Influence:
    """Of very many, the highest and an even spread of the others."""
    known = np.flatnonzero(np.isfinite(k))
    highest = known[np.argsort(k[known])[-_HIGHEST:]]
    shown = np.union1d(highest, known[:: len(known) // _OTHERS + 1])
    counts = len(known), int(np.isnan(k).sum()), int(np.isinf(k).sum())
    return Influence(unit, (positions[shown] + 1).tolist(), k[shown].tolist(), *counts)
