"""Quantiles of a predictive distribution, from the mean of the draws' own CDFs.

That leaves only the noise of the draws: the observation's noise is integrated, not simulated.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from core.algebra.special import LOG_ROOT_2PI
from core.arrays import Array
from core.prediction.balance import Balance
from core.prediction.filled import Filled

_PILOT = 128  # simulated observations, for a start and a sense of scale
_FIRST_DRAWS = 16  # the first steps need no more
_NOISE = 0.008  # of the predictive spread; a row with no more needs no further draws
_BALANCED_NOISE = _NOISE / 4  # comes on top of the noise of all the draws
# Shares of the tail and of the spread. A Newton step from so near errs by about the square, which
# need not be far below the noise.
_NEAR, _NEAR_ENOUGH = 0.02, 0.15
_MOST_STEPS = 200
_LARGEST_COUNT = 1e12  # beyond it, rounding spoils the mass at a count, and only the bracket serves


@np.errstate(all="ignore")
def quantiles(
    filled: Filled, levels: Sequence[float], least: int, rng: np.random.Generator
) -> Array:
    """Levels × rows. Every row uses the `least` first draws, and more where those leave noise."""
    draws, rows = filled.shape
    pilot = np.sort(filled.take(_PILOT).draw(rng), axis=0)
    low, high, *starts = (pilot[int(level * len(pilot))] for level in (0.16, 0.84, *levels))
    spread = np.maximum((high - low) / 2, 1.0 * filled.law.discrete)
    found = np.array(starts, float)
    near = _NEAR if least >= draws else _NEAR_ENOUGH
    balance = Balance.of(filled, least) if 2 * least <= draws else None
    for level, values in zip(levels, found, strict=True):
        open_, used = np.arange(rows), _FIRST_DRAWS
        while open_.size:
            part, wanted = filled.take(used, open_), np.full(len(open_), level)
            weights = balance.weights if balance and used == least else None
            values[open_], pulls = invert(part, wanted, values[open_], spread[open_], near, weights)
            needed = np.fmin(pulls.var(axis=0) / (_NOISE * spread[open_]) ** 2, draws)
            short = needed.clip(min=least) > used
            if balance and used < least:
                used = least
                continue
            if balance and used == least:
                short &= ~(balance.noise(pulls) < _BALANCED_NOISE * spread)
            if used >= draws or not short.any():
                break
            open_, used = open_[short], max(2 * used, least, int(np.quantile(needed[short], 0.75)))
    return np.maximum.accumulate(found)


@np.errstate(all="ignore")
def invert(
    filled: Filled,
    levels: Array,
    start: Array,
    spread: Array,
    near: float = _NEAR,
    weights: Array | None = None,
) -> tuple[Array, Array]:
    """By row, the least value at which the CDF reaches its level, and how far each draw pulls
    it. Newton's steps are kept inside a bracket. `weights` are of draws × rows."""
    discrete, rows = filled.law.discrete, filled.shape[1]
    supports = [single.family.support for single in filled.law.singles()]
    floor, ceiling = min(s.lower for s in supports) - discrete, max(s.upper for s in supports)
    found, pulls = np.full(rows, np.nan), np.zeros(filled.shape)
    open_, low, high = np.arange(rows), np.full(rows, floor, float), np.full(rows, ceiling, float)
    x = np.clip(np.nan_to_num(start), np.nextafter(floor, np.inf), np.nextafter(ceiling, -np.inf))
    x, reach = np.ceil(x) if discrete else x, np.fmax(spread, 1e-15 * np.abs(x) + 1e-300)

    for step in range(_MOST_STEPS):
        cdfs, densities = filled.take(filled.shape[0], open_).cdf_and_density(x)
        own = None if weights is None else weights if len(open_) == rows else weights[:, open_]
        level, reached, slope = levels[open_], _mean(cdfs, own), _mean(densities, own)
        if discrete:
            slope[x > _LARGEST_COUNT] = np.nan
        gap, score = level - reached, ndtri(reached)
        low, high = np.where(gap > 0, x, low), np.where(gap > 0, high, x)
        # As a normal score the CDF is nearly straight, even in the tails.
        newton = x + (ndtri(level) - score) * np.exp(-0.5 * score**2 - LOG_ROOT_2PI) / slope
        if discrete:  # the slope is the mass at x, which gives the CDF at x − 1 too
            done = (high - low <= 1) | ((gap <= 0) & (gap + slope > 0))
            best, newton = high, np.minimum(np.ceil(newton), high - 1)
        else:
            done = np.abs(gap) <= near * np.minimum(level, 1 - level).clip(max=0.05)
            done &= np.abs(newton - x) <= near * np.fmin(spread[open_], _room(x, floor, ceiling))
            best = np.clip(np.where(done, newton, x), low, high)
        done |= (high - low <= 1e-15 * np.abs(x) + 1e-300) | np.isnan(gap)
        found[open_[done]] = np.where(np.isnan(gap), np.nan, best)[done]
        pulls[:, open_[done]] = cdfs[:, done] / slope[done]

        middle = np.where(low == 0, high / (2 if discrete else 64), low / 2 + high / 2)
        middle = np.where((low > 0) & (high > 4 * low), np.sqrt(low) * np.sqrt(high), middle)
        other = np.where(np.isfinite(middle), middle, x + np.sign(gap) * reach)
        trusted = (low < newton) & (newton < high) & (np.abs(newton - x) <= reach)
        following = np.where(trusted, newton, np.floor(other) if discrete else other)
        # Without a bracket the reach widens. With one it narrows, so that Newton cannot cycle.
        wider = reach * 2.0 ** (1 + step)
        reach = np.where(np.isfinite(middle), np.minimum(reach, high - low) * 0.7, wider)
        x = np.maximum(following, low + 1) if discrete else following
        open_, x, low, high, reach = (each[~done] for each in (open_, x, low, high, reach))
        if not open_.size:
            break
    return found, pulls


def _mean(values: Array, weights: Array | None) -> Array:
    return values.mean(axis=0) if weights is None else np.einsum("dr,dr->r", values, weights)


def _room(x: Array, floor: float, ceiling: float) -> Array:
    """Near an edge of the support, a step is small only beside the distance to that edge."""
    return np.minimum(x - floor, ceiling - x)
