"""A stand-in with normal errors, which tells cheaply where the effects lie for any parameters.

Each row's log-likelihood becomes a parabola in its linear predictors, with the row's average slope
and curvature over the effects' posterior. The rows of a group then rotate into a few, and the mode
needs no search. The guide only shapes proposals, so its error costs time alone.
"""

import numpy as np

from core.algebra import Expr, add, derivative, multiply, substitute, symbol
from core.algebra.calculus import rebuild
from core.algebra.functions import log
from core.arrays import Array
from core.groups.joint import Joint
from core.groups.laplace import Mode
from core.groups.parallel import in_parallel
from core.kernel.bound import Kernel
from core.kernel.linear import Inputs
from core.kernel.rowsum import RowSum
from core.kernel.tiles import TILE_CELLS, cut

_LEAST_CURVATURE = 1e-4  # of the rows' mean
# The means of a standard normal's twelfths above 0, stretched to have its variance.
_SIZES = np.array([0.106, 0.324, 0.557, 0.825, 1.173, 1.867])


@np.errstate(all="ignore")
def fit_guide(joint: Joint, theta: Array, effects: Array) -> Joint:
    """Averaged over these walkers. It is `joint` itself where none would serve."""
    if not joint.has_guide:
        return joint
    rows, inputs = joint.inside, Inputs(joint.inside.rows, joint.inside.inputs)
    reading = {name for name, source in inputs.items() if joint.standard.lookups(source)}
    cores: dict[Expr, Expr] = {}
    outer = _name_cores(rows.expression, reading, inputs, cores)
    if len(cores) > len(reading):  # then the predictors themselves make fewer squares
        outer, cores = rows.expression, {symbol(name): symbol(name) for name in sorted(reading)}
    others = outer.symbols.intersection(rows.variables) - reading
    names = [*cores.values(), *map(symbol, sorted(others))]
    # A scale or a dispersion ranges over decades, and a line in it would run wild at the top.
    logged = {symbol(name) for name in others if _is_positive(joint, inputs[name])}
    axes = [log(name) if name in logged else name for name in names]
    firsts = [derivative(outer, name.name) for name in cores.values()]
    seconds = [
        -derivative(first, name.name) * (name if name in logged else 1)
        for first in firsts
        for name in names
    ]
    meanings = {name: core for core, name in cores.items()}
    outputs = [substitute(each, meanings) for each in (*axes, *firsts, *seconds)]

    means = _row_means(outputs, rows, joint.whole(theta, effects).T)
    if not np.isfinite(means).all():
        return joint
    centres, slopes, curvatures = np.split(means, [len(names), len(names) + len(cores)])
    offsets = [each - inputs.bind(centre) for each, centre in zip(outputs, centres, strict=False)]
    squares = _squares(offsets, slopes, curvatures.reshape(len(cores), len(names), -1), inputs)
    return joint.with_rows(RowSum(squares, inputs, rows.weights))


def guide_about(joint: Joint, theta: Array, mode: Mode, rng: np.random.Generator) -> Joint:
    """Averaged over Laplace's approximation for one walker."""
    sizes = rng.permuted(np.tile(_SIZES, (joint.size, 1)), axis=1)
    noise = np.copysign(sizes, rng.random(sizes.shape) - 0.5)
    effects = mode.at(np.hstack([noise, -noise]))
    return fit_guide(joint, theta.repeat(effects.shape[1], axis=1), effects)


def _is_positive(joint: Joint, source: object) -> bool:
    return isinstance(source, int) and bool(joint.model.lower[source] >= 0)


def _name_cores(expr: Expr, reading: set[str], inputs: Inputs, cores: dict[Expr, Expr]) -> Expr:
    """`expr` with a symbol, listed in `cores`, for each largest part that is linear in effects."""
    if not expr.symbols & reading:
        return expr
    if not _is_linear(expr, reading):
        return rebuild(expr, [_name_cores(arg, reading, inputs, cores) for arg in expr.args])
    core = multiply(*(factor for factor in expr.factors if not inputs.is_data(factor)))
    name = cores.setdefault(core, symbol(f"core{len(cores)}"))
    return multiply(name, *(factor for factor in expr.factors if inputs.is_data(factor)))


def _is_linear(expr: Expr, reading: set[str]) -> bool:
    parts = [arg for arg in expr.args if arg.symbols & reading]
    joins = expr.op in ("symbol", "add") or (expr.op == "multiply" and len(parts) == 1)
    return joins and all(_is_linear(part, reading) for part in parts)


def _row_means(outputs: list[Expr], rows: RowSum, points: Array) -> Array:
    kernel = Kernel(outputs, rows.inputs)

    def means(some: slice) -> list[Array]:
        shape = len(points), some.stop - some.start
        return [np.broadcast_to(each, shape).mean(axis=0) for each in kernel(points, some)]

    return np.hstack(in_parallel(means, cut(rows.rows, TILE_CELLS // len(points))))


def _squares(offsets: list[Expr], slopes: Array, curvatures: Array, inputs: Inputs) -> Expr:
    """The parabola as a square for each core, which come first among the `offsets`, by Cholesky's
    method. The terms without a core are left out, and each square is made to curve down."""
    cores, terms = len(slopes), []
    diagonal = np.array([curvatures[k, k] for k in range(cores)])
    most = np.sqrt(diagonal.clip(min=0) * diagonal.clip(min=0)[:, None])  # short of a saddle
    curvatures[:, :cores] = curvatures[:, :cores].clip(-most, most)
    for k, least in enumerate(_LEAST_CURVATURE * np.abs(diagonal).mean(axis=1)):
        if not least:
            terms.append(inputs.bind(slopes[k]) * offsets[k])
            continue
        pivot = np.maximum(curvatures[k, k], least)
        ratios = curvatures[k] / pivot
        later = (inputs.bind(ratios[j]) * offsets[j] for j in range(k + 1, len(offsets)))
        residual = add(offsets[k], inputs.bind(-slopes[k] / pivot), *later)
        terms.append(inputs.bind(-0.5 * pivot) * inputs.collect(residual) ** 2)
        slopes[k + 1 :] -= ratios[k + 1 : cores] * slopes[k]
        curvatures[k + 1 :] -= ratios[k + 1 : cores, None] * curvatures[k]
    return add(*terms)
