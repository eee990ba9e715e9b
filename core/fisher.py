"""Expected Fisher information: the variance of the score over the responses that the model gives.

It is summed or integrated numerically from each family's own density, so every family has it.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import special

from core.algebra import Expr, add, derivative, evaluate, symbol
from core.algebra.functions import log
from core.arrays import Array
from core.distributions.family import Domain
from core.distributions.law import Law, Mixture, Single
from core.errors import Notice
from core.kernel.bound import Kernel
from core.kernel.predictor import Input, Predictor
from core.kernel.repeats import merge_repeats
from core.kernel.rowsum import RowSum
from core.kernel.scores import slopes
from core.kernel.tiles import cut
from core.model import Model
from core.model.domains import positions_of

_Y = symbol("response")
_MOST_WORK = 3e9  # rows × nodes × inputs
_BLOCK_ROWS = 256
_BLOCK_CELLS = 2_000_000
_MOST_COUNTS = 20_000
_DRAWS = 40
_MIDPOINTS = 500
_MASS_ERROR = 1e-6


def _exp_sinh(per_unit: int) -> tuple[Array, Array]:
    """Nodes and weights on each side of 0: exact for heavy tails, and for a corner there."""
    grid = np.arange(-27 * per_unit // 8, 27 * per_unit // 8 + 1) / per_unit
    half = np.exp(np.pi / 2 * np.sinh(grid))
    return np.concatenate([-half, half]), np.tile(half * np.pi / 2 * np.cosh(grid) / per_unit, 2)


# A mixture's scores turn sharply where one component takes over from another.
_PLAIN_RULE, _MIXTURE_RULE = _exp_sinh(16), _exp_sinh(64)


@np.errstate(all="ignore")
def expected_information(model: Model, theta: Array, directions: Array) -> Array | Notice:
    """Along the columns of `directions`, in theta; or else why there is none."""
    if cause := _obstacle(model):
        return Notice("no_expected_information", f"There is no expected information: {cause}.")
    assert model.law
    size, rng = directions.shape[1], np.random.default_rng(0)
    density, components = model.law.log_density(_Y), list(_components(model.law, add()))
    rows = _distinct_laws(model, components)
    total, bias, scale, work = np.zeros((size, size)), np.zeros(size), np.zeros(size), 0.0
    firsts = [derivative(density, name) for name in rows.variables]
    for single, log_share in components:
        pending = [np.arange(block.start, block.stop) for block in cut(rows.rows, _BLOCK_ROWS)]
        while pending:
            some = rows.take(block := pending.pop(), rows.weights[block])
            responses, weights = _nodes(model, single, theta, some, rng)
            if responses.size * len(firsts) > _BLOCK_CELLS and len(block) > 1:
                pending += np.array_split(block, 2)
                continue
            work += responses.size * len(firsts)
            values = {name: _column(each, theta) for name, each in some.inputs.items()}
            values[_Y.name] = responses
            own, share = evaluate([single.log_density(_Y), log_share], values)
            masses = np.exp(own) * weights
            masses[~np.isfinite(masses)] = 0
            if np.abs(masses.sum(axis=1) - 1).max() > _MASS_ERROR or work > _MOST_WORK:
                cause = "is too large" if work > _MOST_WORK else "does not converge at these values"
                return Notice("no_expected_information", f"The expectation over responses {cause}.")
            masses *= np.exp(share) * some.weights[:, None]
            scores = _weighted_scores(firsts, values, masses)
            moves = np.empty((len(firsts), size, some.rows))
            for at, source in enumerate(some.variables.values()):
                moves[at] = slopes(source, directions)
            products, roots = scores @ scores.mT, np.sqrt(masses)[..., None]
            for a, slope in enumerate(moves):
                total += slope @ np.einsum("bdr,rb->rd", moves, products[:, a])
                # Scores average to zero, unless an impossible response is about to become possible.
                bias += slope @ (scores[:, a, None] @ roots).ravel()
                scale += np.abs(slope) @ (np.abs(scores[:, a, None]) @ roots).ravel()
    if (np.abs(bias) > 0.5 * scale).any():
        cause = "a parameter is at an end of its range, where it is infinite"
        return Notice("no_expected_information", f"There is no expected information: {cause}.")
    return total


def _distinct_laws(model: Model, components: list[tuple[Single, Expr]]) -> RowSum:
    """What the law depends on, with one row for all those in which that is the same."""
    parts = [each for single, share in components for each in (share, *single.arguments)]
    rows = RowSum(Expr("add", tuple(parts)), model.inputs, model.weights)
    (fitted,) = model.weights.nonzero()
    return merge_repeats(rows.take(fitted, model.weights[fitted]))[0]


def _column(source: Input, theta: Array) -> Array:
    if isinstance(source, Predictor):
        return source.values(theta[None]).T
    return theta[source] if isinstance(source, int) else source[:, None]


def _weighted_scores(firsts: list[Expr], values: dict[str, Array], masses: Array) -> Array:
    """Each derivative times the root of its response's mass: rows × inputs × responses."""
    scores, roots = np.zeros((len(masses), len(firsts), masses.shape[1])), np.sqrt(masses)
    for take_limits in (False, True):
        for at, first in enumerate(evaluate(firsts, values, take_limits)):
            np.multiply(first, roots, out=scores[:, at], where=masses > 1e-200)
        if not np.isnan(scores.sum()):
            break
    return scores


