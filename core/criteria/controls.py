"""Control variates: series of known mean zero that take most of the noise out of an average."""

from collections.abc import Sequence

import numpy as np

from core.algebra.special import logistic
from core.arrays import Array
from core.criteria.criterion import series_error
from core.kernel.tiles import cut

_DRAWS_PER_CONTROL = 25
_MOST_CONTROLS = 120
_FOLDS = 4
_RIDGE = 1e-12
_LARGEST_SHIFT = 5  # in errors of the plain mean


def stein_controls(
    points: Array, log_density: Array, gradient: Array, centre: Array, scales: Sequence[int] = ()
) -> Array:
    """Controls × chains × draws, by Stein's identity: div φ + φ·∇log p has mean zero.

    `points` and `gradient` are chains × draws × coordinates, and `log_density` is chains × draws,
    all of the distribution that was sampled. It must be free of jumps, in unconstrained
    coordinates. `centre` is near its mean, and fixed before these draws: the mode will do.
    `scales` are the coordinates that are logs of scales.
    """
    size = points.shape[2]
    shifts = np.ascontiguousarray(np.moveaxis(gradient, 2, 0))  # φ is constant
    stretches = shifts * np.moveaxis(points - centre, 2, 0) + 1  # φ is one coordinate
    radial = stretches.sum(axis=0)
    # The same fields times log p track the square of the log-likelihood, and so its variance.
    height = log_density - log_density.mean() + 1
    square = height * radial - size
    if not has_room(log_density.size, 3 * size):
        return np.array([square, radial, *shifts[: size * has_room(log_density.size, size)]])
    controls = [square, *shifts, *stretches, *(height * shifts)]
    for k in scales if has_room(log_density.size, control_count(size, len(scales))) else ():
        # The others' spreads follow a scale. Its own powers would have too long a tail.
        share = logistic(points[:, :, k] - centre[k])
        for power in (1, 2):
            weighed = share**power * stretches
            weighed[k] = share**power * (shifts[k] + power * (1 - share))
            controls += [*weighed]
    return np.array(controls)


def control_count(coordinates: int, scales: int) -> int:
    """Of the full set."""
    return coordinates * (3 + 2 * scales)


def has_room(draws: float, controls: int) -> bool:
    return controls <= min(draws // _DRAWS_PER_CONTROL, _MOST_CONTROLS)


class Regression:
    """Takes out of a series the noise that controls × chains × draws explain.

    Each chain is corrected by a fit to other chains, so overfitting does not bias the mean. A
    single chain is cut into stretches instead. A draw then moves the mean twice: by its own
    residual, and through the slopes that it gives the other chains. Its `sway` counts both.
    """

    def __init__(self, controls: Array | None) -> None:
        self.folds: list[slice] = []
        if controls is None or not controls.size or controls[0].size < 4 * (len(controls) + 1):
            return
        count, chains, length = controls.shape
        units, unit = (chains, length) if chains > 1 else (length, 1)
        folds = [slice(f.start * unit, f.stop * unit) for f in cut(units, -(-units // _FOLDS))]
        self.design = np.vstack([np.ones(chains * length), controls.reshape(count, -1)])
        with np.errstate(all="ignore"):
            grams = np.array([self.design[:, fold] @ self.design[:, fold].T for fold in folds])
        if np.isfinite(grams).all():
            total = grams.sum(axis=0)
            # A slight ridge, in each control's own units, lets controls repeat one another.
            ridge = np.where(total.diagonal() > 0, _RIDGE * total.diagonal(), 1)
            self.folds, self.grams = folds, total + np.diag(ridge) - grams
            sums = grams[:, :, :1].copy()  # of each fold's controls
            sums[:, 0] = 0
            pulls = np.linalg.solve(self.grams, sums)[:, :, 0]
            others = pulls.sum(axis=0) - pulls
            self.sway = 1 - np.concatenate(
                [others[i] @ self.design[:, fold] for i, fold in enumerate(folds)]
            ).reshape(chains, length)

    def steady(self, series: Array) -> Array:
        """Chains × draws with the same expectation and less noise, whose spread shows the error of
        their mean.

        `series` itself comes back if the controls do not help, or if they move its mean further
        than chance allows and so cannot have mean zero.
        """
        if not self.folds:
            return series
        response = series.ravel() - series.mean()
        products = np.array([self.design[:, fold] @ response[fold] for fold in self.folds])
        slopes = np.linalg.solve(self.grams, (products.sum(axis=0) - products)[:, :, None])
        noise = [slopes[i, 1:, 0] @ self.design[1:, fold] for i, fold in enumerate(self.folds)]
        corrected = series - np.concatenate(noise).reshape(series.shape)
        influence = self.sway * (corrected - corrected.mean())
        corrected = corrected.mean() + (influence - influence.mean())

        plain = series_error(series)
        consistent = abs(corrected.mean() - series.mean()) <= _LARGEST_SHIFT * plain
        return corrected if consistent and series_error(corrected) < plain else series
