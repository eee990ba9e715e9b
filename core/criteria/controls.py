"""Control variates: series of known mean zero that take most of the noise out of an average."""

import numpy as np

from core.arrays import Array
from core.criteria.criterion import series_error
from core.kernel.tiles import cut

_DRAWS_PER_CONTROL = 25
_MOST_CONTROLS = 120
_FOLDS = 4
_LARGEST_SHIFT = 5  # in errors of the plain mean


def stein_controls(points: Array, log_density: Array, gradient: Array, centre: Array) -> Array:
    """Controls × chains × draws, by Stein's identity: div φ + φ·∇log p has mean zero.

    `points` and `gradient` are chains × draws × coordinates, and `log_density` is chains × draws,
    all of the distribution that was sampled. It must be free of jumps, in unconstrained
    coordinates. `centre` is near its mean, and fixed before these draws: the mode will do.
    """
    size = points.shape[2]
    shifts = np.moveaxis(gradient, 2, 0)  # φ is constant
    stretches = np.moveaxis(points - centre, 2, 0) * shifts + 1  # φ is one coordinate
    radial = stretches.sum(axis=0)
    # The same fields times log p track the square of the log-likelihood, and so its variance.
    height = log_density - log_density.mean() + 1
    square = height * radial - size
    room = min(log_density.size // _DRAWS_PER_CONTROL, _MOST_CONTROLS)
    if 3 * size <= room:
        return np.array([square, *shifts, *stretches, *(height * shifts)])
    return np.array([square, radial, *shifts] if size <= room else [square, radial])


def controlled(series: Array, controls: Array | None) -> Array:
    """Chains × draws with the same expectation as `series`, and less noise if `controls` allow.

    Each chain is corrected by a regression fitted to other chains, so overfitting neither biases
    the mean nor hides its error. Controls that do not help, or that move the mean further than
    chance allows and so cannot have mean zero, are ignored: `series` itself comes back.
    """
    if controls is None or not controls.size or not np.isfinite(controls).all():
        return series
    chains, length = series.shape
    if series.size < 4 * (len(controls) + 1):
        return series
    if chains > 1:
        folds = [
            slice(f.start * length, f.stop * length) for f in cut(chains, -(-chains // _FOLDS))
        ]
    else:
        folds = cut(length, -(-length // _FOLDS))
    flat = controls.reshape(len(controls), -1)
    scales = np.abs(flat).max(axis=1, keepdims=True)
    design = np.vstack([np.ones(series.size), flat / np.where(scales > 0, scales, 1)])
    response = series.ravel() - series.mean()
    grams = np.array([design[:, fold] @ design[:, fold].T for fold in folds])
    products = np.array([design[:, fold] @ response[fold] for fold in folds])
    inverses = np.linalg.pinv(grams.sum(axis=0) - grams, rcond=1e-12, hermitian=True)
    slopes = np.vecdot(inverses, (products.sum(axis=0) - products)[:, None])
    noise = [slope[1:] @ design[1:, fold] for slope, fold in zip(slopes, folds, strict=True)]
    corrected = series - np.concatenate(noise).reshape(series.shape)

    plain = series_error(series)
    consistent = abs(corrected.mean() - series.mean()) <= _LARGEST_SHIFT * plain
    return corrected if consistent and series_error(corrected) < plain else series
