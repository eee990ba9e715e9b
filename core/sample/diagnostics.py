"""Summaries of draws, and how far they can be trusted.

The definitions are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). Draws come as
quantities × chains × draws. A quantity that is constant, is not finite, or has fewer than four
draws per chain has NaN for its diagnostics.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy import fft
from scipy.special import ndtri

from core.arrays import Array
from core.kernel.tiles import KERNEL_CELLS, cut, spread, unbuffer

FEWEST_DRAWS = 4
_TAILS = (0.05, 0.95)
_DIRECT_LAGS = (10, 48)  # tried in turn; past the last, an FFT is cheaper


@dataclass(frozen=True)
class Summary:
    """Each field has one value per quantity."""

    mean: Array
    sd: Array
    median: Array
    lower: Array
    upper: Array
    ess_bulk: Array
    ess_tail: Array
    r_hat: Array
    mcse: Array  # of the mean


def summarise(draws: Array, level: float = 0.95) -> Summary:
    """Moments, the equal-tailed interval and the diagnostics of each quantity."""

    def of(block: Array) -> list[Array]:
        halves = _split(block)
        ordered, order = _sort(halves)
        # Splitting an odd chain drops its middle draw, which the quantiles keep.
        whole = ordered if halves.size == block.size else np.sort(_pooled(block))
        median, lower, upper, *tails = (
            _quantile(whole, p) for p in (0.5, (1 - level) / 2, (1 + level) / 2, *_TAILS)
        )
        mean, sd, mcse = _moments(block)
        ess_bulk, r_hat = _mixing(block, ordered, order)
        ess_tail = np.minimum(*(_Chains(halves <= tail[:, None, None]).ess() for tail in tails))
        ess_tail[np.isnan(ess_bulk)] = np.nan
        quantiles = np.where(np.isnan(whole[:, -1]), np.nan, [median, lower, upper])
        return [mean, sd, *quantiles, ess_bulk, ess_tail, r_hat, mcse]

    return Summary(*_in_blocks(of, draws, 9))


def mixing(draws: Array) -> tuple[Array, Array]:
    """The bulk ESS and the R-hat of each quantity."""
    ess_bulk, r_hat = _in_blocks(lambda block: _mixing(block, *_sort(_split(block))), draws, 2)
    return ess_bulk, r_hat


def bulk_ess(draws: Array) -> float:
    """Of one quantity, as chains × draws. NaN if it is constant."""
    halves = _split(draws[None])
    ordered, order = _sort(halves)
    if draws.shape[1] < FEWEST_DRAWS or not ordered[0, 0] < ordered[0, -1]:
        return np.nan
    return float(_Chains(_normal_scores(ordered, order).reshape(halves.shape)).ess()[0])


def mean_error(series: Array) -> Array:
    """The Monte Carlo error of the mean of each quantity."""
    return _in_blocks(_moments, series, 3)[2]


def _in_blocks(statistics: Callable[[Array], Sequence[Array]], draws: Array, count: int) -> Array:
    """`count` statistics × quantities, from blocks of quantities that threads can share."""
    quantities, chains, length = draws.shape
    if draws.size == 0:
        return np.full((count, quantities), np.nan)

    def work(blocks: Sequence[slice]) -> list[Sequence[Array]]:
        with np.errstate(all="ignore"):
            unbuffer(length // 2)
            return [statistics(np.ascontiguousarray(draws[some], dtype=float)) for some in blocks]

    return np.concatenate(spread(work, cut(quantities, KERNEL_CELLS // (chains * length))), axis=1)


def _pooled(block: Array) -> Array:
    return block.reshape(len(block), -1)


def _split(block: Array) -> Array:
    """Each chain as two, so that a drift shows as disagreement."""
    quantities, chains, length = block.shape
    if length < FEWEST_DRAWS:
        return block
    if length % 2:
        block = np.delete(block, length // 2, axis=2)
    return block.reshape(quantities, 2 * chains, length // 2)


def _sort(block: Array) -> tuple[Array, Array]:
    """Each quantity's draws in order, and their places in the flattened block."""
    pooled = _pooled(block)
    count = pooled.shape[1]
    starts = np.arange(0, pooled.size, count)[:, None]
    if np.isfinite(pooled).all():
        # `sort` is three times as fast as `argsort`, so each place rides in its draw's last bits.
        last_bits = (1 << count.bit_length()) - 1
        order = pooled.view(np.int64) & ~last_bits
        order |= np.arange(count)
        order.view(float).sort()
        order &= last_bits
        order += starts
    else:
        order = np.argsort(pooled) + starts
    ordered = pooled.take(order)
    for each in np.flatnonzero((ordered[:, 1:] < ordered[:, :-1]).any(axis=1)):
        mended = np.argsort(ordered[each], kind="stable")  # draws that differ in those bits alone
        ordered[each], order[each] = ordered[each, mended], order[each, mended]
    return ordered, order


def _quantile(ordered: Array, probability: float) -> Array:
    below, fraction = divmod(probability * (ordered.shape[1] - 1), 1)
    low, high = ordered[:, int(below)], ordered[:, int(below) + (fraction > 0)]
    return np.where(low == high, low, low + (high - low) * fraction)


