"""Expressions bound to the data, parameters and predictors that their symbols stand for."""

from collections.abc import Mapping, Sequence

import numpy as np

from core.algebra import Expr
from core.algebra.expression import remembered
from core.algebra.program import BY_BOTH, BY_ROW, BY_WALKER, compile_program
from core.arrays import Array
from core.kernel.predictor import Input, Predictor, simplest


def kind_of(source: Input) -> int:
    if isinstance(source, Predictor):
        return BY_BOTH
    return BY_ROW if isinstance(source, np.ndarray) else BY_WALKER


@remembered(512)
def _symbols(outputs: tuple[Expr, ...]) -> list[str]:
    return sorted(frozenset().union(*(output.symbols for output in outputs)))


class Kernel:
    """Some expressions bound to their inputs, with all that depends on the data alone computed."""

    @np.errstate(all="ignore")
    def __init__(self, outputs: Sequence[Expr], inputs: Mapping[str, Input]) -> None:
        data: dict[str, Array] = {}
        self._scalars: dict[str, int] = {}
        self._predictors: dict[str, Predictor] = {}
        kinds, outputs = [], tuple(outputs)
        for name in _symbols(outputs):
            kinds.append((name, kind_of(source := simplest(inputs[name]))))
            if isinstance(source, Predictor):
                self._predictors[name] = source
            elif isinstance(source, np.ndarray):
                data[name] = source
            else:
                self._scalars[name] = source
        self._program = compile_program(outputs, tuple(kinds))
        self._prepared = self._program.prepare(data)
        self.buffers = self._program.buffers + len(self._predictors)

    def __call__(
        self,
        theta: Array,
        rows: slice = slice(None),
        buffers: Sequence[Array] = (),
        take_limits: bool = False,
    ) -> list[Array]:
        """Arrays that broadcast to walkers × rows. The caller silences floating-point warnings."""
        values = {name: theta[:, i : i + 1] for name, i in self._scalars.items()}
        for position, (name, predictor) in enumerate(self._predictors.items(), 1):
            values[name] = predictor.values(theta, rows, buffers[-position] if buffers else None)
        return self._program.run(self._prepared, values, rows, buffers, take_limits)

    def at(self, point: Array, rows: slice, take_limits: bool = False) -> list[Array]:
        """The same at one point, without the walkers' axis: broadcasting doubles a call's cost."""
        values = {name: point[i] for name, i in self._scalars.items()}
        for name, predictor in self._predictors.items():
            values[name] = predictor.values(point[None], rows)[0]
        return self._program.run(self._prepared, values, rows, (), take_limits)
