"""Where the predictors of a simulated sample come from."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from core.arrays import Array
from core.distributions import family_of
from core.errors import InputError, suggest
from core.language.constants import parse_call
from core.language.syntax import Node
from core.language.translate import Translator, Value
from core.table import Column, Table, decoded

Columns = dict[str, Array]


@dataclass(frozen=True)
class Design:
    """`given` columns are resampled by row or, if `fixed`, taken in order and over again. `drawn`
    ones are new in every sample, and may depend on the given ones and on those before them."""

    given: Columns = field(default_factory=dict)
    drawn: Mapping[str, Node] = field(default_factory=dict)
    fixed: bool = False

    @classmethod
    def read(cls, predictors: Mapping[str, str], data: Table | None, fixed: bool) -> Self:
        if fixed and data is None:
            detail = "A fixed design needs 'data', whose rows every sample then repeats."
            raise InputError("missing_field", detail, ("data",))
        drawn = {name: parse_call(text, ("predictors", name)) for name, text in predictors.items()}
        given = {name: _cells(data[name]) for name in data.names} if data else {}
        for name in drawn:
            if name in given:
                detail = f"'{name}' is in both 'predictors' and 'data'. Keep one."
                raise InputError("name_clash", detail, ("predictors", name))
        return cls(given, drawn, fixed)

    @property
    def names(self) -> list[str]:
        return [*self.given, *self.drawn]

    @property
    def rows(self) -> int:
        """How many are given. Without data, there is one row of no columns."""
        return len(next(iter(self.given.values()), [None]))

    def without(self, name: str) -> Self:
        return replace(self, given={k: cells for k, cells in self.given.items() if k != name})

    def keeping(self, rows: Array) -> Self:
        return replace(self, given={name: cells[rows] for name, cells in self.given.items()})

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Which given rows a sample has."""
        return np.arange(n) % self.rows if self.fixed else rng.integers(self.rows, size=n)

    def population(self, least: int, n: int | None = None) -> Array:
        """At least so many rows, in exactly the proportions that samples of size `n` have."""
        once = np.arange(n if n and self.fixed else self.rows) % self.rows
        return np.tile(once, math.ceil(least / len(once)))

    def columns(self, rows: Array, rng: np.random.Generator) -> Columns:
        columns = {name: cells[rows] for name, cells in self.given.items()}
        for name, call in self.drawn.items():
            columns[name] = _draw(call, columns, len(rows), rng)
        return columns


def _cells(column: Column) -> Array:
    """As a `Table` reads them back."""
    if column.labels is None:
        return column.values
    cells: Sequence[object] = column.labels
    if not column.is_text:  # booleans, or ids too long for a float
        cells = (False, True) if column.is_factor else list(map(int, column.labels))
    return decoded(column.values, cells, None)


@np.errstate(all="ignore")
def _draw(call: Node, columns: Columns, count: int, rng: np.random.Generator) -> Array:
    family = family_of(call)
    if not family.proper:
        raise call.error("bad_predictor", f"Nothing can be drawn from {family.signature}.")
    arguments = [
        np.broadcast_to(np.asarray(_Earlier(columns).value(child), float), count)
        for child in call.children
    ]
    known = ~np.isnan([columns[name] for name in call.names() if name in columns]).any(axis=0)
    for position, (values, child) in enumerate(zip(arguments, call.children, strict=True)):
        wanted = family.argument(position)
        if not (wanted.domain.contains(values) | ~known).all():
            detail = f"In {family.signature}, '{wanted.name}' must be {wanted.domain.description}."
            raise child.error("bad_argument", detail)
    if family.name == "uniform" and (arguments[0] >= arguments[1]).any():
        raise call.error("bad_argument", "In uniform(lower, upper), 'lower' must be below 'upper'.")
    return family.sample(rng, *arguments)


class _Earlier(Translator):
    """Names are the columns made so far."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns

    def name(self, node: Node) -> Value:
        if node.word not in self.columns:
            return super().name(node)
        if self.columns[node.word].dtype == object:
            raise node.error("text_as_number", f"Column '{node.word}' does not hold numbers.")
        return self.columns[node.word]

    def unknown(self, node: Node) -> Exception:
        detail = f"'{node.word}' is neither in 'data' nor an earlier predictor."
        return node.error("unknown_column", detail + suggest(node.word, self.columns))
