"""Ends of a parameter's range that the data sets, as the largest row does in uniform(0, top)."""

from dataclasses import replace

import numpy as np

from core.arrays import Array
from core.distributions.law import Single
from core.model import Model, build_model


def has_walls(model: Model) -> bool:
    return not model.smooth or bool(limiting_rows(model))


def limiting_rows(model: Model) -> list[Array]:
    """For each end of a parameter's range that the data has set, the frame's rows that set it."""
    law, fitted = model.law, model.weights > 0
    if not (model.response and isinstance(law, Single) and law.family.within) or law.discrete:
        return []
    ends = np.concatenate([model.lower, model.upper])
    values = np.where(fitted, model.response.values, np.nan)
    return [np.flatnonzero(values == end) for end in np.intersect1d(ends, values)]


def reweighted(model: Model, weights: Array) -> Model:
    """Built anew, with the same priors, where the rows that are gone had set a range."""
    if all(weights[rows].any() for rows in limiting_rows(model)):
        return model.reweighted(weights)
    kept = np.zeros(model.frame.table.rows, bool)
    kept[model.frame.positions] = weights > 0
    spec = replace(model.spec, priors=model.priors.texts)
    return build_model(spec, model.frame.table, model.path, rows=kept)
