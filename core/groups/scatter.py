"""Adds up rows by destination. Throughout this package, walkers are the last axis."""

import numpy as np
from scipy import sparse

from core.arrays import Array


def as_slice(index: Array) -> slice | Array:
    """The same selection, as a view where that is possible."""
    if len(index) and (np.diff(index) == 1).all():
        return slice(int(index[0]), int(index[-1]) + 1)
    return index


class Scatter:
    """`total[destinations] += weights * values`, where destinations may repeat."""

    def __init__(self, destinations: Array, weights: Array | float = 1.0) -> None:
        count = len(destinations)
        weights = np.broadcast_to(weights, count)
        distinct, codes = np.unique(destinations, return_inverse=True)
        self._matrix = None
        if len(distinct) == count and (weights == 1).all():
            self.targets, self._sums = as_slice(destinations), weights[:, None]
        else:
            self._matrix = sparse.csr_array(
                (weights, (codes, np.arange(count))), (len(distinct), count)
            )
            self.targets, self._sums = as_slice(distinct), np.bincount(codes, weights)[:, None]

    def sums(self, values: Array) -> Array:
        """What to add at the `targets`. `values` has a row for each destination or, if it is a
        vector, is the same for all."""
        if self._matrix is None:
            return values
        return self._matrix @ values if values.ndim == 2 else self._sums * values

    def add(self, total: Array, values: Array) -> None:
        total[self.targets] += self.sums(values)
