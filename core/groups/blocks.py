"""Blocks of rows that read standard effects, and the derivatives that Laplace's method needs.

`theta` is fixed parameters × walkers here, and `effects` is effects × walkers.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement

import numpy as np
from scipy import sparse

from core.algebra import Expr, add, apply, derivative, substitute, symbol
from core.algebra.expression import ZERO, nodes
from core.algebra.functions import JUMPS
from core.algebra.program import BY_BOTH, BY_ROW, BY_WALKER, Program, compile_program
from core.arrays import Array
from core.groups.elimination import Pattern
from core.groups.scatter import Scatter, as_slice
from core.kernel.predictor import Predictor
from core.kernel.rowsum import RowSum

Outputs = tuple[Expr, ...]


class Calculus:
    """The derivatives of a row's log density f by the effects that it `reads`."""

    def __init__(self, expression: Expr, reads: tuple[str, ...], fixed: tuple[str, ...]) -> None:
        self.expression, self.reads, self.fixed = expression, reads, fixed
        self.firsts = tuple(derivative(expression, name) for name in reads)
        self.seconds = {
            (a, b): second
            for i, (a, first) in enumerate(zip(reads, self.firsts, strict=True))
            for b in reads[i:]
            if (second := derivative(first, b)) != ZERO
        }
        self.value = (expression,)
        self.gradient = (expression, *self.firsts)
        self.newton = (*self.gradient, *(-second for second in self.seconds.values()))
        jumps = any(
            node.op in JUMPS and node.symbols.intersection(reads) for node in nodes(self.gradient)
        )
        self.quadratic = not jumps and not any(
            second.symbols.intersection(reads) for second in self.seconds.values()
        )

    @cached_property
    def newton_at_zero(self) -> Outputs:
        zeros = {symbol(name): ZERO for name in self.reads}
        return tuple(substitute(output, zeros) for output in self.newton)

    @cached_property
    def whole_gradient(self) -> Outputs:
        return (*self.gradient, *(derivative(self.expression, name) for name in self.fixed))

    @cached_property
    def magnitude(self) -> Outputs:
        """The summed sizes of the terms, to which the rounding error of f is proportional."""
        return (add(*(apply("abs", term) for term in self.expression.terms)),)

    @cached_property
    def _half_trace(self) -> Expr:
        """½ tr(Σ f″), whose change is that of −½ log det H if Σ = H⁻¹ is held still."""
        return add(
            *(
                (0.5 if a == b else 1.0) * symbol(f"cov_{a}_{b}") * second
                for (a, b), second in self.seconds.items()
            )
        )

    @cached_property
    def skew(self) -> Outputs:
        return tuple(derivative(self._half_trace, name) for name in self.reads)

    @cached_property
    def scores(self) -> Outputs:
        """The marginal's derivatives by the fixed inputs. The `shift` is H⁻¹ times the skew,
        through which the mode's own movement changes the determinant."""
        shifts = [symbol(f"shift_{name}") for name in self.reads]
        moved = add(*(shift * first for shift, first in zip(shifts, self.firsts, strict=True)))
        return tuple(
            derivative(self.expression + self._half_trace + moved, name) for name in self.fixed
        )


_calculus = lru_cache(maxsize=256)(Calculus)


class _Linear:
    """A predictor of the fixed parameters, as rows × walkers."""

    def __init__(self, predictor: Predictor) -> None:
        self._columns, self._dense = predictor.columns, predictor.matrix
        self._offset = None if predictor.offset is None else predictor.offset[:, None]
        self._sparse = None
        if lookups := predictor.lookups:
            places = np.column_stack([index for index, _ in lookups]).ravel()
            ones = np.ones(predictor.rows)
            factors = np.column_stack([ones if each is None else each for _, each in lookups])
            starts = np.arange(0, len(places) + 1, len(lookups))
            self._sparse = sparse.csr_array((factors.ravel(), places, starts))

    def values(self, theta: Array) -> Array:
        if self._sparse is None:
            total = self._dense.T @ theta[self._columns]  # type: ignore[union-attr]
        else:
            total = self._sparse @ theta[: self._sparse.shape[1]]
            if self._dense is not None:
                total += self._dense.T @ theta[self._columns]
        return total if self._offset is None else np.add(total, self._offset, out=total)

    def pull_back(self, by_row: Array, total: Array) -> None:
        if self._dense is not None:
            total[self._columns] += self._dense @ by_row
        if self._sparse is not None:
            total[: self._sparse.shape[1]] += self._sparse.T @ by_row


