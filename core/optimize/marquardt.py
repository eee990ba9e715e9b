"""Levenberg–Marquardt from many starts at once, with Moré's scaling and trust region.

A small problem costs what its calls to NumPy do, so a batch costs little more than one start.
"""

from collections.abc import Callable

import numpy as np

from core.arrays import Array

# From starts × values: the residuals, NaN where there are none, and a function that gives the
# Jacobians of some of those starts, as starts × values × residuals.
Residuals = Callable[[Array], tuple[Array, Callable[[Array], Array]]]

_ITERATIONS = 120
_SETTLED = 1e-11  # a share of the sum of squares
_ENOUGH, _CRAWL = 1e-5, 1e-3  # nats: that are still to gain, and that a lap gains
_LAP, _LAPS_AHEAD = 4, 16
_DAMPINGS = np.concatenate([[1e-30], np.geomspace(1e-18, 1e18, 109)])[:, None]


@np.errstate(all="ignore")
def minimise_squares(residuals_at: Residuals, starts: Array, rows: float | None = None) -> Array:
    """Given how many `rows` the squares stand for, a fit ends when it has no share of a nat left to
    gain, or when its pace over the last lap would leave it behind the best for many more."""
    found, settled = starts.copy(), max(2 * _ENOUGH / rows, _SETTLED) if rows else _SETTLED
    residuals, jacobians_of = residuals_at(found)
    (going,) = np.isfinite(squares := np.vecdot(residuals, residuals)).nonzero()
    if not len(going):
        return found
    residuals, squares, jacobians = residuals[going], squares[going], jacobians_of(going)
    scales = _lengths(jacobians)
    scales[scales == 0] = 1
    radii = 100 * _lengths(scales * found[going])
    radii[radii == 0] = 100
    least, at_lap = np.inf, np.full(len(starts), np.inf)
    for iteration in range(_ITERATIONS):
        steps, promised, most = _steps(jacobians / scales[..., None], residuals, radii)
        values, lengths = found[going], _lengths(steps)
        onward = (most > settled * squares) & (lengths > 1e-14 * _lengths(scales * values))
        least = min(least, squares.min())
        if rows and not iteration % _LAP:
            pace, behind = rows / 2 * np.log([at_lap[going] / squares, squares / least])
            onward &= ~(pace < behind / _LAPS_AHEAD + _CRAWL)
            at_lap[going] = squares
        if not onward.all():
            if not onward.any():
                break
            state = (going, values, residuals, squares, jacobians, scales, radii, steps, promised)
            going, values, residuals, squares, jacobians, scales, radii, steps, promised = (
                each[onward] for each in state
            )
            lengths = lengths[onward]
        values += steps / scales
        tried, jacobians_of = residuals_at(values)
        reached = np.vecdot(tried, tried)
        kept = (squares - reached) / promised
        shrunk = lengths * np.where(reached < 4 * squares, 0.4, 0.1)
        radii = np.where(kept > 0.75, 2 * lengths, np.where(kept > 0.25, radii, shrunk))
        radii[np.abs(squares - reached) + promised < _SETTLED * squares] = 0
        if len(better := (kept > 1e-4).nonzero()[0]):
            found[going[better]], residuals[better] = values[better], tried[better]
            squares[better], jacobians[better] = reached[better], jacobians_of(better)
            scales = np.maximum(scales, _lengths(jacobians))
    return found


def _steps(jacobians: Array, residuals: Array, radii: Array) -> tuple[Array, Array, Array]:
    """The least damped step within each radius, the fall that it promises, and the most that any
    step does."""
    left, singular, right = np.linalg.svd(jacobians.mT, full_matrices=False)
    pulls = np.vecmat(residuals, left) * (singular > 1e-15 * singular[:, :1])
    steps = -(pulls * singular)[:, None] / (np.square(singular)[:, None] + _DAMPINGS)
    too_long = np.count_nonzero(_lengths(steps) > 1.2 * radii[:, None], axis=1)
    step = steps[np.arange(len(steps)), np.minimum(too_long, len(_DAMPINGS) - 1)]
    change = step * singular
    promised = -np.vecdot(change, 2 * pulls + change)
    return np.vecmat(step, right), promised, np.vecdot(pulls, pulls) * (radii > 0)


def _lengths(vectors: Array) -> Array:
    return np.sqrt(np.vecdot(vectors, vectors))
