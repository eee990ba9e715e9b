"""Orders models by one criterion, and weighs them. All must describe the same rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import hypot

import numpy as np
from scipy.optimize import nnls
from scipy.special import softmax

from core.arrays import Array
from core.criteria.criterion import Criterion, sampling_error

_STACKING_STEPS = 200
_STACKING_GAP = 1e-12  # nats per row short of the best mixture
_LAST_CHANGE = 1e-6  # of a row's density


@dataclass(frozen=True)
class Rank:
    """A model against the best, on the deviance scale."""

    model: str
    delta: float | None
    se: float | None  # of `delta`, paired over rows
    mcse: float | None  # of `delta`
    weight: float | None  # proportional to exp(−delta / 2)
    reliable: bool


def rank(criteria: Mapping[str, Criterion], weights: Array | None = None) -> list[Rank]:
    """Best first, ties in the order given, and last the models for which it does not exist.

    `weights` are the rows' frequencies. The models' draws must be independent of one another.
    """
    deviances = {name: c.deviance for name, c in criteria.items() if c.deviance is not None}
    absent = [
        Rank(name, None, None, None, None, False) for name in criteria if name not in deviances
    ]
    if not deviances:
        return absent
    names = sorted(deviances, key=deviances.__getitem__)
    deltas = np.array([deviances[name] - deviances[names[0]] for name in names])
    best, ranks = criteria[names[0]], []
    for name, delta, share in zip(names, deltas, softmax(-deltas / 2), strict=True):
        own, se, mcse = criteria[name], None, None
        if own.pointwise is not None and best.pointwise is not None:
            se = sampling_error(own.pointwise - best.pointwise, weights)
        if name == names[0]:
            mcse = 0.0
        elif own.mcse is not None and best.mcse is not None:
            mcse = hypot(own.mcse, best.mcse)
        ranks.append(Rank(name, float(delta), se, mcse, float(share), own.reliable))
    return ranks + absent


def stacking(
    criteria: Mapping[str, Criterion], weights: Array | None = None
) -> dict[str, float | None]:
    """The mixture of the models that best predicts left-out rows (Yao et al. 2018), given LOO.

    A model without pointwise values has no share. Models that predict alike share equally.
    """
    shares: dict[str, float | None] = dict.fromkeys(criteria)
    pointwise = {name: c.pointwise for name, c in criteria.items() if c.pointwise is not None}
    if pointwise:
        keys = [values.tobytes() for values in pointwise.values()]
        distinct = dict(zip(keys, pointwise.values(), strict=True))
        densities = softmax(np.column_stack(list(distinct.values())) / -2, axis=1)
        frequencies = np.ones(len(densities)) if weights is None else weights
        mixture = _best_mixture(densities, frequencies / frequencies.sum())
        found = dict(zip(distinct, mixture, strict=True))
        for name, key in zip(pointwise, keys, strict=True):
            shares[name] = float(found[key] / keys.count(key))
    return shares


def _best_mixture(densities: Array, frequencies: Array) -> Array:
    """Newton's method on the simplex: general optimizers stop early where models are alike."""
    models = densities.shape[1]
    shares = np.full(models, 1 / models)
    for _ in range(_STACKING_STEPS):
        ratios = densities / (densities @ shares)[:, None]
        if (frequencies @ ratios).max() <= 1 + _STACKING_GAP:  # by concavity, a bound on the gap
            break
        # To second order, log r is a constant less (r − 2)² / 2.
        root = np.linalg.qr(np.sqrt(frequencies)[:, None] * (ratios - 2), mode="r")
        target = nnls(np.vstack([root, np.ones(models)]), np.r_[np.zeros(len(root)), 1])[0]
        step = target / target.sum() - shares
        change = ratios @ step
        if np.abs(change).max() < _LAST_CHANGE:  # rounding would hide the gain from a search
            return shares + step
        # No row may lose most of its density in one step: the next would be far from quadratic.
        lengths = min(1, 0.9 / max(-change.min(), 0.9)) * 0.5 ** np.arange(30)
        length = next((t for t in lengths if frequencies @ np.log1p(t * change) > 0), None)
        if length is None:
            break
        shares = shares + length * step
    return shares