class Block:
    """Rows of one expression. `reads` gives, by symbol, the effect that each row reads."""

    def __init__(self, rows: RowSum, reads: Mapping[str, Array]) -> None:
        """The other inputs of `rows` index the fixed parameters alone."""
        self.weights, self.reads = rows.weights, reads
        others = {name: each for name, each in rows.inputs.items() if name not in reads}
        self._scalars = {n: each for n, each in others.items() if isinstance(each, int)}
        self._linear = {n: _Linear(e) for n, e in others.items() if isinstance(e, Predictor)}
        self._data = {n: e[:, None] for n, e in others.items() if isinstance(e, np.ndarray)}
        self.calculus = _calculus(rows.expression, tuple(reads), (*self._scalars, *self._linear))
        self._selections = {name: as_slice(index) for name, index in reads.items()}
        self._programs: dict[Outputs, tuple[Program, list[Array]]] = {}

    @property
    def meetings(self) -> list[Array]:
        """Pairs of effects that one row reads, each 2 × rows."""
        return [np.array(pair) for pair in combinations_with_replacement(self.reads.values(), 2)]

    def place_in(self, pattern: Pattern) -> None:
        self._to_effects = [Scatter(index, self.weights) for index in self.reads.values()]
        self._entries = [
            pattern.entry(self.reads[a], self.reads[b]) for a, b in self.calculus.seconds
        ]
        self._to_entries = [Scatter(entries, self.weights) for entries in self._entries]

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
                values[name] = effects[self._selections[name]]
            elif more:
                values[name] = more[name]
        buffers = list(np.empty((program.buffers, len(self.weights), theta.shape[1])))
        results = program.run(prepared, values, buffers=buffers)
        if more and any(np.isnan(result).any() for result in results):
            return program.run(prepared, values, take_limits=True)
        return results

    def total(self, values: Array) -> Array:
        return self.weights @ values if values.ndim == 2 else self.weights.sum() * values

    def add_by_effect(self, total: Array, outputs: Sequence[Array]) -> None:
        for scatter, output in zip(self._to_effects, outputs, strict=True):
            scatter.add(total, output)

    def add_by_entry(self, total: Array, outputs: Sequence[Array]) -> None:
        for scatter, output in zip(self._to_entries, outputs, strict=True):
            scatter.add(total, output)

    def add_by_parameter(self, total: Array, outputs: Sequence[Array]) -> None:
        for name, output in zip(self.calculus.fixed, outputs, strict=True):
            if name in self._scalars:
                total[self._scalars[name]] += self.total(output)
            else:
                self._linear[name].pull_back(output * self.weights[:, None], total)

    def covariances(self, inverse: Array) -> dict[str, Array]:
        pairs = zip(self.calculus.seconds, self._entries, strict=True)
        return {f"cov_{a}_{b}": inverse[entries] for (a, b), entries in pairs}

    def shifts(self, shift: Array) -> dict[str, Array]:
        return {f"shift_{name}": shift[index] for name, index in self._selections.items()}

    def _compile(self, outputs: Outputs) -> tuple[Program, list[Array]]:
        known = dict.fromkeys(self._scalars, BY_WALKER) | dict.fromkeys(self._data, BY_ROW)
        used = sorted(frozenset().union(*(output.symbols for output in outputs)))
        program = compile_program(outputs, tuple((n, known.get(n, BY_BOTH)) for n in used))
        self._programs[outputs] = program, program.prepare(self._data)
        return self._programs[outputs]
