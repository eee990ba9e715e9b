"""Expressions as flat lists of NumPy calls, with each value computed as seldom as it changes."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from core.algebra.expression import Expr, nodes, remembered, split_coefficient
from core.algebra.functions import FUNCTIONS
from core.arrays import Array

# What a value varies with. Values of the last kind are the large ones: walkers × rows.
FIXED, BY_ROW, BY_WALKER, BY_BOTH = range(4)

_POWERS = {2.0: np.square, 0.5: np.sqrt, -1.0: np.reciprocal}
# At one point, what varies by walker alone is a number, on which an operator is ten times as fast.
_OPERATORS: dict[Any, Callable[..., Any]] = {
    np.add: operator.add,
    np.multiply: operator.mul,
    np.power: operator.pow,
    np.reciprocal: partial(operator.truediv, np.float64(1)),
}


class _Step(NamedTuple):
    compute: Callable[..., Any]
    arguments: tuple[int, ...]
    result: int
    takes_out: bool


def _getter(slots: Sequence[int]) -> Callable[[list[Any]], Sequence[Any]]:
    """Takes the values in some slots: always a sequence, even of one or none."""
    if len(slots) > 1:
        return operator.itemgetter(*slots)
    return operator.itemgetter(slice(slots[0], slots[0] + 1) if slots else slice(0))


def _limit_of_product(a: Array, b: Array) -> Array:
    return np.where((a == 0) | (b == 0), 0.0, a * b)


class Program:
    """Computes `outputs` from symbols, given what each symbol varies with.

    Values live in numbered slots. `prepare` fills those that need no walker, once for all rows;
    `run` fills the rest for one tile, reusing a few buffers that stay in cache.
    """

    def __init__(self, outputs: Sequence[Expr], kinds: Mapping[str, int]) -> None:
        self._kinds: list[int] = []
        self._constants: dict[int, Array] = {}
        self._steps: dict[tuple[Any, ...], _Step] = {}
        self.symbols: dict[str, int] = {}
        self._slots: dict[Expr, int] = {}
        for node in nodes(outputs):
            if node.op == "symbol":
                self._slots[node] = self.symbols[node.name] = self._new_slot(kinds[node.name])
            elif node.op == "constant":
                self._slots[node] = self._new_slot(FIXED)
                self._constants[self._slots[node]] = np.array([node.number])
            else:
                self._slots[node] = self._lower(node)
        self.outputs = [self._slots[output] for output in outputs]

        steps = self._needed_steps()
        self._body = [step for step in steps if self._kinds[step.result] >= BY_WALKER]
        used = {slot for step in self._body for slot in step.arguments}.union(self.outputs)
        self._by_row = [slot for slot in used if self._kinds[slot] == BY_ROW]
        self._data = [pair for pair in self.symbols.items() if self._kinds[pair[1]] < BY_WALKER]
        self._buffer_of, self._results = self._assign_buffers(), _getter(self.outputs)
        self.buffers = len(set(self._buffer_of.values()))
        self._preparation = [self._call(s) for s in steps if self._kinds[s.result] < BY_WALKER]
        self._calls = [self._call(step) for step in self._body]
        self._limits: list[Any] = [
            (_limit_of_product, *call[1:]) if step.compute is np.multiply else call
            for step, call in zip(self._body, self._calls, strict=True)
        ]
        self._blank: list[Any] = [None] * len(self._kinds)
        in_rows = {s for step in steps if self._kinds[step.result] & BY_ROW for s in step.arguments}
        # A constant is quickest as an array without axes beside rows, and as a number elsewhere.
        for slot, number in self._constants.items():
            plain = number[0, ...] if slot in in_rows else number[0]
            self._blank[slot] = number if slot in self.outputs else plain

    def prepare(self, data: Mapping[str, Array]) -> list[Any]:
        values = self._blank.copy()
        for name, slot in self._data:
            values[slot] = data[name]
        for compute, arguments, result in self._preparation:
            values[result] = compute(*arguments(values))
        return values

    def run(
        self,
        prepared: list[Any],
        inputs: Mapping[str, Array],
        rows: slice = slice(None),
        buffers: Sequence[Array] = (),
        take_limits: bool = False,
    ) -> list[Array]:
        """The outputs, which may be views of `buffers`.

        With `take_limits`, a zero factor wins over an infinite one. That is the limit for the
        derivative of a curve that has levelled off, such as a Hill curve at dose 0.
        """
        values = prepared.copy()
        for slot in self._by_row:
            values[slot] = values[slot][rows]
        for name, value in inputs.items():
            values[self.symbols[name]] = value
        calls = self._limits if take_limits else self._calls
        buffer_of = self._buffer_of if len(buffers) and not take_limits else {}
        for compute, arguments, result in calls:
            if result in buffer_of:
                values[result] = compute(*arguments(values), out=buffers[buffer_of[result]])
            else:
                values[result] = compute(*arguments(values))
        return list(self._results(values))

    def _call(self, step: _Step) -> tuple[Callable[..., Any], Callable[..., Any], int]:
        operators = _OPERATORS if self._kinds[step.result] == BY_WALKER else {}
        return operators.get(step.compute, step.compute), _getter(step.arguments), step.result

    def _new_slot(self, kind: int) -> int:
        self._kinds.append(kind)
        return len(self._kinds) - 1

    def _emit(self, compute: Callable[..., Any], *arguments: int, takes_out: bool = True) -> int:
        key = (compute, *arguments)
        if key not in self._steps:
            kind = reduce(int.__or__, [self._kinds[slot] for slot in arguments])
            self._steps[key] = _Step(compute, arguments, self._new_slot(kind), takes_out)
        return self._steps[key].result

    def _lower(self, node: Expr) -> int:
        slots = [self._slots[arg] for arg in node.args]
        if node.op == "multiply":
            return self._combine(np.multiply, slots)
        if node.op == "add":
            return self._lower_sum(node)
        if node.op == "power":
            exponent = node.args[1].number
            if exponent in _POWERS:
                return self._emit(_POWERS[exponent], slots[0])
            if exponent == -2:
                return self._emit(np.square, self._emit(np.reciprocal, slots[0]))
            if exponent == 3:
                return self._emit(np.multiply, self._emit(np.square, slots[0]), slots[0])
            return self._emit(np.power, *slots)
        function = FUNCTIONS[node.op]
        return self._emit(function.compute, *slots, takes_out=function.takes_out)

    def _lower_sum(self, node: Expr) -> int:
        """Subtracts large terms, to spare the pass that would negate them."""
        added, subtracted = [], []
        for term in node.args:
            coefficient, rest = split_coefficient(term)
            if coefficient == -1 and self._kinds[self._slots[term]] == BY_BOTH:
                subtracted.append(
                    self._combine(np.multiply, [self._slots[f] for f in rest.factors])
                )
            else:
                added.append(self._slots[term])
        total = self._combine(np.add, added) if added else self._emit(np.negative, subtracted.pop())
        for slot in subtracted:
            total = self._emit(np.subtract, total, slot)
        return total

    def _combine(self, compute: np.ufunc, slots: list[int]) -> int:
        """Joins the small operands among themselves before any meets a large one."""
        groups: dict[int, list[int]] = {}
        for slot in sorted(slots, key=self._kinds.__getitem__, reverse=True):
            kind = self._kinds[slot] or min(groups, default=FIXED)
            groups.setdefault(kind, []).append(slot)

        def join(operands: Sequence[int]) -> int:
            return reduce(lambda a, b: self._emit(compute, a, b), operands)

        return join([join(group) for group in groups.values()])

    def _needed_steps(self) -> list[_Step]:
        needed, steps = set(self.outputs), []
        for step in reversed(self._steps.values()):
            if step.result in needed:
                needed.update(step.arguments)
                steps.append(step)
        return steps[::-1]

    def _assign_buffers(self) -> dict[int, int]:
        last_use = {slot: step for step in self._body for slot in step.arguments}
        buffer_of: dict[int, int] = {}
        free: list[int] = []
        count = 0
        for step in self._body:
            released = [
                buffer_of[slot]
                for slot in dict.fromkeys(step.arguments)
                if slot in buffer_of and last_use[slot] is step and slot not in self.outputs
            ]
            in_place = isinstance(step.compute, np.ufunc)  # no other may overwrite its input
            free += released if in_place else []
            if step.takes_out and self._kinds[step.result] == BY_BOTH:
                buffer_of[step.result] = free.pop() if free else count
                count = max(count, buffer_of[step.result] + 1)
            free += [] if in_place else released
        return buffer_of


@remembered(512)
def compile_program(outputs: tuple[Expr, ...], kinds: tuple[tuple[str, int], ...]) -> Program:
    return Program(outputs, dict(kinds))


@np.errstate(all="ignore")
def evaluate(
    outputs: Sequence[Expr], values: Mapping[str, Any], take_limits: bool = False
) -> list[Array]:
    """The expressions at arrays that broadcast together. Each result has at least one axis."""
    routine = routine_of(tuple(outputs))
    return routine(
        [np.array(values[name], float, copy=None, ndmin=1) for name in routine.names], take_limits
    )


class Routine:
    """Expressions as a function of one array for each of `names`. The caller silences warnings."""

    @np.errstate(all="ignore")
    def __init__(self, outputs: tuple[Expr, ...], names: tuple[str, ...] | None = None) -> None:
        self._program = Program(outputs, {n: BY_WALKER for each in outputs for n in each.symbols})
        self._prepared = self._program.prepare({})
        self.names = tuple(self._program.symbols) if names is None else names
        self._used = [(name, self.names.index(name)) for name in self._program.symbols]

    def __call__(self, arrays: Sequence[Any], take_limits: bool = False) -> list[Array]:
        inputs = {name: arrays[at] for name, at in self._used}
        return self._program.run(self._prepared, inputs, take_limits=take_limits)


routine_of = remembered(512)(Routine)
