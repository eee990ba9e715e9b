"""Puts interchangeable units, such as mixture components, in a fixed order."""

from collections.abc import Sequence

import numpy as np

from core.arrays import Array
from core.model import Model
from core.model.symmetry import COMPLEMENT


class Labels:
    """Each set of units is sorted by one of its columns, the first unless `keys` says."""

    def __init__(
        self,
        model: Model,
        sets: Sequence[Array] | None = None,
        keys: Sequence[int] | None = None,
        unsigned: Array | None = None,
    ) -> None:
        self.sets = model.exchangeable if sets is None else sets
        self.keys = keys or [0] * len(self.sets)
        # The parameters whose sign says nothing, and which are therefore sorted by their size.
        self.unsigned = np.empty(0, int) if unsigned is None else unsigned

    def order(self, theta: Array) -> Array:
        """`theta`, walkers × parameters, with every set in order."""
        for units, key in zip(self.sets, self.keys, strict=True):
            theta = permute(theta, units, np.argsort(self._key(theta, units, key), axis=1))
        return theta

    def in_order(self, theta: Array) -> Array:
        holds = np.ones(len(theta), bool)
        for units, key in zip(self.sets, self.keys, strict=True):
            holds &= (np.diff(self._key(theta, units, key), axis=1) >= 0).all(axis=1)
        return holds

    def _key(self, theta: Array, units: Array, key: int) -> Array:
        values = unit_values(theta, units)[:, :, key]
        return np.abs(values) if np.isin(units[:, key], self.unsigned).any() else values


def unit_values(theta: Array, units: Array) -> Array:
    """Walkers × units × columns."""
    values = theta[:, units]
    if units[-1, -1] == COMPLEMENT:
        values[:, -1, -1] = 1 - values[:, 0, -1]
    return values


def permute(theta: Array, units: Array, orders: Array) -> Array:
    """`theta` with the units of each walker in that walker's order."""
    values = np.take_along_axis(unit_values(theta, units), orders[:, :, None], axis=1)
    permuted, stored = theta.copy(), units != COMPLEMENT
    permuted[:, units[stored]] = values[:, stored]
    return permuted
