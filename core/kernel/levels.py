"""Cross-products of designs with many levels, which skip the zeros."""

import numpy as np
from scipy import sparse

from core.arrays import Array
from core.kernel.columns import tile_of
from core.kernel.predictor import Predictor

MANY_LEVELS = 128  # fewer are multiplied faster than they are looked up

Part = tuple[Array, Array | sparse.csc_array]  # places among the parameters read, and their rows


def has_many_levels(predictor: Predictor) -> bool:
    return len(predictor.reads) - len(predictor.columns) >= MANY_LEVELS


def weighted_cross(a: Predictor | None, b: Predictor, weights: Array, rows: slice) -> Array:
    """`a.design(rows) * weights @ b.design(rows).T`. None stands for one row of ones."""
    lefts = _parts(a, rows) if a else [(np.zeros(1, int), np.ones((1, len(weights))))]
    total, rights = np.zeros((len(a.reads) if a else 1, len(b.reads))), _parts(b, rows)
    for i, left in lefts:
        for j, right in rights:
            part = left * weights @ right.T
            total[i[:, None], j] += part if isinstance(part, np.ndarray) else part.toarray()
    return total


def _parts(predictor: Predictor, rows: slice) -> list[Part]:
    parts: list[Part] = []
    if predictor.dense is not None:
        parts.append((predictor.places(predictor.columns), tile_of(predictor.dense, rows)))
    for index, factor in (each.take(rows) for each in predictor.lookups):
        entries = np.ones(len(index)) if factor is None else factor, predictor.places(index)
        shape = len(predictor.reads), len(index)
        matrix = sparse.csc_array((*entries, np.arange(len(index) + 1)), shape)
        parts.append((np.arange(shape[0]), matrix))
    return parts
