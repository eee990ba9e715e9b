"""The posterior predictive density of rows that give their response."""

import numpy as np

from core.arrays import Array
from core.kernel.rowsum import RowSum
from core.kernel.tiles import cut, spread

_CELLS = 2**18  # draws × rows at once


def log_mean_density(rows: RowSum, theta: Array, first: int = 0) -> Array:
    """The log of each row's mean density over the draws, from the row `first` on."""

    @np.errstate(all="ignore")
    def of_block(block: slice) -> Array:
        values = rows.pointwise(theta, slice(first + block.start, first + block.stop))
        values = np.fmax(values, -np.inf)  # NaN is no density, as in the fit
        peak = np.nan_to_num(values.max(axis=0))
        values -= peak
        return peak + np.log(np.exp(values, out=values).mean(axis=0))

    blocks = cut(rows.rows - first, _CELLS // len(theta))
    return np.concatenate(spread(lambda share: list(map(of_block, share)), blocks))
