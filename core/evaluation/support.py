"""Finds the rows that hold up a wall of the posterior, as the largest does in uniform(0, top).

Without such a row the posterior spills into a region that no draw has visited. Importance sampling
then misses that mass, and Pareto k does not show it.
"""

from dataclasses import replace

import numpy as np

from core.arrays import Array
from core.distributions.law import Single
from core.evaluation.units import Units
from core.kernel.tiles import TILE_CELLS, cut
from core.model import Model, build_model

_PROBES = 2048
_REACH = (0.03, 3)  # as multiples of the gap between two draws


def binding_units(units: Units, draws: Array, rng: np.random.Generator) -> Array:
    """`draws` are walkers × steps × coordinates."""
    holders = [units.of_rows[rows] for rows in _limiting_rows(units.model)]
    alone = [each[0] for each in holders if np.ptp(each) == 0 and units.weights[each[0]] == 1]
    return np.union1d(np.array(alone, int), _objectors(units, draws, rng))


def has_walls(model: Model) -> bool:
    return not model.smooth or bool(_limiting_rows(model))


def _limiting_rows(model: Model) -> list[Array]:
    """For each end of a parameter's range that the data has set, the frame's rows that set it."""
    law, fitted = model.law, model.weights > 0
    if not (model.response and isinstance(law, Single) and law.family.within) or law.discrete:
        return []
    ends = np.concatenate([model.lower, model.upper])
    values = np.where(fitted, model.response.values, np.nan)
    return [np.flatnonzero(values == end) for end in np.intersect1d(ends, values)]


def reweighted(model: Model, weights: Array) -> Model:
    """Built anew, with the same priors, where the rows that are gone had set a range."""
    if all(weights[rows].any() for rows in _limiting_rows(model)):
        return model.reweighted(weights)
    kept = np.zeros(model.frame.table.rows, bool)
    kept[model.frame.positions] = weights > 0
    spec = replace(model.spec, priors=model.priors.texts)
    return build_model(spec, model.frame.table, model.path, rows=kept)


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
    plausible = heights + usual[objector] >= heights[inside].min()
    return np.unique(objector[(objections == 1) & plausible])
