"""The one pass over the draws × rows log-likelihoods, a few rows at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from core.arrays import Array
from core.criteria.pareto import smoothed_harmonic_mean
from core.kernel.tiles import cut, spread, unbuffer

# Which rows get their importance ratios smoothed, at four times the cost of all the rest.
Loo = Literal["every_row", "uneven_rows", "plain"]

EVEN_RATIOS = 2  # if no draw weighs more than this many, the shape of the tail does not matter
SLIGHT_VARIANCE = 0.1  # of a row's log-likelihood
_SMALL_PART = 0.2
_NARROW = 600  # nats from the origin, within which a sum of exponentials stays in range
_BLOCK_CELLS = 130_000
_FEWEST_ROWS = 8  # a cache line of a matrix stored draw by draw
_DRAWS_TRANSPOSED = 512  # at once, so that their cache lines last until the next row
_SHARES = 24  # each keeps its own sums, so that the number of threads changes no rounding


class _Series:
    @property
    def stacked(self) -> Array:
        return np.array(list(vars(self).values()))


@dataclass(frozen=True)
class ByRow(_Series):
    """Of one copy of each row. The last four are NaN unless LOO was asked for, `pareto_k` also
    where a row's ratios were not smoothed, and `carriers` where its variance is at most 1."""

    mean: Array  # E[log p]
    variance: Array  # V[log p]
    log_density: Array  # log E[p]
    carriers: Array  # Σ p over the largest p: how many draws that mean rests on
    ratio_variance: Array  # of the log importance ratios: V[log p], unless they are steadied
    left_out: Array  # log p(row | the other rows)
    pareto_k: Array
    largest_ratio: Array  # of the importance ratios, over their mean


@dataclass(frozen=True)
class ByDraw(_Series):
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

    @classmethod
    def of_no_rows(cls, draws: int) -> "Sweep":
        return cls(ByRow(*np.empty((8, 0))), ByDraw(*np.zeros((4, draws))))

    def joined(self, other: "Sweep", places: Array) -> "Sweep":
        """With the rows of `other` among its own, where `places` is true."""
        by_row = np.empty((8, len(places)))
        by_row[:, ~places], by_row[:, places] = self.by_row.stacked, other.by_row.stacked
        return Sweep(ByRow(*by_row), ByDraw(*self.by_draw.stacked + other.by_draw.stacked))


class Averaged(NamedTuple):
    """In place of log-likelihoods, what they average to over some of the parameters, given each
    draw of the others. Each is draws × rows."""

    mean: Array
    variance: Array
    log_density: Array
    left_out: Array


