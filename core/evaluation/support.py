"""Finds the rows that hold up a wall of the posterior, as the largest does in uniform(0, top).

Without such a row the posterior spills into a region that no draw has visited. Importance sampling
then misses that mass, and Pareto k does not show it.
"""

import numpy as np

from core.arrays import Array
from core.evaluation.units import Units
from core.evaluation.walls import limiting_rows
from core.kernel.tiles import TILE_CELLS, cut

_PROBES = 2048
_REACH = (0.03, 3)  # as multiples of the gap between two draws
_SLACK = 3  # nats; where the density falls towards a wall, all beyond it is below every draw


def binding_units(units: Units, draws: Array, rng: np.random.Generator) -> Array:
    """`draws` are walkers × steps × coordinates."""
    holders = [units.of_rows[rows] for rows in limiting_rows(units.model)]
    alone = [each[0] for each in holders if np.ptp(each) == 0 and units.weights[each[0]] == 1]
    return np.union1d(np.array(alone, int), _objectors(units, draws, rng))


@np.errstate(all="ignore")
def _objectors(units: Units, draws: Array, rng: np.random.Generator) -> Array:
    """Those that alone forbid a point which the other data and the prior find plausible."""
    model = units.model
    if model.smooth or not draws.size:
        return np.empty(0, int)
    flat = np.concatenate(draws)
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
    plausible = heights + usual[objector] >= heights[inside].min() - _SLACK
    return np.unique(objector[(objections == 1) & plausible])
