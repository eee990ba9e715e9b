"""Sweeps some of a model's rows at points of its fixed coordinates."""

import numpy as np

from core.arrays import Array
from core.criteria.sweep import Averaged, ByDraw, ByRow, Loo, Sweep, sweep
from core.groups.leverage import over_effects
from core.groups.marginal import Integrated
from core.kernel.pointwise import pointwise_blocks
from core.kernel.tiles import cut

_HELD_CELLS = 2_000_000


def read_rows(integrated: Integrated, points: Array, chosen: Array, loo: Loo | None) -> Sweep:
    """Any group effects are averaged out, which needs their closed form."""
    model, joint, draws = integrated.model, integrated.joint, len(points)
    if not len(chosen):
        return Sweep.of_no_rows(draws)
    theta, weights = (joint or model).space.constrain(points), model.rows.weights[chosen]
    if not joint:
        whole = np.array_equal(chosen, np.arange(model.rows.rows))
        rows = model.rows if whole else model.rows.take(chosen, weights)
        return sweep(pointwise_blocks(rows, theta), draws, weights, loo)

    def read(part: slice) -> Sweep:
        held = over_effects(joint, chosen[part], theta)
        return sweep(lambda some: Averaged(*(a[:, some] for a in held)), draws, weights[part], loo)

    # Each part solves for all the effects, so it has about as many rows as there are of those.
    parts = [*map(read, cut(len(chosen), max(_HELD_CELLS // draws, joint.size // 2)))]
    by_row = np.hstack([each.by_row.stacked for each in parts])
    return Sweep(ByRow(*by_row), ByDraw(*np.sum([each.by_draw.stacked for each in parts], axis=0)))