def sweep(
    block: Callable[[slice], Array | Averaged], draws: int, weights: Array, loo: Loo | None
) -> Sweep:
    if not len(weights):
        return Sweep.of_no_rows(draws)
    width = max(_FEWEST_ROWS, _BLOCK_CELLS // draws)
    blocks = cut(len(weights), width)
    by_row = np.full((8, len(weights)), np.nan)

    @np.errstate(all="ignore")
    def work(shares: Sequence[slice]) -> list[Array]:
        unbuffer(max(draws, width))
        memory = np.empty((2, min(width, len(weights)) * draws))
        by_share = np.zeros((len(shares), 4, draws))
        for share, by_draw in zip(shares, by_share, strict=True):
            for rows in blocks[share]:
                own, count = ByRow(*by_row[:, rows]), rows.stop - rows.start
                sums = _Sums(weights[rows], own, ByDraw(*by_draw), memory[:, : count * draws])
                sums.add(block(rows), loo)
        return list(by_share)

    by_share = spread(work, cut(len(blocks), -(-len(blocks) // _SHARES)))
    return Sweep(ByRow(*by_row), ByDraw(*sum(by_share[1:], by_share[0])))


class _Sums:
    """Fills in `row` and adds to `by_draw`, for one block. The buffers are rows × draws."""

    def __init__(self, weights: Array, row: ByRow, by_draw: ByDraw, memory: Array) -> None:
        self._weights, self._row, self._by_draw = weights, row, by_draw
        self._draws = len(by_draw.mean)
        # NumPy's inner loops should run along the longer side.
        order: Literal["C", "F"] = "F" if len(weights) > self._draws else "C"
        self._values, self._scratch = (
            each.reshape(-1, self._draws, order=order) for each in memory
        )
        self._ones = np.ones(self._draws)  # BLAS sums faster; `@` would keep other threads waiting

    def add(self, given: Array | Averaged, loo: Loo | None) -> None:
        if isinstance(given, Averaged):
            self._add_averaged(given, loo)
            return
        self._load(given)
        self._add_moments()
        self._add_density()
        if loo:
            self._add_left_out(loo)

    def _add_averaged(self, given: Averaged, loo: Loo | None) -> None:
        """Each sum has values of its own."""
        self._load(given.mean)
        self._add_moments()
        self._row.variance[:] += np.dot(self._ones, given.variance) / self._draws
        self._by_draw.variance[:] += np.dot(given.variance, self._weights)
        self._load(given.log_density)
        self._add_density()
        if loo:
            self._load(given.left_out)
            np.exp(self._values, out=self._scratch)
            self._add_left_out(loo)

    def _load(self, source: Array) -> None:
        """Leaves the values, measured from an origin in each row, and their squares. The origin
        is a draw, so that a constant row is exactly zero: the first or, lest exponentials
        overflow in a `_wide` row, the highest."""
        values, draws = self._values, self._draws
        self._origin = source[0].astype(float)
        np.subtract(_by_rows(source, values), self._origin[:, None], out=values)
        squares = np.dot(np.square(values, out=self._scratch), self._ones)
        self._wide = wide = np.flatnonzero(~(squares < _NARROW**2))
        if wide.size:
            self._origin[wide] = np.nan_to_num(source[:, wide].max(axis=0), posinf=0, neginf=0)
            values[wide] = (source[:, wide] - self._origin[wide]).T
            self._scratch[wide] = values[wide] ** 2
            squares[wide] = self._scratch[wide].sum(axis=1)
        self._mean = np.dot(values, self._ones) / draws
        self._variance = (squares - draws * self._mean**2) / (draws - 1)

    def _add_moments(self) -> None:
        weights, mean = self._weights, self._mean
        self._row.mean[:], self._row.variance[:] = self._origin + mean, self._variance
        self._by_draw.mean[:] += np.dot(weights, self._values)
        self._by_draw.variance[:] += np.dot(weights, self._scratch)
        self._by_draw.variance[:] -= np.dot(2 * weights * mean, self._values)

    def _add_density(self) -> None:
        """Leaves the values' exponentials."""
        densities = np.exp(self._values, out=self._scratch)
        means = np.dot(densities, self._ones) / self._draws
        self._row.log_density[:] = self._origin + np.log(means)
        self._by_draw.log_density[:] += np.dot(self._weights / means, densities)
        if (some := np.flatnonzero(self._variance > 1)).size:
            self._row.carriers[some] = self._draws * means[some] / densities[some].max(axis=1)

    def _add_left_out(self, loo: Loo) -> None:
        values, row, draws, wide = self._values, self._row, self._draws, self._wide
        broken = ~np.isfinite(self._mean)  # kept out of the series: a refit may yet replace them
        values[broken] = 0
        lowest = values.min(axis=1)
        ratios, scale = np.reciprocal(self._scratch, out=self._scratch), np.exp(lowest)
        if wide.size:
            ratios[wide], scale[wide] = np.exp(lowest[wide, None] - values[wide]), 1
        totals = np.dot(ratios, self._ones)
        self._by_draw.left_out[:] -= np.dot(self._weights * draws / totals, ratios)
        totals *= scale  # as if the largest ratio were 1
        largest = draws / totals
        gain = np.log(largest)
        if loo != "plain":
            uneven = ~(largest <= _even_below(self._variance, draws)) | (loo == "every_row")
            if (some := np.flatnonzero(uneven)).size:
                log_ratios = values if uneven.all() else values[some]
                np.subtract(lowest[some, None], log_ratios, out=log_ratios)
                gain[some], row.pareto_k[some] = smoothed_harmonic_mean(log_ratios, totals[some])
        row.ratio_variance[:] = self._variance
        row.left_out[:] = np.where(broken, -np.inf, self._origin + lowest + gain)
        row.pareto_k[broken] = np.inf
        row.largest_ratio[:] = np.where(broken, np.inf, largest)


def _by_rows(source: Array, target: Array) -> Array:
    """`source` as rows × draws, copied to `target` unless it is laid out alike."""
    alike = source.strides[0 if target.flags.c_contiguous else 1] == target.itemsize
    if alike and source.dtype == target.dtype:
        return source.T
    for some in cut(len(source), _DRAWS_TRANSPOSED):
        target[:, some] = source[some].T
    return target


def _even_below(variance: Array, draws: int) -> Array:
    """The largest ratio at which a row's tail does not matter. In a row of slight influence, that
    is also where the top draw moves the estimate by only a small part of its Monte Carlo error."""
    slight = 1 + _SMALL_PART * np.sqrt(draws * variance)
    return np.where(variance < SLIGHT_VARIANCE, np.maximum(slight, EVEN_RATIOS), EVEN_RATIOS)
