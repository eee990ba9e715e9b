"""Expected Fisher information: the variance of the score over the responses that the model gives.

It is summed or integrated numerically from each family's own density, so every family has it.
"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from core.algebra import Expr, add, symbol
from core.algebra.functions import log
from core.arrays import Array
from core.distributions.law import Law, Mixture, Single
from core.errors import Notice
from core.kernel.rowsum import Kernel, RowSum, take_rows
from core.kernel.tiles import cut
from core.model import Model
from core.model.domains import positions_of

_Y = symbol("response")
_MOST_WORK = 3e9  # rows × nodes × parameters
_BLOCK_CELLS = 2_000_000
_MOST_COUNTS = 20_000
_DRAWS = 40
_MASS_ERROR = 1e-6
# Exp-sinh nodes on each side of the centre: exact for heavy tails, and for a corner there.
_GRID = np.arange(-54, 55) / 16
_HALF = np.exp(np.pi / 2 * np.sinh(_GRID))
_NODES = np.concatenate([-_HALF, _HALF])
_WEIGHTS = np.tile(_HALF * np.pi / 2 * np.cosh(_GRID) / 16, 2)


@np.errstate(all="ignore")
def expected_information(model: Model, theta: Array, directions: Array) -> Array | Notice:
    """Along the columns of `directions`, in theta; or else why there is none."""
    if cause := _obstacle(model):
        return Notice("no_expected_information", f"There is no expected information: {cause}.")
    assert model.law
    size = directions.shape[1]
    density = RowSum(
        model.law.log_density(_Y), {**model.inputs, _Y.name: model.weights}, model.weights
    )
    total, rng = np.zeros((size, size)), np.random.default_rng(0)
    bias = scale = np.zeros(size)
    for single, log_share in _components(model.law, add()):
        rows = np.flatnonzero(model.weights)
        pending, work = [rows[block] for block in cut(len(rows), 512)], 0.0
        while pending:
            block = pending.pop()
            responses, weights = _nodes(model, single, theta, block, rng)
            if responses.size * size > _BLOCK_CELLS and len(block) > 1:
                pending += np.array_split(block, 2)
                continue
            work += responses.size * size
            repeated = np.repeat(block, responses.shape[1])
            inputs = take_rows(model.inputs, repeated) | {_Y.name: responses.ravel()}
            own, share = Kernel([single.log_density(_Y), log_share], inputs)(theta[None])
            masses = np.nan_to_num(np.exp(own).ravel() * weights.ravel(), posinf=0)
            missed = np.abs(masses.reshape(weights.shape).sum(axis=1) - 1).max()
            if missed > _MASS_ERROR or work > _MOST_WORK:
                cause = "is too large" if work > _MOST_WORK else "does not converge at these values"
                return Notice("no_expected_information", f"The expectation over responses {cause}.")
            masses = masses * np.exp(share).ravel() * model.weights[repeated]
            scores = RowSum(density.expression, inputs, masses).scores(theta, directions)
            scores = np.where(masses > 1e-200, scores, 0)
            total += (scores * masses) @ scores.T
            # Scores average to zero, unless an impossible response is about to become possible.
            bias, scale = bias + scores @ masses, scale + np.abs(scores) @ masses
    if (np.abs(bias) > 0.5 * scale).any():
        cause = "a parameter is at an end of its range, where it is infinite"
        return Notice("no_expected_information", f"There is no expected information: {cause}.")
    return total


def _obstacle(model: Model) -> str | None:
    if model.law is None:
        return "a 'log_likelihood' does not say which column is the response"
    if model.effects:
        return "it is not computed for a model with group effects"
    if model.censored and model.censored["none"] < model.n:
        return "it would depend on how rows come to be censored, which the model does not say"
    for single in model.law.singles():
        within = single.family.within
        if within and len(positions_of([within(add(), *single.arguments)], model.inputs)):
            return "the support depends on a parameter"
    return None


def _components(law: Law, log_share: Expr) -> Iterator[tuple[Single, Expr]]:
    if isinstance(law, Mixture):
        for weight, component in zip(law.weights, law.components, strict=True):
            yield from _components(component, log_share + log(weight))
    else:
        yield law, log_share


def _nodes(
    model: Model, single: Single, theta: Array, rows: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Responses and their quadrature weights, rows × nodes. Draws show where the mass lies."""
    inputs, support = take_rows(model.inputs, rows), single.family.support

    def values(exprs: list[Expr]) -> list[Array]:
        found = Kernel(exprs, inputs)(theta[None])
        return [np.broadcast_to(each, (_DRAWS, len(rows))) for each in found]

    if model.response and model.response.levels and support.lower == 1:
        levels = np.tile(np.arange(1.0, len(model.response.levels) + 1), (len(rows), 1))
        return levels, np.ones(levels.shape)
    if single.family.name == "uniform":
        lower, upper = (each[0, :, None] for each in values(list(single.arguments)))
        return lower + (upper - lower) * (np.arange(500) + 0.5) / 500, np.repeat(
            (upper - lower) / 500, 500, 1
        )
    draws = single.draw(rng, values).T  # type: ignore[arg-type]
    if single.discrete:
        most = values([single.arguments[0]])[0][0] if single.family.within else support.upper
        return _counts(draws, most)
    forward, backward, slope = (
        (special.logit, special.expit, lambda y: y * (1 - y))
        if support.upper == 1
        else (np.log, np.exp, np.abs)
        if support.lower == 0
        else (np.positive, np.positive, np.ones_like)
    )
    low, centre, high = np.quantile(forward(draws), [0.2, 0.5, 0.8], axis=1, keepdims=True)
    for position, argument in enumerate(single.arguments):
        if single.family.argument(position).role == "location":
            centre = values([argument])[0][0, :, None]
    responses = backward(centre + (high - low) / 2 * _NODES)
    return responses, (high - low) / 2 * _WEIGHTS * slope(responses)


def _counts(draws: Array, most: Array | float) -> tuple[Array, Array]:
    """Every count with any mass. Far from 0, a wide bell needs only every so many."""
    centre, spread = draws.mean(axis=1), draws.std(axis=1) + 1
    first = np.floor(np.maximum(centre - 15 * spread, 0))
    last = np.minimum(np.ceil(draws.max(axis=1) + np.where(first > 0, 15, 60) * spread), most)
    stride = np.where((first > 0) & (last < most), np.ceil(spread / 6), 1)[:, None]
    count = int(min(np.max((last - first) / stride[:, 0]) + 1, _MOST_COUNTS))
    counts = first[:, None] + stride * np.arange(count)
    return np.minimum(counts, last[:, None]), stride * (counts <= last[:, None])
