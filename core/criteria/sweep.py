"""The one pass over the draws × rows log-likelihoods, a few rows at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from core.arrays import Array
from core.criteria.pareto import smoothed_harmonic_mean
from core.kernel.tiles import cut, spread

Block = Callable[[slice], Array]

_BLOCK_CELLS = 96_000
_FEWEST_ROWS = 8  # a cache line of a matrix stored draw by draw
_DRAWS_TRANSPOSED = 512  # at once, so that their cache lines last until the next row
_UFUNC_BUFFER = 256  # NumPy copies rows shorter than its buffer before it broadcasts over them
_SHARES = 24  # each keeps its own sums, so that the number of threads changes no rounding


@dataclass(frozen=True)
class ByRow:
    """Of one copy of each row. The last three are NaN unless LOO was asked for."""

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


def sweep(block: Block, draws: int, weights: Array, loo: bool) -> tuple[ByRow, ByDraw]:
    width = max(_FEWEST_ROWS, _BLOCK_CELLS // draws)
    blocks = cut(len(weights), width)
    by_row = np.full((7, len(weights)), np.nan)

    def work(shares: Sequence[slice]) -> list[Array]:
        buffers = np.empty((2, min(width, len(weights)), draws))
        by_share = np.zeros((len(shares), 4, draws))
        for share, by_draw in zip(shares, by_share, strict=True):
            for rows in blocks[share]:
                values, scratch = buffers[:, : rows.stop - rows.start]
                with np.errstate(all="ignore"):
                    np.setbufsize(_UFUNC_BUFFER)  # until `errstate` ends
                    _transpose(block(rows), values)
                    _add(values, scratch, weights[rows], ByRow(*by_row[:, rows]), by_draw, loo)
        return list(by_share)

    by_share = spread(work, cut(len(blocks), -(-len(blocks) // _SHARES)))
    return ByRow(*by_row), ByDraw(*sum(by_share[1:], by_share[0]))


def _transpose(source: Array, target: Array) -> None:
    for some in cut(len(source), len(source) if source.flags.f_contiguous else _DRAWS_TRANSPOSED):
        target[:, some] = source[some].T


def _add(
    values: Array, scratch: Array, weights: Array, row: ByRow, by_draw: Array, loo: bool
) -> None:
    """Fill in `row` and add to `by_draw`, from rows × draws. Overwrites `values`."""
    draws = values.shape[1]
    ones = np.ones(draws)  # BLAS sums faster than NumPy
    highest = values.max(axis=1)
    # Measured from the highest, nothing overflows and a constant row is exactly zero.
    values -= np.where(np.isfinite(highest), highest, 0)[:, None]
    mean = values @ ones / draws
    row.mean[:] = highest + mean
    totals = np.exp(values, out=scratch) @ ones
    row.carriers[:] = totals
    row.log_density[:] = highest + np.log(totals / draws)
    by_draw[2] += (weights * draws / totals) @ scratch

    np.subtract(values, mean[:, None], out=scratch)
    row.variance[:] = np.square(scratch, out=scratch) @ ones / (draws - 1)
    by_draw[0] += weights @ values
    by_draw[1] += weights @ scratch
    if not loo:
        return

    broken = ~np.isfinite(mean)  # kept out of the series, since a refit may yet replace them
    values[broken] = 0
    lowest = values.min(axis=1)
    log_ratios = np.subtract(lowest[:, None], values, out=values)
    totals = np.exp(log_ratios, out=scratch) @ ones
    by_draw[3] -= (weights * draws / totals) @ scratch
    gain, k = smoothed_harmonic_mean(log_ratios, totals)
    row.left_out[:] = np.where(broken, -np.inf, highest + lowest + gain)
    row.pareto_k[:] = np.where(broken, np.inf, k)
    row.largest_ratio[:] = np.where(broken, np.inf, draws / totals)
