"""What WAIC and LOO predict: new rows, or whole new groups."""

from collections.abc import Callable
from functools import cache, partial
from typing import Protocol

import numpy as np

from core.arrays import Array
from core.criteria.predictive import Predictive, predictive
from core.criteria.sweep import Loo
from core.errors import TooLargeError
from core.evaluation.cubature import sweep_by_cubature
from core.evaluation.reading import reread
from core.evaluation.steadying import with_effects_integrated
from core.groups.levels import ByGroup
from core.kernel.pointwise import Block, pointwise_blocks
from core.model import Model
from core.model.frame import complete_rows, require_column
from core.sample.chains import Chains
from core.sample.run import CHAINS
from core.table import Table

MOST_GROUPS = 20_000
_MOST_CELLS = 50_000_000  # draws × groups, which are held at once


class Units(Protocol):
    model: Model
    weights: Array  # how often each unit occurs
    of_rows: Array  # the unit of each of the frame's rows, or −1 if it is held out
    conditional: bool | None

    def block(self, theta: Array) -> Block:
        """The log-likelihoods of some units at these draws."""

    def read(self, chains: Chains, loo: Loo | None) -> Predictive:
        """What the draws so far say of each unit."""

    def without(self, unit: int) -> Array:
        """The weights of the frame's rows, less one copy of the unit."""


class Rows:
    """The model's distinct rows, given any group effects."""

    def __init__(self, model: Model) -> None:
        self.model, self.weights, self.of_rows = model, model.rows.weights, model.distinct_row
        self.conditional = True if model.effects else None

    def block(self, theta: Array) -> Block:
        return pointwise_blocks(self.model.rows, theta)

    def read(self, chains: Chains, loo: Loo | None) -> Predictive:
        theta, joint = chains.flat, chains.sampler.integrated.joint
        if not (cubature := sweep_by_cubature(chains, loo)):
            found = _read(self, chains.theta, loo, self._name)
            return with_effects_integrated(found, joint, chains) if joint and loo else found
        block = cache(lambda: self.block(theta))  # seldom needed, and its tables take time
        (swept, light), weights = cubature, self.weights
        again = partial(reread, chains, light, swept.by_row.variance)
        found = Predictive(*swept, weights, CHAINS, lambda s: block()(s), self._name, again)
        if joint and loo and not joint.exact:  # the heavy rows' effects are still as drawn
            return with_effects_integrated(found, joint, chains, done=light)
        return found

    def without(self, unit: int) -> Array:
        weights = self.model.weights.copy()
        weights[self._first(unit)] -= 1
        return weights

    def _name(self, unit: int) -> str:
        return f"row {self.model.frame.positions[self._first(unit)] + 1}"

    def _first(self, unit: int) -> int:
        return int(np.argmax(self.of_rows == unit))


class Groups:
    """The levels of a column, each with its own group effects integrated out."""

    conditional: bool | None = False

    def __init__(self, model: Model, column: str) -> None:
        self.model, self._totals = model, ByGroup(model, column)
        self.levels, self.of_rows = self._totals.levels, self._totals.of_rows
        self.weights = np.ones(len(self.levels))
        if len(self.levels) > MOST_GROUPS:
            detail = (
                f"'{column}' has {len(self.levels):,} levels; the limit for 'leave_out' is"
                f" {MOST_GROUPS:,}. Leave out by a coarser column."
            )
            raise TooLargeError("too_many_levels", detail, ("leave_out",))

    def block(self, theta: Array) -> Block:
        points = self.model.space.unconstrain(theta)[:, : self.model.fixed]
        totals = self._totals.corrected(points)
        totals[np.isnan(totals)] = -np.inf
        return lambda some: totals[:, some]

    def read(self, chains: Chains, loo: Loo | None) -> Predictive:
        theta = chains.theta
        stride = -(-CHAINS * theta.shape[1] * len(self.levels) // _MOST_CELLS)
        return _read(self, theta[:, ::stride], loo, lambda unit: f"group '{self.levels[unit]}'")

    def without(self, unit: int) -> Array:
        return np.where(self.of_rows == unit, 0, self.model.weights)


def grouped_rows(table: Table, leave_out: str | None) -> Array | None:
    """`leave_out` is a used column too: the rows to build a model on have no null in it."""
    if leave_out is None:
        return None
    return complete_rows(table, [require_column(table, leave_out, ("leave_out",))])


def _read(units: Units, theta: Array, loo: Loo | None, name: Callable[[int], str]) -> Predictive:
    chains, length, size = theta.shape
    return predictive(
        units.block(theta.reshape(chains * length, size)),
        rows=len(units.weights),
        draws=chains * length,
        chains=chains,
        weights=units.weights,
        loo=loo,
        name=name,
    )
