"""Whether a predictor is a small difference of large terms, as with a column of Unix times.

Where they cancel row by row, rounding errors average out. Summed over the rows first, they add up.
"""

import numpy as np

from core.kernel.predictor import Predictor

_SAMPLE = 64  # rows, beyond two for each column
_MOST = 1e10  # rows × cancellation, which is about a sum's error in units of rounding
_DEPENDENT = 1e-13  # columns that agree so closely in the sample are aliased, or rare levels


def cancels(predictor: Predictor) -> bool:
    columns = [] if predictor.dense is None else list(predictor.dense)
    columns += [factor for _, factor in predictor.lookups if factor is not None]
    if not columns:
        return False
    step = predictor.rows // (_SAMPLE + 2 * len(columns)) or 1
    sample = np.array([column[::step] for column in columns], float)
    sizes = np.abs(sample)
    largest = sizes.max(axis=1, keepdims=True)
    least = sizes.min(axis=1, keepdims=True, where=sizes > 0, initial=np.inf)  # of g:x, too
    if not ((0.5 * largest < least) & (least < largest)).any() or np.isinf(largest).any():
        return False
    scaled = np.vstack([sample / np.where(largest > 0, largest, 1), np.ones(sample.shape[1])])
    spreads = np.linalg.svd(np.nan_to_num(scaled), compute_uv=False) / np.sqrt(sample.shape[1])
    return bool(predictor.rows > _MOST * spreads[spreads > _DEPENDENT].min())
