"""Finds the rows that hold up a wall of the posterior, as the largest does in uniform(0, top).

Without such a row the posterior spills into a region that no draw has visited. Importance sampling
then misses that mass, and Pareto k does not show it.
"""

import numpy as np

from core.arrays import Array
from core.evaluation.units import Units
from core.kernel.tiles import TILE_CELLS, cut
from core.sample.run import as_chains

_PROBES = 2048
_REACH = (0.03, 3)  # as multiples of the gap between two draws


@np.errstate(all="ignore")
def binding_units(units: Units, draws: Array, rng: np.random.Generator) -> Array:
    """Those that alone forbid a point which the other data and the prior find plausible.

    `draws` are walkers × steps × coordinates.
    """
    model = units.model
    if model.smooth or not draws.size:
        return np.empty(0, int)
    flat = as_chains(draws).reshape(-1, draws.shape[2])
    origins, others = flat[rng.integers(len(flat), size=(2, _PROBES))]
    probes = origins + np.geomspace(*_REACH, _PROBES)[:, None] * (origins - others)
    points = np.vstack([origins[: _PROBES // 8], probes])
    inside = slice(_PROBES // 8)

    block = units.block(model.space.constrain(points))
    heights, objections = model.log_prior.value(points), np.zeros(len(points))
    objector, usual = np.zeros(len(points), int), np.empty(len(units.weights))
    for some in cut(len(units.weights), TILE_CELLS // len(points)):
        values = block(some)
        impossible = ~(values > -np.inf)
        heights += np.where(impossible, 0, values) @ units.weights[some]
        objections += impossible @ units.weights[some]
        objector = np.where(impossible.any(axis=1), some.start + impossible.argmax(1), objector)
        usual[some] = values[inside].mean(axis=0)
    plausible = heights + usual[objector] >= heights[inside].min()
    return np.unique(objector[(objections == 1) & plausible])