def _obstacle(model: Model) -> str | None:
    if model.law is None:
        return "a 'log_likelihood' does not say which column is the response"
    if model.effects:
        return "it is not computed for a model with group effects"
    if model.censored_rows:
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
    model: Model, single: Single, theta: Array, rows: RowSum, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Responses and their quadrature weights, rows × nodes. Draws show where the mass lies."""
    inputs, support = rows.inputs, single.family.support

    def values(exprs: list[Expr]) -> list[Array]:
        found = Kernel(exprs, inputs)(theta[None])
        return [np.broadcast_to(each, (_DRAWS, rows.rows)) for each in found]

    if model.response and model.response.levels and support.lower == 1:
        levels = np.tile(np.arange(1.0, len(model.response.levels) + 1), (rows.rows, 1))
        return levels, np.ones(levels.shape)
    if single.discrete and support.upper == 1:
        return np.tile([0.0, 1.0], (rows.rows, 1)), np.ones((rows.rows, 2))
    if single.family.name == "uniform":
        lower, upper = (each[0, :, None] for each in values(list(single.arguments)))
        width = (upper - lower) / _MIDPOINTS
        return lower + width * (np.arange(_MIDPOINTS) + 0.5), np.repeat(width, _MIDPOINTS, 1)
    draws = single.draw(rng, values).T  # type: ignore[arg-type]
    if single.discrete:
        most = values([single.arguments[0]])[0][0] if single.family.within else support.upper
        return _counts(draws, most)
    forward, backward, slope = _onto_the_line(support)
    low, centre, high = np.quantile(forward(draws), [0.2, 0.5, 0.8], axis=1, keepdims=True)
    for position, argument in enumerate(single.arguments):
        if single.family.argument(position).role == "location":
            centre = values([argument])[0][0, :, None]
    nodes, weights = _MIXTURE_RULE if isinstance(model.law, Mixture) else _PLAIN_RULE
    responses = backward(centre + (high - low) / 2 * nodes)
    return responses, (high - low) / 2 * weights * slope(responses)


def _onto_the_line(support: Domain) -> tuple[Callable[[Array], Array], ...]:
    """A map of the support onto all numbers, its inverse, and the inverse's slope at a response."""
    if support.upper == 1:
        return special.logit, special.expit, lambda y: y * (1 - y)
    if support.lower == 0:
        return np.log, np.exp, np.abs
    return np.positive, np.positive, np.ones_like


def _counts(draws: Array, most: Array | float) -> tuple[Array, Array]:
    """Every count with any mass. Far from 0, a wide bell needs only every so many."""
    centre, spread = draws.mean(axis=1), draws.std(axis=1) + 1
    first = np.floor(np.maximum(centre - 15 * spread, 0))
    last = np.minimum(np.ceil(draws.max(axis=1) + np.where(first > 0, 15, 60) * spread), most)
    stride = np.where((first > 0) & (last < most), np.ceil(spread / 6), 1)[:, None]
    count = int(min(np.max((last - first) / stride[:, 0]) + 1, _MOST_COUNTS))
    counts = first[:, None] + stride * np.arange(count)
    return np.minimum(counts, last[:, None]), stride * (counts <= last[:, None])
