"""Each row's part of the criteria, in the order in which the rows were sent."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from core.arrays import Array
from core.criteria.criterion import Criterion
from core.evaluation.prediction import Prediction
from core.evaluation.units import Groups, Units

_ADD_UP = ["aic", "bic", "dic", "waic", "loo"]  # WBIC's parts come from only a few of its draws


@dataclass(frozen=True)
class Pointwise:
    """An entry for each row of the table, NaN where it was not used; or for each of `groups`."""

    groups: list[str] | None
    deviance: dict[str, list[float]]  # of one copy
    pareto_k: list[float] | None
    refitted: list[int]  # the entries, from 1, whose part of LOO comes from a refit


def list_pointwise(
    units: Units, criteria: Mapping[str, Criterion], prediction: Prediction | None
) -> Pointwise:
    model, groups = units.model, None
    if isinstance(units, Groups):
        groups, names, unit = units.levels, ["waic", "loo"], np.arange(len(units.levels))
    else:
        names, unit = _ADD_UP, np.full(model.frame.table.rows, -1)
        unit[model.frame.positions] = model.distinct_row

    def entries(values: Array) -> list[float]:
        return list(np.append(values, np.nan)[unit].tolist())

    parts = {name: criteria[name].pointwise for name in names if name in criteria}
    left_out, refitted = (prediction.left_out, prediction.refitted) if prediction else (None, [])
    return Pointwise(
        groups,
        {name: entries(values) for name, values in parts.items() if values is not None},
        entries(left_out.every_pareto_k()) if left_out else None,
        (np.flatnonzero(np.isin(unit, refitted)) + 1).tolist(),
    )
