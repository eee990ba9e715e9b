"""DIC, WAIC and LOO, from the posterior."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from core.criteria.criterion import Criterion
from core.criteria.predictive import Predictive, predictive
from core.evaluation.precision import shortfall
from core.model import Model
from core.sample.chains import Chains
from core.sample.options import Deadline
from core.sample.run import CHAINS

PREDICTIVE = ("dic", "waic", "loo")


def predictive_criteria(
    chains: Chains, wanted: Collection[str], deadline: Deadline
) -> tuple[dict[str, Criterion], Predictive]:
    """Extends the chains until the wanted ones are precise enough."""
    model, rounds = chains.model, []

    def measure() -> float:
        rounds.append(_measure(model, chains, wanted))
        return shortfall(rounds[-1][0].values(), chains.sampler.options)

    chains.sample(deadline, measure)
    criteria, found = rounds[-1]
    conditional = True if model.effects else None
    return {
        name: replace(each, conditional=conditional).doubted(*chains.faults)
        for name, each in criteria.items()
    }, found


def _measure(
    model: Model, chains: Chains, wanted: Collection[str]
) -> tuple[dict[str, Criterion], Predictive]:
    theta, rows = chains.flat, model.rows

    def name(row: int) -> str:
        return f"row {model.frame.positions[np.argmax(model.distinct_row == row)] + 1}"

    found = predictive(
        lambda some: rows.pointwise(theta, some),
        rows=rows.rows,
        draws=len(theta),
        chains=CHAINS,
        weights=rows.weights,
        loo="loo" in wanted,
        name=name,
    )

    def dic() -> Criterion:
        mean = theta.mean(axis=0, keepdims=True)
        slope = np.nan_to_num(model.likelihood.gradient(mean)[1][0])
        return found.dic(rows.pointwise(mean)[0], (theta - mean) @ slope)

    measures = {"dic": dic, "waic": found.waic, "loo": found.loo}
    return {name: measures[name]() for name in PREDICTIVE if name in wanted}, found
