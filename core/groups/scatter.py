"""Reads and adds up rows by index. Throughout this package, walkers are the last axis."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from core.arrays import Array
from core.kernel.predictor import Lookup


def as_slice(index: Array) -> slice | Array:
    """The same selection, as a view where that is possible."""
    if len(index) and (index[1:] - index[:-1] == 1).all():
        return slice(int(index[0]), int(index[-1]) + 1)
    return index


class Gather:
    """For each row, the sum of `factor * source[index]` over the lookups. It may be a view."""

    def __init__(self, lookups: Sequence[Lookup]) -> None:
        self._matrix, self._selection = None, as_slice(lookups[0].index)
        if len(lookups) > 1 or lookups[0].factor is not None:
            places, factors = (each.T.ravel() for each in _stacked(lookups))
            starts = np.arange(0, len(places) + 1, len(lookups))
            self._matrix = sparse.csr_array((factors, places, starts))
            self._matrix.sum_duplicates()

    def __call__(self, source: Array) -> Array:
        if self._matrix is None:
            at = self._selection
            return source[at] if isinstance(at, slice) else source.take(at, axis=0)
        return self._matrix @ source[: self._matrix.shape[1]]


class Scatter:
    """`total[destinations] += weights * values`, where destinations may repeat. With a row of
    destinations and weights for each of several lookups, a value goes to all of them."""

    def __init__(self, destinations: Array, weights: Array | float = 1.0) -> None:
        count, weights = (
            destinations.shape[-1],
            np.broadcast_to(weights, destinations.shape).ravel(),
        )
        distinct, codes = np.unique(places := destinations.ravel(), return_inverse=True)
        self._matrix = None
        if len(distinct) == len(places) == count and (weights == 1).all():
            self.targets = as_slice(places)
        else:
            rows = np.resize(np.arange(count), len(places))
            self._matrix = sparse.csr_array((weights, (codes, rows)), (len(distinct), count))
            self.targets, self._sums = as_slice(distinct), np.bincount(codes, weights)[:, None]

    @classmethod
    def of(cls, lookups: Sequence[Lookup], weights: Array | float = 1.0) -> "Scatter":
        places, factors = _stacked(lookups)
        return cls(places, factors * weights)

    def sums(self, values: Array) -> Array:
        """What to add at the `targets`. `values` has a row for each destination or, if it is a
        vector, is the same for all."""
        if self._matrix is None:
            return values
        return self._matrix @ values if values.ndim == 2 else self._sums * values

    def add(self, total: Array, values: Array) -> None:
        total[self.targets] += self.sums(values)


def _stacked(lookups: Sequence[Lookup]) -> tuple[Array, Array]:
    ones = np.ones(len(lookups[0].index))
    factors = [ones if factor is None else factor for _, factor in lookups]
    return np.array([index for index, _ in lookups]), np.array(factors, float)