def _moments(block: Array) -> tuple[Array, Array, Array]:
    """The mean, the standard deviation, and the Monte Carlo error of the mean."""
    pooled = _pooled(block)
    lowest = pooled.min(axis=1)
    span = pooled.max(axis=1) - lowest
    mean = np.where(span == 0, lowest, pooled.mean(axis=1))
    scaled = pooled - mean[:, None]
    scaled *= 1 / np.where(span > 0, span, 1)[:, None]  # squares of any size stay in range
    sd = span * np.sqrt(np.vecdot(scaled, scaled) / (pooled.shape[1] - 1))
    mcse = sd / np.sqrt(_Chains(_split(scaled.reshape(block.shape))).ess())
    return mean, sd, np.where((span > 0) & (block.shape[2] >= FEWEST_DRAWS), mcse, np.nan)


def _mixing(block: Array, ordered: Array, order: Array) -> tuple[Array, Array]:
    """Bulk ESS and R-hat, given the sort of the split block."""
    quantities, chains, length = block.shape
    if length < FEWEST_DRAWS:
        return np.full(quantities, np.nan), np.full(quantities, np.nan)
    shape = (quantities, 2 * chains, length // 2)
    bulk = _Chains(_normal_scores(ordered, order).reshape(shape))

    # Distances from the median show chains that agree on the location but not on the scale.
    middle = ordered.shape[1] // 2
    distances = ordered - (ordered[:, [middle - 1]] + ordered[:, [middle]]) / 2
    distances, reorder = _sort(np.abs(distances, out=distances))
    folded = _Chains(_normal_scores(distances, order.take(reorder)).reshape(shape))

    defined = (ordered[:, 0] < ordered[:, -1]) & np.isfinite(block).all(axis=(1, 2))
    ess, r_hat = np.where(defined, [bulk.ess(), np.fmax(bulk.r_hat(), folded.r_hat())], np.nan)
    return ess, r_hat


def _normal_scores(ordered: Array, order: Array) -> Array:
    """The normal quantile of each draw's rank, in the draw's own place. Ties share a mean rank."""
    quantities, count = ordered.shape
    table, scores = _score_table(count), np.empty(ordered.size)
    scores[order.ravel()] = np.tile(table[1::2], quantities)
    repeats = np.zeros(ordered.size + 1, dtype=bool)  # of the draw before
    np.equal(ordered.ravel()[1:], ordered.ravel()[:-1], out=repeats[1:-1])
    repeats[::count] = False
    if len(tied := np.flatnonzero(repeats[1:] | repeats[:-1])):
        opens = np.flatnonzero(~repeats[tied])  # where a run of equal draws starts
        lengths = np.diff(opens, append=len(tied))
        scores[order.take(tied)] = table[2 * (tied[opens] % count) + lengths].repeat(lengths)
    return scores.reshape(quantities, count)


@lru_cache(maxsize=2)
def _score_table(count: int) -> Array:
    """Blom's scores, indexed by twice the rank less one."""
    lower = ndtri((np.arange(1, count + 2) / 2 - 0.375) / (count + 0.25))
    return np.concatenate([lower, -lower[-2::-1]])


class _Chains:
    """The variance within and between split chains, and their autocorrelation."""

    def __init__(self, halves: Array) -> None:
        quantities, self.chains, self.length = halves.shape
        means = halves.sum(axis=2, keepdims=True) / self.length
        # With zeros between the chains, one dot product gives a lag's sum over all of them.
        self.padded = np.empty((quantities, self.chains, self.length + _DIRECT_LAGS[-1]))
        self.padded[:, :, self.length :] = 0
        np.subtract(halves, means, out=self.padded[:, :, : self.length])
        squares = np.vecdot(_pooled(self.padded), _pooled(self.padded)) / self.chains
        means = _pooled(means - means.sum(axis=1, keepdims=True) / self.chains)
        self.within = squares / (self.length - 1)
        self.total = squares / self.length + np.vecdot(means, means) / (self.chains - 1)

    def r_hat(self) -> Array:
        return np.sqrt(self.total / self.within)

    def ess(self) -> Array:
        """By Geyer's initial monotone sequence, with no more lags than it turns out to need."""
        size = self.chains * self.length
        times = np.ones(len(self.total))
        last_pair = max(0, (self.length - 3) // 2)
        pending = np.flatnonzero(self.total > 0)
        for lags in (*_DIRECT_LAGS, self.length):
            if pending.size == 0:
                break
            covariances = self._lagged_products(pending, min(lags, 2 * last_pair + 2)) / size
            rho = 1 - (self.within[pending, None] - covariances) / self.total[pending, None]
            rho[:, 0] = 1
            pairs = rho[:, 0::2] + rho[:, 1::2]
            kept = np.minimum.accumulate(pairs, axis=1).clip(min=0)
            kept[:, last_pair:] = 0
            end = np.arange(len(pending)), kept.argmin(axis=1)
            # Half of the first pair left out steadies the estimate for antithetic chains.
            even = rho[:, 0::2][end]
            times[pending] = 2 * kept.sum(axis=1) - 1 + even * ((even > 0) | (pairs[end] >= 0))
            pending = pending[kept[:, -1] > 0]
        return size / np.maximum(times, 1 / np.log10(size))

    def _lagged_products(self, some: Array, lags: int) -> Array:
        padded = self.padded if len(some) == len(self.padded) else self.padded[some]
        if lags <= _DIRECT_LAGS[-1]:
            line = _pooled(padded)
            shape = (len(line), lags, line.shape[1] - lags)
            shifted = as_strided(line, shape, (*line.strides, line.itemsize), writeable=False)
            return np.vecdot(shifted, shifted[:, :1])
        size = fft.next_fast_len(2 * self.length, real=True)
        spectrum = fft.rfft(padded[:, :, : self.length], size)
        return fft.irfft((spectrum.real**2 + spectrum.imag**2).sum(axis=1), size)[:, :lags]
