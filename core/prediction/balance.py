"""Weights under which a few draws stand for all of them.

A row's CDF is a smooth function of its arguments. Weights that give the first draws the same means,
variances and covariances of the arguments as all draws have leave only the noise of higher terms.
This is regression on control variates, written as weights so that one fit serves every quantile.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Self

import numpy as np

from core.arrays import Array
from core.prediction.filled import Filled

_MOST_PAIRED, _MOST_ARGUMENTS = 3, 10  # so that there are never more than ten controls
_RIDGE = 1e-8  # for arguments that move together


@dataclass(frozen=True)
class Balance:
    weights: Array  # draws × rows: positive, with a sum of 1
    controls: Array  # rows × controls × draws, centred
    inverse: Array  # of their sums of products; 0 in a row whose weights are left equal

    @classmethod
    def of(cls, filled: Filled, draws: int) -> Self | None:
        """For the first `draws`. None where there are too many arguments, or none that varies."""
        varying = [each for each in filled.values.values() if len(each) > 1]
        if not 0 < len(varying) <= _MOST_ARGUMENTS:
            return None
        scores = [each - each.mean(axis=0) for each in varying]
        firsts = [np.ascontiguousarray(each[:draws].T) for each in scores]
        terms = list(firsts)
        if len(scores) <= _MOST_PAIRED:
            for i, j in combinations_with_replacement(range(len(scores)), 2):
                overall = np.einsum("dr,dr->r", scores[i], scores[j]) / filled.shape[0]
                terms.append(firsts[i] * firsts[j] - overall[:, None])
        controls = np.empty((filled.shape[1], len(terms), draws))
        excess = np.empty((filled.shape[1], len(terms), 1))
        for position, term in enumerate(terms):  # each has the mean 0 over all draws
            size = np.sqrt(np.vecdot(term, term))[:, None]
            term = np.where((size > 0) & (size < np.inf), term / size, 0)
            excess[:, position] = mean = term.mean(axis=1, keepdims=True)
            controls[:, position] = term - mean
        inverse = np.linalg.inv(controls @ controls.mT + _RIDGE * np.eye(len(terms)))
        weights = 1 / draws - ((inverse @ excess).mT @ controls)[:, 0]
        # A heavy tail can ask for negative weights, under which a CDF need not rise.
        wild = ~(weights.min(axis=1) > 0)
        weights[wild], inverse[wild] = 1 / draws, 0
        return cls(np.ascontiguousarray(weights.T), controls, inverse)

    def noise(self, values: Array) -> Array:
        """By row, the sd that the choice of draws gives the weighted mean of draws × rows."""
        centred = np.ascontiguousarray((values - values.mean(axis=0)).T)
        sums = self.controls @ centred[:, :, None]
        squares = np.vecdot(centred, centred) - (sums.mT @ self.inverse @ sums)[:, 0, 0]
        variance = squares.clip(min=0) / (len(values) - self.controls.shape[1] - 1)
        return np.sqrt(variance * np.einsum("dr,dr->r", self.weights, self.weights))
