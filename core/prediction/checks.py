"""Posterior predictive checks: could the fitted model have given data like the data?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from core.arrays import Array
from core.errors import Notice
from core.kernel.rowsum import take_rows
from core.kernel.tiles import cut, spread
from core.model import Model
from core.model.censoring import KINDS
from core.prediction.filled import BLOCK_CELLS, Filled, arguments_of, fill
from core.prediction.levels import Levels, levels_of
from core.prediction.quantiles import invert
from core.prediction.scale import scale_of

_REPLICATES = 1000
_MOST_OBSERVATIONS = 20_000
_MISFIT = 0.002  # so that a right model is seldom accused by any of its statistics
_REJECTIONS = 4
_LEAST_TAIL = 1e-12


@dataclass(frozen=True)
class Check:
    observed: float | None
    interval: tuple[float | None, float | None]
    tail_probability: float | None


@dataclass(frozen=True)
class Checks:
    statistics: dict[str, Check]
    replicates: int
    observations: int


def check_fit(
    model: Model, theta: Array, level: float, rng: np.random.Generator
) -> tuple[Checks | None, list[Notice]]:
    """`theta` is posterior draws in random order. Each replicates the data once."""
    law, response = model.law, model.response
    if law is None or response is None:
        return None, []
    theta, rows = theta[:_REPLICATES], _observations(model.weights, rng)
    inputs, scale = take_rows(model.inputs, rows), scale_of(model).take(rows)
    levels, seen = levels_of(model), response.values[rows]
    codes = model.censoring[rows]
    falling = (response.slope < 0).any()
    side = np.where((codes == KINDS.index("right")) != falling, 1, -1) * (codes > 0)

    def measure(values: Array) -> dict[str, Array]:
        return _shares(values, levels) if levels else _statistics(scale(values), law.discrete)

    @np.errstate(all="ignore")
    def share(jobs: Sequence[tuple[slice, np.random.Generator]]) -> list[list[dict[str, Array]]]:
        found = []
        for draws, own in jobs:
            filled = fill(law, inputs, theta[draws], len(rows))
            completed = _completed(filled, seen, side, own) if side.any() else seen[None]
            found.append([measure(completed), measure(filled.draw(own))])
        return found

    blocks = cut(len(theta), BLOCK_CELLS // (len(rows) * max(4, len(arguments_of(law)))))
    pairs = spread(share, list(zip(blocks, rng.spawn(len(blocks)), strict=True)))
    statistics = {}
    for name in pairs[0][0]:
        both = np.hstack([np.broadcast_arrays(data[name], copy[name]) for data, copy in pairs])
        statistics[name] = _compare(both[0], both[1], level)
    return Checks(statistics, len(theta), len(rows)), _misfit(statistics)


def _observations(weights: Array, rng: np.random.Generator) -> Array:
    """The row of each observation, a weight counting as so many; of very many, a random sample."""
    ends = weights.cumsum()
    if ends[-1] <= _MOST_OBSERVATIONS:
        return np.repeat(np.arange(len(weights)), weights.astype(int))
    chosen = rng.choice(min(int(ends[-1]), 2**62), _MOST_OBSERVATIONS, replace=False, shuffle=False)
    return np.sort(ends.searchsorted(chosen * max(ends[-1] / 2**62, 1), side="right"))


def _completed(filled: Filled, seen: Array, side: Array, rng: np.random.Generator) -> Array:
    """The data, with each censored value drawn from beyond its limit: above where `side` is 1.

    The replicates cannot be censored instead, for the other rows' limits are unknown.
    """
    values = np.array(np.broadcast_to(seen, filled.shape))
    above, open_ = (np.broadcast_to(each, filled.shape) for each in (side > 0, side != 0))
    open_ = open_.copy()
    for _ in range(_REJECTIONS):
        drawn, limit = filled.cells(open_).draw(rng)[0], values[open_]
        failed = (drawn > limit) != above[open_]
        values[open_] = np.where(failed, limit, drawn)
        open_[open_.copy()] = failed
        if not failed.any():
            return values
    rest, limit = filled.cells(open_), values[open_]
    (below,), (density,) = rest.cdf_and_density(limit)
    tail = np.where(above[open_], 1 - below, below)
    beyond = tail * rng.random(len(limit))
    width = np.fmin(tail / density, np.abs(limit) + 1).clip(1.0 * filled.law.discrete)
    drawn = invert(rest, np.where(above[open_], 1 - beyond, beyond), limit, width)[0]
    values[open_] = np.where(beyond > _LEAST_TAIL, drawn, limit)
    return values


def _statistics(values: Array, counts: bool) -> dict[str, Array]:
    mean, count = values.mean(axis=1), values.shape[1]
    centred = values - mean[:, None]
    squares = centred**2
    variance = squares.mean(axis=1)
    found = {"mean": mean, "min": values.min(axis=1), "max": values.max(axis=1)}
    if count > 1:
        found["sd"] = np.sqrt(variance * count / (count - 1))
    if counts:
        found["share_of_zeros"] = (values == 0).mean(axis=1)
    elif count > 2:
        found["skewness"] = np.einsum("ij,ij->i", squares, centred) / (count * variance**1.5)
    return found


def _shares(values: Array, levels: Levels) -> dict[str, Array]:
    return {
        f"share[{label}]": (values == code).mean(axis=1)
        for code, label in zip(levels.codes, levels.labels, strict=True)
    }


def _compare(observed: Array, replicated: Array, level: float) -> Check:
    """Ties count on both sides. A replicate whose statistic is undefined counts on neither."""
    known = ~np.isnan(observed) & ~np.isnan(replicated)
    if not known.any():
        return Check(None, (None, None), None)
    observed, replicated = observed[known], replicated[known]
    tied = np.isclose(replicated, observed, rtol=1e-12, atol=0)
    tail = min(((replicated > observed) | tied).mean(), ((replicated < observed) | tied).mean())
    ends = np.quantile(replicated, [(1 - level) / 2, (1 + level) / 2], method="inverted_cdf")
    lower, upper, middle = (
        float(x) if np.isfinite(x) else None for x in (*ends, np.median(observed))
    )
    return Check(middle, (lower, upper), float(tail))


def _misfit(statistics: dict[str, Check]) -> list[Notice]:
    failed = [
        name
        for name, check in statistics.items()
        if check.tail_probability is not None and check.tail_probability < _MISFIT
    ]
    message = (
        f"Simulations from the fitted model hardly ever match the data in: {', '.join(failed)}."
        " Its intervals may mislead. See 'checks', and try another family or further terms."
    )
    return [Notice("misfit", message)] if failed else []
