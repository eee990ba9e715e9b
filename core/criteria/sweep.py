"""The one pass over the draws × rows log-likelihoods, a few rows at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from core.arrays import Array
from core.criteria.pareto import smoothed_harmonic_mean
from core.kernel.pointwise import Block
from core.kernel.tiles import cut, spread, unbuffer

# Which rows get their importance ratios smoothed, at four times the cost of all the rest.
Loo = Literal["every_row", "uneven_rows", "plain"]

EVEN_RATIOS = 2  # if no draw weighs more than this many, the shape of the tail does not matter
SLIGHT_VARIANCE = 0.1  # of a row's log-likelihood
_SMALL_PART = 0.2
_UNDERFLOW = -700
_BLOCK_CELLS = 130_000
_FEWEST_ROWS = 8  # a cache line of a matrix stored draw by draw
_DRAWS_TRANSPOSED = 512  # at once, so that their cache lines last until the next row
_SHARES = 24  # each keeps its own sums, so that the number of threads changes no rounding


@dataclass(frozen=True)
class ByRow:
    """Of one copy of each row. The last three are NaN unless LOO was asked for, and `pareto_k`
    also where a row's ratios were not smoothed."""

    mean: Array  # E[log p]
    variance: Array  # V[log p]
    log_density: Array  # log E[p]
    carriers: Array  # Σ p over the largest p: how many draws that mean rests on
    left_out: Array  # log p(row | the other rows)
    pareto_k: Array
    largest_ratio: Array  # of the importance ratios, over their mean


@dataclass(frozen=True)
class ByDraw:
    """Each draw's first-order effect on a sum over rows, up to a constant.

    The Monte Carlo error of the sum is that of the mean of this series. Adding up the rows' own
    errors instead would miss that they all come from the same draws.
    """

    mean: Array
    variance: Array
    log_density: Array
    left_out: Array


class Sweep(NamedTuple):
    by_row: ByRow
    by_draw: ByDraw
    error: float = 0.0  # of a sum over rows, beyond that which `by_draw` shows


def sweep(block: Block, draws: int, weights: Array, loo: Loo | None) -> Sweep:
    if not len(weights):
        return Sweep(ByRow(*np.empty((7, 0))), ByDraw(*np.zeros((4, draws))))
    width = max(_FEWEST_ROWS, _BLOCK_CELLS // draws)
    blocks = cut(len(weights), width)
    by_row = np.full((7, len(weights)), np.nan)

    @np.errstate(all="ignore")
    def work(shares: Sequence[slice]) -> list[Array]:
        unbuffer(draws)
        buffers = np.empty((2, min(width, len(weights)), draws))
        by_share = np.zeros((len(shares), 4, draws))
        for share, by_draw in zip(shares, by_share, strict=True):
            for rows in blocks[share]:
                values, scratch = buffers[:, : rows.stop - rows.start]
                given, row = _by_rows(block(rows), values), ByRow(*by_row[:, rows])
                highest = _add_moments(given, values, scratch, weights[rows], row, by_draw)
                if loo:
                    _add_left_out(values, highest, scratch, weights[rows], row, by_draw, loo)
        return list(by_share)

    by_share = spread(work, cut(len(blocks), -(-len(blocks) // _SHARES)))
    return Sweep(ByRow(*by_row), ByDraw(*sum(by_share[1:], by_share[0])))


def _by_rows(source: Array, target: Array) -> Array:
    """`source` as contiguous rows × draws, copied to `target` unless it is so already."""
    if source.flags.f_contiguous and source.dtype == target.dtype:
        return source.T
    for some in cut(len(source), _DRAWS_TRANSPOSED):
        target[:, some] = source[some].T
    return target


def _add_moments(
    given: Array, values: Array, scratch: Array, weights: Array, row: ByRow, by_draw: Array
) -> Array:
    """Fills in `row` and adds to `by_draw`, from rows × draws. Returns each row's highest value,
    and leaves in `values` the others, measured from it, and in `scratch` their exponentials."""
    draws = given.shape[1]
    ones = np.ones(draws)  # BLAS sums faster than NumPy; `@` would keep other threads waiting
    highest = given.max(axis=1)
    # Measured from the highest, nothing overflows and a constant row is exactly zero.
    np.subtract(given, np.where(np.isfinite(highest), highest, 0)[:, None], out=values)
    mean = np.dot(values, ones) / draws
    row.mean[:] = highest + mean
    by_draw[0] += np.dot(weights, values)

    np.subtract(values, mean[:, None], out=scratch)
    row.variance[:] = np.dot(np.square(scratch, out=scratch), ones) / (draws - 1)
    by_draw[1] += np.dot(weights, scratch)

    totals = np.dot(np.exp(values, out=scratch), ones)
    row.carriers[:] = totals
    row.log_density[:] = highest + np.log(totals / draws)
    by_draw[2] += np.dot(weights * draws / totals, scratch)
    return highest


def _add_left_out(
    values: Array,
    highest: Array,
    scratch: Array,
    weights: Array,
    row: ByRow,
    by_draw: Array,
    loo: Loo,
) -> None:
    draws = values.shape[1]
    broken = ~np.isfinite(row.mean)  # kept out of the series, since a refit may yet replace them
    values[broken], scratch[broken] = 0, 1
    lowest = values.min(axis=1)
    ratios = np.divide(np.exp(lowest)[:, None], scratch, out=scratch)
    if (wide := np.flatnonzero(lowest < _UNDERFLOW)).size:
        ratios[wide] = np.exp(lowest[wide, None] - values[wide])
    totals = np.dot(ratios, np.ones(draws))
    by_draw[3] -= np.dot(weights * draws / totals, ratios)
    largest = draws / totals
    gain = np.log(largest)
    if loo != "plain":
        uneven = ~(largest <= _even_below(row.variance, draws)) | (loo == "every_row")
        if (some := np.flatnonzero(uneven)).size:
            log_ratios = values if uneven.all() else values[some]
            np.subtract(lowest[some, None], log_ratios, out=log_ratios)
            gain[some], row.pareto_k[some] = smoothed_harmonic_mean(log_ratios, totals[some])
    row.left_out[:] = np.where(broken, -np.inf, highest + lowest + gain)
    row.pareto_k[broken] = np.inf
    row.largest_ratio[:] = np.where(broken, np.inf, largest)


def _even_below(variance: Array, draws: int) -> Array:
    """The largest ratio at which a row's tail does not matter. In a row of slight influence, that
    is also where the top draw moves the estimate by only a small part of its Monte Carlo error."""
    slight = 1 + _SMALL_PART * np.sqrt(draws * variance)
    return np.where(variance < SLIGHT_VARIANCE, np.maximum(slight, EVEN_RATIOS), EVEN_RATIOS)
