"""ArviZ's criteria of a [chain, draw, row] array, as deviances."""

import warnings

import arviz as az
import numpy as np
from arviz_stats.base import array_stats

from core.arrays import Array

warnings.filterwarnings("ignore", module="arviz")  # of outlying rows, which the data has by design


def loo(log_likelihood: Array) -> float:
    return -2 * az.loo(_wrapped(log_likelihood), reff=1, pointwise=True).elpd_loo


def loo_mcse(log_likelihood: Array) -> float:
    """ArviZ gives none. To first order, LOO varies as the mean of the summed importance ratios."""
    ratios = np.exp(log_likelihood.min(axis=(0, 1)) - log_likelihood)
    return 2 * float(array_stats.mcse(ratios @ (1 / ratios.mean(axis=(0, 1)))))


def criteria(log_likelihood: Array) -> dict[str, float]:
    waic = -2 * az.waic(_wrapped(log_likelihood), pointwise=True).elpd_waic
    return {"waic": waic, "loo": loo(log_likelihood)}


def _wrapped(log_likelihood: Array) -> az.InferenceData:
    return az.from_dict(log_likelihood={"y": log_likelihood})
