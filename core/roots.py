"""Newton–Raphson for a root of one equation in one unknown."""

from dataclasses import dataclass

import numpy as np

from core.algebra import Expr, derivative, evaluate, symbol
from core.algebra.expression import forget_if_crowded
from core.errors import InputError, Notice, suggest
from core.language.parser import parse
from core.language.syntax import Node
from core.language.translate import Translator, Value

_UNKNOWN = symbol("x")
_CAUSES = {
    "zero_derivative": "The derivative is 0 or infinite at {}, so there is no next step.",
    "diverged": "The step from {} leads to where the expression has no value.",
    "cycle": "The iteration came back to {}, and would repeat for ever.",
    "iteration_limit": "The iteration limit was reached at {}. There may be no root.",
    "not_a_root": "The steps became small at {}, but the expression does not vanish there.",
}


@dataclass(frozen=True)
class Root:
    root: dict[str, float | None]  # None unless `converged`
    value: float  # of the expression at the last point of the trace
    converged: bool
    iterations: int
    trace: list[dict[str, float]]
    warnings: list[Notice]


class _OneUnknown(Translator):
    def __init__(self, unknown: str) -> None:
        self.word = unknown

    def name(self, node: Node) -> Value:
        return _UNKNOWN if node.word == self.word else super().name(node)

    def unknown(self, node: Node) -> Exception:
        hint = suggest(node.word, [self.word])
        return node.error("unknown_name", f"'{node.word}' is not the unknown in 'start'.{hint}")


@np.errstate(all="ignore")
def find_root(
    expression: str, start: dict[str, float], tolerance: float = 1e-12, max_iterations: int = 200
) -> Root:
    """Iterates x ← x − f(x) / f′(x) until a step is at most `tolerance`, or is lost in rounding."""
    forget_if_crowded()
    if len(start) != 1:
        detail = "One equation determines one unknown. Give exactly one name in 'start'."
        raise InputError("one_unknown", detail, ("start",))
    ((name, x),) = start.items()
    function = _OneUnknown(name).expression(parse(expression, ("expression",)))
    if not function.symbols:
        raise InputError("one_unknown", f"The expression does not depend on '{name}'.", ("start",))
    if not np.isfinite(_at(function, x)):
        detail = f"The expression has no finite value at {name} = {x:g}. Start elsewhere."
        raise InputError("bad_start", detail, ("start", name))
    path = [x]
    cause = _iterate(function, path, tolerance, max_iterations)
    place = f"{name} = {path[-1]:g}"
    return Root(
        root={name: None if cause else path[-1]},
        value=_at(function, path[-1]),
        converged=not cause,
        iterations=len(path) - 1,
        trace=[{name: each} for each in path],
        warnings=[Notice(cause, f"{_CAUSES[cause].format(place)} Try another start.")]
        if cause
        else [],
    )


def _at(function: Expr, x: float) -> float:
    return evaluate([function], {_UNKNOWN.name: x})[0][0]


def _iterate(function: Expr, path: list[float], tolerance: float, limit: int) -> str | None:
    """Extends the path, and gives the cause if it does not end at a root."""
    slope_of, seen = derivative(function, _UNKNOWN.name), set(path)
    for _ in range(limit):
        x = path[-1]
        value, slope = _at(function, x), _at(slope_of, x)
        if value == 0:  # or else it has underflowed, as exp(−x) does
            beside = [_at(function, x + side * 1e-3 * (abs(x) or 1)) for side in (-1, 1)]
            return None if any(beside) or len(path) == 1 else "not_a_root"
        if slope == 0 or not np.isfinite(slope):
            return "zero_derivative"
        following = float(x - value / slope)
        if not np.isfinite(following + _at(function, following)):
            return "diverged"
        path.append(following)
        step = following - x
        # Beside a small x the tolerance is relative, unless the root is 0 itself.
        size = 1 if _at(function, 0) == 0 else min(abs(following), 1)
        small = abs(step) <= max(tolerance * size, 4 * np.spacing(abs(x)))
        if small and _vanishes(function, x, step):
            return None
        if following in seen:
            # Rounding can leave the iteration hopping across a root that it cannot resolve.
            return None if abs(step) < 1e-9 * abs(x) and _vanishes(function, x, step) else "cycle"
        seen.add(following)
    return "iteration_limit"


def _vanishes(function: Expr, x: float, step: float) -> bool:
    """Steps are also small beside a pole, or on a steep slope that never reaches 0. At a root,
    the expression grows again on the far side, and either changes sign or touches 0."""
    step = np.copysign(max(abs(step), 4 * np.spacing(abs(x))), step or 1)
    multiples = np.array([-12, *range(13), 24])
    before, *values, beyond = evaluate([function], {_UNKNOWN.name: x + step * multiples})[0]
    least = np.nanmin(np.abs(values))
    crosses = np.nanmin(values) * np.nanmax(values) <= 0
    return bool(not least > (1 if crosses else 1e-2) * np.fmin(abs(before), abs(beyond)))
