"""A model with as much of its fit as plots need."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np

from core.arrays import Array, side_by_side
from core.floors import with_floors
from core.mle import MleResult, Step
from core.model import Model

if TYPE_CHECKING:  # a fit that does not sample should not load the sampler
    from core.evaluate import Evaluation
    from core.posterior import Posterior

T = TypeVar("T")

_MOST_STEPS = 100
_MOST_DRAWS, _FEWEST_DRAWS = 400, 40
_CELLS = 2**20  # draws × parameters
_MOST_TRACED = 6


@dataclass(frozen=True)
class Fitted:
    model: Model
    level: float
    theta: Array | None  # a few posterior draws × parameters, or the one row of the MLE
    chains: dict[str, Array] | None = None  # of the first few quantities: chains × draws
    relabelled: bool = False
    path: list[Step] | None = None  # in the first two parameters
    pareto_k: Array | None = None
    by_group: bool = False  # whether `pareto_k` is of groups, and not of distinct rows

    @classmethod
    def of_mle(cls, model: Model, level: float, fit: MleResult) -> Self:
        path = [
            replace(step, parameters=dict(islice(step.parameters.items(), 2)))
            for step in thinned_path(fit.trace or [])
        ]
        return cls(model, level, _estimate(model, fit), path=path)

    @classmethod
    def of_posterior(cls, model: Model, level: float, posterior: "Posterior") -> Self:
        if posterior.draws is None or posterior.diagnostics is None:
            return cls(model, level, None)
        draws, chosen = posterior.draws, _thinned(model, posterior.diagnostics.draws)
        theta = side_by_side(draws, model.names, chosen)
        chains = {name: draws[name] for name in _traced(model)}
        return cls(model, level, theta, chains, posterior.diagnostics.relabelled)

    @classmethod
    def of_evaluation(
        cls, model: Model, level: float, found: "Evaluation", by_group: bool, traced: bool
    ) -> Self:
        from core.sample.run import CHAINS

        if (draws := found.draws) is None or not (found.posterior and found.posterior.diagnostics):
            fitted = with_floors(model) if found.posterior else model  # as `evaluate` had it
            return cls(model, level, _estimate(fitted, found.mle) if found.mle else None)
        chains = {
            name: (
                model.derived[name].value(draws)
                if name in model.derived
                else draws[:, model.names.index(name)]
            ).reshape(CHAINS, -1)
            for name in (_traced(model) if traced else ())
        }
        theta = draws[_thinned(model, len(draws))]
        relabelled = found.posterior.diagnostics.relabelled
        return cls(model, level, theta, chains, relabelled, None, found.pareto_k, by_group)


def thinned_path(steps: list[T]) -> list[T]:
    """The first steps, where most happens, and ever fewer of the rest."""
    if len(steps) <= _MOST_STEPS:
        return steps
    return [
        steps[at - 1]
        for at in np.unique(np.geomspace(1, len(steps), _MOST_STEPS).round().astype(int))
    ]


def _estimate(model: Model, fit: MleResult) -> Array:
    """Where an estimate is null, the point at which the search ended stands in."""
    point = np.pad(fit.point, (0, model.space.dimension - len(fit.point)))
    with np.errstate(all="ignore"):
        theta = np.array(model.space.constrain(point[None]))
    effects = [each.estimate for each in fit.effects.values()]
    theta[0, model.space.free[model.fixed :]] = np.array(effects, float)
    return theta


def _thinned(model: Model, draws: int) -> Array:
    """In an order that makes the first few a fair sample."""
    most = np.clip(_CELLS // max(len(model.names), 1), _FEWEST_DRAWS, _MOST_DRAWS)
    return np.random.default_rng(0).choice(draws, min(draws, most), replace=False)


def _traced(model: Model) -> list[str]:
    """Some derived quantities, and the parameters that are no group effects: of many, the first
    and the last, which are the scales."""
    own = model.own_names
    derived = list(model.derived)[: max(2, _MOST_TRACED - len(own))]
    if len(own) > (room := _MOST_TRACED - len(derived)):
        own = own[: room - 2] + own[-2:]
    return own + derived
