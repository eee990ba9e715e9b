"""How the parameter vector enters a row. `theta` is always walkers × parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from core.arrays import Array, all_equal, as_index
from core.kernel.columns import Columns, Dense, stack, tile_of
from core.kernel.matrices import cross, product
from core.kernel.summary import Summary

Rows = slice | Array


class Lookup(NamedTuple):
    """Each row takes the parameter at its `index`, times its `factor` where there is one."""

    index: Array  # type: ignore[assignment]  # hides tuple.index
    factor: Array | None = None

    def take(self, rows: Rows) -> "Lookup":
        return Lookup(self.index[rows], None if self.factor is None else self.factor[rows])


@dataclass(frozen=True, eq=False)
class Predictor:
    """`theta[:, columns] @ matrix`, plus the lookups and the offset. `matrix` is columns × rows."""

    rows: int
    columns: Array = field(default_factory=lambda: np.empty(0, int))
    dense: Dense | None = None
    lookups: tuple[Lookup, ...] = ()
    offset: Array | None = None
    summary: Summary | None = None

    @property
    def matrix(self) -> Array | None:
        """`dense` in one piece, which for a long table is a copy."""
        return None if self.dense is None else np.asarray(self.dense)

    @property
    def known(self) -> Summary | None:
        """Its `summary`, if that is still of all its design."""
        summary = self.summary
        return summary if summary and summary.dense is self.dense and not self.lookups else None

    @property
    def parameters(self) -> Array:
        """The positions in `theta` that it reads."""
        if not self.lookups:
            return np.sort(self.columns)
        return np.unique(np.concatenate([self.columns, *(each.index for each in self.lookups)]))

    @cached_property
    def _span(self) -> slice | Array:
        """`columns`, as a slice where that spares a copy."""
        return as_index(self.columns)

    @property
    def arrays(self) -> list[Array]:
        """Everything that it holds by row."""
        parts = [*([] if self.dense is None else self.dense), self.offset]
        parts += [part for lookup in self.lookups for part in lookup]
        return [part for part in parts if part is not None]

    def take(self, rows: Rows) -> "Predictor":
        dense = self.dense
        if dense is not None:
            dense = (
                dense.take(rows)
                if isinstance(dense, Columns)
                else np.ascontiguousarray(dense[:, rows])
            )
        return Predictor(
            len(range(self.rows)[rows]) if isinstance(rows, slice) else len(rows),
            self.columns,
            dense,
            tuple(lookup.take(rows) for lookup in self.lookups),
            None if self.offset is None else self.offset[rows],
        )

    def values(self, theta: Array, rows: slice = slice(None), out: Array | None = None) -> Array:
        """Walkers × rows."""
        out = self._linear(theta, rows, out)
        return out if self.offset is None else np.add(out, self.offset[rows], out=out)

    def _linear(self, theta: Array, rows: slice, out: Array | None) -> Array:
        if self.dense is not None:
            times = np.multiply if len(self.dense) == 1 else product  # BLAS needs two terms
            out = times(theta[:, self._span], tile_of(self.dense, rows), out=out)
        for position, (index, factor) in enumerate(self.lookups):
            first = position == 0 and self.dense is None
            part = _take(theta, index[rows], out if first else None)
            if factor is not None:
                part *= factor[rows]
            out = part if first else np.add(out, part, out=out)  # type: ignore[arg-type]
        assert out is not None
        return out

    def pull_back(self, by_row: Array, rows: slice, gradient: Array) -> None:
        """Adds to `gradient` what the derivatives by this predictor, walkers × rows, contribute."""
        if self.dense is not None:
            gradient[:, self._span] += cross(by_row, tile_of(self.dense, rows))
        for index, factor in self.lookups:
            cells = index[rows] + np.arange(0, gradient.size, gradient.shape[1])[:, None]
            parts = by_row if factor is None else by_row * factor[rows]
            totals = np.bincount(cells.ravel(), parts.ravel(), gradient.size)
            gradient += totals.reshape(gradient.shape)

    def slopes(self, basis: Array, rows: slice = slice(None)) -> Array:
        """Its change along each column of `basis`: directions × rows."""
        return self._linear(basis.T, rows, None)

    def design(self, rows: slice) -> Array:
        """Its change with each parameter that it `reads`: parameters × rows."""
        if not self.lookups and self.dense is not None:
            return tile_of(self.dense, rows)
        design = np.zeros((len(self.reads), len(range(self.rows)[rows])))
        if self.dense is not None:
            design[self.places(self.columns)] = tile_of(self.dense, rows)
        for index, factor in (each.take(rows) for each in self.lookups):
            design[self.places(index), np.arange(len(index))] += 1 if factor is None else factor
        return design

    def places(self, positions: Array) -> Array:
        """Where some of its parameters are among those that it `reads`."""
        places = np.empty(self.reads.max() + 1, int)
        places[self.reads] = np.arange(len(self.reads))
        return places[positions]

    @cached_property
    def reads(self) -> Array:
        """`parameters`, in the order of `design`."""
        return self.parameters if self.lookups else self.columns


def _take(theta: Array, index: Array, out: Array | None) -> Array:
    """`theta[:, index]`, in the layout of `theta`."""
    if theta.flags.c_contiguous or not theta.flags.f_contiguous:
        return theta.take(index, axis=1, out=out, mode="clip")
    return theta.T.take(index, axis=0, out=None if out is None else out.T, mode="clip").T


# What a symbol stands for: one parameter by position, a predictor, or data with one value per row.
Input = int | Predictor | Array


def simplest(source: Input) -> Input:
    """The parameter itself, in place of a predictor that is only an intercept."""
    if not isinstance(source, Predictor) or source.dense is None or len(source.dense) > 1:
        return source
    plain = not source.lookups and source.offset is None and np.equal(source.dense, 1).all()
    return int(source.columns[0]) if plain else source


def combine(rows: int, parts: Sequence[tuple[int | Predictor | None, Array]]) -> Predictor:
    """The sum of parameters, predictors and ones (None), each times its own factor."""
    varying = [(source, factor) for source, factor in parts if source is not None]
    if (
        len(varying) == 1
        and isinstance(only := varying[0][0], Predictor)
        and all_equal(varying[0][1], 1)
    ):
        shifts = [factor for source, factor in parts if source is None]  # the matrix is shared
        shifts += [] if only.offset is None else [only.offset]
        return replace(
            only, offset=np.broadcast_to(reduce(np.add, shifts), rows) if shifts else None
        )
    dense: dict[int, Array] = {}
    lookups: list[Lookup] = []
    offsets: list[Array] = []
    for source, factor in parts:
        factor = np.broadcast_to(factor, rows)
        if source is None:
            offsets.append(factor)
        elif isinstance(source, Predictor):
            matrix = () if source.dense is None else source.dense
            for column, values in zip(source.columns, matrix, strict=True):
                dense[column] = dense.get(column, 0) + values * factor
            for index, own in source.lookups:
                scaled = factor if own is None else own * factor
                lookups.append(Lookup(index, None if (scaled == 1).all() else scaled))
            offsets += [] if source.offset is None else [source.offset * factor]
        else:
            dense[source] = dense[source] + factor if source in dense else factor
    return Predictor(
        rows,
        np.array(list(dense), int),
        stack(list(dense.values()), rows) if dense else None,
        tuple(lookups),
        np.sum(offsets, axis=0) if offsets else None,
    )
