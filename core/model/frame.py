"""The rows that a model uses."""

import math
from collections.abc import Iterable
from functools import cached_property
from itertools import compress
from typing import NoReturn

import numpy as np

from core import limits
from core.arrays import Array, sum_of_squares
from core.errors import InputError, Path, suggest
from core.kernel.tiles import by_column
from core.language.constants import write_number
from core.language.syntax import Node
from core.model.spec import ModelSpec
from core.table import Column, Table

_MOST_WEIGHT = 2.0**53


def require_column(table: Table, name: str, field: Path) -> str:
    if name not in table:
        detail = f"The data has no column '{name}'.{suggest(name, table.names)}"
        raise InputError("unknown_column", detail, field)
    return name


def complete_rows(table: Table, columns: Iterable[str]) -> Array:
    """Which rows have no null in any of the columns."""
    complete, names = np.ones(table.rows, bool), list(dict.fromkeys(columns))
    squares = by_column(lambda name: table[name].squares, names, table.rows)
    for name in compress(names, map(math.isnan, squares)):
        given = ~np.isnan(table[name].values)
        if not given.any():
            detail = f"Column '{name}' is null in every row, so no row is left."
            raise InputError("no_rows", detail, (*table.field, name))
        complete &= given
    return complete


class Frame:
    """The `kept` rows of a table, then any `held_out` ones.

    A held-out row has weight 0: the model can predict it, but it informs nothing, not even a
    default prior or the basis of `poly()`.
    """

    def __init__(
        self, table: Table, spec: ModelSpec, kept: Array, held_out: Array | None = None
    ) -> None:
        self.table, self.kept, self.held_out = table, kept, held_out
        self._used = kept if held_out is None else kept | held_out
        self.rows = int(np.count_nonzero(self._used))
        self.rows_dropped = table.rows - self.rows
        self._columns: dict[str, Column] = {}
        self.fitted = np.ones(self.rows, bool) if held_out is None else ~held_out[self._used]
        self.weights, self.n = self.fitted.astype(float), int(np.count_nonzero(self.fitted))
        if spec.weights is not None and kept.any():
            weights = self._frequencies(spec.weights, self.weights)
            repeated = (weights > 0) | ~self.fitted
            self.positions, self.weights = self.positions[repeated], weights[repeated]
            self.rows, self.n, self._columns = len(self.weights), int(weights.sum()), {}
            self.fitted = self.weights > 0
        self.plain = spec.weights is None and self.n == self.rows  # each row counts once
        if not self.n:
            detail = "No row is left: each has a null in a column that the model uses, or weight 0."
            raise InputError("no_rows", detail, table.field)

    @cached_property
    def positions(self) -> Array:
        """Of each row, in the table."""
        return self._used.nonzero()[0]

    def __getitem__(self, name: str) -> Column:
        if name not in self._columns:
            column = self.table[name]
            whole = self.rows == self.table.rows
            self._columns[name] = column if whole else column.take(self.positions)
        return self._columns[name]

    def mean(self, values: Array) -> float:
        weighted = values if self.plain else np.where(self.fitted, values, 0) * self.weights
        return float(weighted.sum()) / self.n

    def centred(self, values: Array) -> Array:
        centred = values - self.mean(values)
        centred -= self.mean(centred)  # or rounding would give a constant a spread
        return centred

    def size(self, values: Array) -> float:
        """The root-mean-square."""
        if self.plain:
            return math.sqrt(sum_of_squares(values) / self.n)
        return math.sqrt(self.mean(values**2))

    def moments(self, values: Array) -> tuple[float, float]:
        """The mean, and the root-mean-square distance from it."""
        mean, size = self.mean(values), self.size(values)
        if abs(mean) < 0.99 * size < math.inf:  # then the difference keeps its digits
            return mean, math.sqrt((size - mean) * (size + mean))
        return mean, self.size(self.centred(values))

    def spread(self, values: Array) -> float:
        return self.moments(values)[1]

    def quantile(self, values: Array, level: float) -> float:
        weights = None if self.plain else self.weights[self.fitted]  # which cost a sort
        return float(
            np.quantile(values[self.fitted], level, weights=weights, method="inverted_cdf")
        )

    def require(self, holds: Array, values: Array, what: str, cure: str, place: Node | str) -> None:
        """Refuses the first row where a condition fails. `place` is model text or a column."""
        if not holds.all():
            row = int(np.argmin(holds))
            shown = "undefined" if np.isnan(values[row]) else write_number(values[row])
            self.refuse(row, f"{what} is {shown}", cure, place)

    def require_size(self, values: Array, what: str, place: Node) -> None:
        """Refuses values whose squares would overflow, or all underflow. NaN passes."""
        sizes, most = np.abs(values), limits.LARGEST_VALUE
        largest = np.fmax.reduce(sizes)
        if largest > most or 0 < largest < 1 / most:
            cure = f"the largest size must be between {1 / most:g} and {most:g}. Rescale it."
            self.require(sizes != largest, values, what, cure, place)

    def refuse(self, row: int, finding: str, cure: str, place: Node | str) -> NoReturn:
        number = int(self.positions[row]) + 1
        detail = f"In row {number}, {finding}, but {cure}"
        if isinstance(place, Node):
            error = place.error("bad_value", detail)
        else:
            error = InputError("bad_value", detail, (*self.table.field, place))
        error.row = number
        raise error

    def _frequencies(self, name: str, fitted: Array) -> Array:
        if self[name].is_text:
            self.refuse(0, f"the weight '{name}' is text", "weights must be whole numbers.", name)
        weights = np.where(fitted, self[name].as_numbers, 0)
        cure = (
            "weights are frequencies: whole numbers, 0 or more. For precision weights, write a"
            f" statement such as 'y ~ normal(mu, sigma / sqrt({name}))', with 'sigma' in"
            " 'parameters'."
        )
        valid = (weights >= 0) & (weights == np.floor(weights)) & (weights < _MOST_WEIGHT)
        self.require(valid, weights, f"the weight '{name}'", cure, name)
        return weights
