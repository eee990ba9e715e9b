"""Blocks of rows that read effects, and their parts of the sums that Laplace's method needs.

`theta` is fixed parameters × walkers here, and `effects` is effects × walkers.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property, reduce
from itertools import combinations_with_replacement, product
from operator import iadd

import numpy as np

from core.algebra.program import BY_BOTH, BY_ROW, BY_WALKER, Program, compile_program
from core.arrays import Array
from core.groups.calculus import Outputs, calculus_of
from core.groups.elimination import Pattern
from core.groups.scatter import Gather, Scatter
from core.kernel.predictor import Lookup, Predictor
from core.kernel.rowsum import RowSum


class _Linear:
    """A predictor of the fixed parameters, as rows × walkers."""

    def __init__(self, predictor: Predictor) -> None:
        self._columns, self._dense = predictor.columns, predictor.matrix
        self._offset = None if predictor.offset is None else predictor.offset[:, None]
        self._lookups = predictor.lookups
        self._gather = Gather(self._lookups) if self._lookups else None

    def values(self, theta: Array) -> Array:
        parts = [self._gather(theta)] if self._gather else []
        parts += [] if self._offset is None else [self._offset]
        if self._dense is None:
            return reduce(np.add, parts)
        return reduce(iadd, parts, self._dense.T @ theta[self._columns])

    def pull_back(self, by_row: Array, total: Array) -> None:
        if self._dense is not None:
            total[self._columns] += np.dot(self._dense, by_row)
        if self._lookups:
            self._scatter.add(total, by_row)

    @cached_property
    def _scatter(self) -> Scatter:
        return Scatter.of(self._lookups)


class Block:
    """Rows of one expression. `lookups` gives, by symbol, the sum of effects that each row reads.

    The methods that take arrays for results add to them.
    """

    def __init__(self, rows: RowSum, lookups: Mapping[str, Sequence[Lookup]]) -> None:
        """The other inputs of `rows` index the fixed parameters alone."""
        self.rows, self.weights, self._lookups = rows.rows, rows.weights, lookups
        # A standard effect is read alone, and with no factor.
        self.reads = {name: own[0].index for name, own in lookups.items()}
        others = {name: each for name, each in rows.inputs.items() if name not in lookups}
        self._scalars = {n: each for n, each in others.items() if isinstance(each, int)}
        self._linear = {n: _Linear(e) for n, e in others.items() if isinstance(e, Predictor)}
        self._data = {n: e[:, None] for n, e in others.items() if isinstance(e, np.ndarray)}
        self.calculus = calculus_of(
            rows.expression, tuple(lookups), (*self._scalars, *self._linear)
        )
        self._gathers = {name: Gather(own) for name, own in lookups.items()}
        self._programs: dict[Outputs, tuple[Program, list[Array]]] = {}

    @property
    def meetings(self) -> list[Array]:
        """Pairs of effects that one row reads, each 2 × rows."""
        indices = [index for own in self._lookups.values() for index, _ in own]
        return [np.array(pair) for pair in combinations_with_replacement(indices, 2)]

    @property
    def has_common_slopes(self) -> bool:
        """Whether its derivatives by the effects are the same in all rows."""
        return all(first.symbols <= self._scalars.keys() for first in self.calculus.firsts)

    def place_in(self, pattern: Pattern) -> None:
        self._to_effects = [Scatter.of(own, self.weights) for own in self._lookups.values()]
        self._to_entries, self._from_entries = [], []
        for a, b in self.calculus.seconds:
            pairs = [
                Lookup(pattern.entry(i, j), _times(f, g))
                for (i, f), (j, g) in product(self._lookups[a], self._lookups[b])
            ]
            self._from_entries.append(Gather(pairs))
            # f″ goes to both triangles for a ≠ b, and an entry off the diagonal stands for two.
            shares = [
                Lookup(at, _times(factor, np.where(at < pattern.size, 2, 1) / (1 + (a == b))))
                for at, factor in pairs
            ]
            self._to_entries.append(Scatter.of(shares, self.weights))

    def run(
        self,
        outputs: Outputs,
        theta: Array,
        effects: Array | None,
        more: Mapping[str, Array] | None = None,
    ) -> list[Array]:
        """Arrays that broadcast to rows × walkers. The caller silences floating-point warnings."""
        program, prepared = self._programs.get(outputs) or self._compile(outputs)
        values = {}
        for name in program.symbols.keys() - self._data.keys():
            if name in self._scalars:
                values[name] = theta[self._scalars[name]]
            elif name in self._linear:
                values[name] = self._linear[name].values(theta)
            elif effects is not None and name in self.reads:
                values[name] = self._gathers[name](effects)
            elif more:
                values[name] = more[name]
        buffers = list(np.empty((program.buffers, len(self.weights), theta.shape[1])))
        results = program.run(prepared, values, buffers=buffers)
        if more and any(np.isnan(result.sum()) for result in results):
            return program.run(prepared, values, take_limits=True)
        return results

    def value(self, theta: Array, effects: Array) -> Array:
        return self.total(*self.run(self.calculus.value, theta, effects))

    def expand(self, theta: Array, effects: Array | None, gradient: Array, entries: Array) -> Array:
        """Gives the value, at `effects` or else at 0."""
        outputs = self.calculus.newton_at_zero if effects is None else self.calculus.newton
        value, *rest = self.run(outputs, theta, effects)
        self.add_derivatives(gradient, entries, rest)
        return self.total(value)

    def gradient(self, theta: Array, effects: Array, by_theta: Array, by_effects: Array) -> Array:
        """Gives the value."""
        value, *firsts = self.run(self.calculus.whole_gradient, theta, effects)
        self.add_by_effect(by_effects, firsts[: len(self.reads)])
        self.add_by_parameter(by_theta, firsts[len(self.reads) :])
        return self.total(value)

    def skew(self, theta: Array, effects: Array, inverse: Array, total: Array) -> None:
        """The gradient of −½ log det H by the effects. `inverse` has the entries of H⁻¹."""
        if not self.calculus.quadratic:
            known = self.covariances(inverse)
            self.add_by_effect(total, self.run(self.calculus.skew, theta, effects, known))

    def scores(
        self, theta: Array, effects: Array, inverse: Array, shift: Array | None, total: Array
    ) -> None:
        """The marginal's derivatives by theta. An exact integral has no `shift`."""
        outputs, known = self.calculus.exact_scores, self.covariances(inverse)
        if shift is not None:
            outputs, known = self.calculus.scores, known | self.shifts(shift)
        self.add_by_parameter(total, self.run(outputs, theta, effects, known))

    def total(self, values: Array) -> Array:
        return np.dot(self.weights, values) if values.ndim == 2 else self.weights.sum() * values

    def add_by_effect(self, total: Array, outputs: Sequence[Array]) -> None:
        for scatter, output in zip(self._to_effects, outputs, strict=True):
            scatter.add(total, output)

    def add_derivatives(self, gradient: Array, entries: Array, outputs: Sequence[Array]) -> None:
        """From the first derivatives by the effects, followed by the second."""
        self.add_by_effect(gradient, outputs[: len(self.reads)])
        for scatter, output in zip(self._to_entries, outputs[len(self.reads) :], strict=True):
            scatter.add(entries, output)

    def add_by_parameter(self, total: Array, outputs: Sequence[Array]) -> None:
        for name, output in zip(self.calculus.fixed, outputs, strict=True):
            if name in self._scalars:
                total[self._scalars[name]] += self.total(output)
            else:
                by_row = np.broadcast_to(output, (len(self.weights), total.shape[1]))
                self._linear[name].pull_back(by_row * self.weights[:, None], total)

    def covariances(self, inverse: Array) -> dict[str, Array]:
        pairs = zip(self.calculus.seconds, self._from_entries, strict=True)
        return {f"cov_{a}_{b}": gather(inverse) for (a, b), gather in pairs}

    def shifts(self, shift: Array) -> dict[str, Array]:
        return {f"shift_{name}": gather(shift) for name, gather in self._gathers.items()}

    def _compile(self, outputs: Outputs) -> tuple[Program, list[Array]]:
        known = dict.fromkeys(self._scalars, BY_WALKER) | dict.fromkeys(self._data, BY_ROW)
        used = sorted(frozenset().union(*(output.symbols for output in outputs)))
        program = compile_program(outputs, tuple((n, known.get(n, BY_BOTH)) for n in used))
        self._programs[outputs] = program, program.prepare(self._data)
        return self._programs[outputs]


def _times(one: Array | None, other: Array | None) -> Array | None:
    return other if one is None else one if other is None else one * other
