"""All that least squares needs of a design and a response, from one pass over a long table."""

from itertools import accumulate, pairwise, starmap
from typing import NamedTuple

import numpy as np

from core.arrays import Array
from core.kernel.columns import Columns, Dense, rows_at_once, tile_of
from core.kernel.tiles import aligned
from core.kernel.whitening import EXACT, ROUGH, even_root, gram_of, root_of, triangular_root

_ROWS_FOR_MEDIANS = 101


class Beside(NamedTuple):
    """What was summed of a response y beside a design X."""

    response: Array
    products: Array  # Xᵀy
    root: Array | None  # RᵀR is [X y]ᵀ[X y]; None where one pass lost digits


class Summary(NamedTuple):
    """It holds for that very design only, with each row counted once."""

    dense: Dense
    root: Array  # RᵀR is the mean of XᵀX
    beside: Beside | None = None


def design_root(dense: Dense, weights: Array) -> Array:
    """R with RᵀR the weighted mean cross-products of a columns × rows matrix."""
    most = rows_at_once(len(dense))
    root = triangular_root(lambda rows: tile_of(dense, rows), weights, ROUGH, most=most)
    return root / np.sqrt(weights.sum())


@np.errstate(all="ignore")
def summarise(design: Columns, response: Array, has_intercept: bool) -> Summary | None:
    """Beside an intercept, each column is taken from about its median, so that cross-products
    lose no digits to its origin. None unless they are finite."""
    columns, count = [*design, response], len(response)
    sample = np.array([each[:: count // _ROWS_FOR_MEDIANS] for each in columns])
    if not np.isfinite(sample).all():
        return None
    origins = np.sort(sample)[:, sample.shape[1] // 2] * has_intercept
    origins[0] = 0
    restoring = np.eye(len(columns))
    restoring[0] += origins

    runs = [*design.runs, response[None]]
    places = list(starmap(slice, pairwise(accumulate(map(len, runs), initial=0))))

    def shifted(rows: slice) -> Array:
        tile = aligned(len(columns), rows.stop - rows.start)
        for run, own in zip(runs, places, strict=True):
            np.subtract(run[:, rows], origins[own, None], out=tile[own])
        return tile

    most = rows_at_once(len(columns))
    if not np.isfinite(gram := gram_of(shifted, count, most)).all():
        return None
    root = even_root(lambda rows: shifted(rows)[:-1], count, ROUGH, gram[:-1, :-1], most)
    least, whole = root_of(gram)
    whole = whole @ restoring if whole is not None and least > EXACT else None
    beside = Beside(response, (restoring.T @ gram @ restoring[:, -1])[:-1], whole)
    return Summary(design, root @ restoring[:-1, :-1] / np.sqrt(count), beside)
