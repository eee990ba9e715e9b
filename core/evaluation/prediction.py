"""DIC, WAIC and LOO, from the posterior."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from core.arrays import Array
from core.criteria.criterion import Criterion
from core.criteria.predictive import Predictive, Refit
from core.deadline import Deadline
from core.errors import Notice
from core.evaluation.precision import shortfall
from core.evaluation.refit import IMPROPER_REFIT, refit
from core.evaluation.steadying import DOUBTFUL_K, INFLUENTIAL
from core.evaluation.support import binding_units
from core.evaluation.units import Rows, Units
from core.evaluation.walls import has_walls
from core.sample.chains import Chains

PREDICTIVE = ("dic", "waic", "loo")
_FOR_REFITS = 0.7  # of LOO's allowed error; the rest, in quadrature, is importance sampling's
_MOST_DRAWS_IN_DOUBT = 2_000_000
_SLIGHT_NOISE = 0.25  # of DIC's known error
_IMPRECISE = Notice(
    "imprecise",
    "Its mcse is above the precision asked for, but more draws would not make it sound. Use loo.",
)


@dataclass(frozen=True)
class Prediction:
    criteria: dict[str, Criterion]
    training_loss: float | None
    left_out: Predictive | None  # where LOO was wanted
    refitted: list[int]
    warnings: list[Notice]


def sample_for_prediction(
    chains: Chains, units: Units, wanted: Collection[str], deadline: Deadline
) -> tuple[dict[str, Criterion], Predictive]:
    """Extends the chains until the wanted criteria are precise enough, refits apart."""
    options, rounds = chains.sampler.options, []

    def measure() -> float:
        found = units.read(chains, "uneven_rows" if "loo" in wanted else None)
        criteria = {"waic": found.waic()} if "waic" in wanted else {}
        needed, far_off = 0.0, False
        if "dic" in wanted:
            by_row = found if isinstance(units, Rows) else Rows(chains.model).read(chains, None)
            criteria["dic"] = _dic(chains, by_row)
            far_off = not options.precision and _is_far_off(criteria["dic"], by_row)
        for name, each in criteria.items():
            # Chasing a criterion that is wrong anyway would use up the time of LOO's refits.
            factor = shortfall([each], options)
            most = 0 if name == "dic" and far_off else _MOST_DRAWS_IN_DOUBT
            if each.reliable or factor <= 1 or factor * len(chains.flat) < most:
                needed = max(needed, factor)
            else:
                criteria[name] = each.doubted(_IMPRECISE)
        rounds.append((criteria, found))
        if "loo" not in wanted:
            return needed
        # No number of draws steadies a suspect's ratios, so its noise must not ask for more.
        settled = {int(unit): Refit(found.by_row.log_density[unit], 0) for unit in _suspects(found)}
        share = 1 - _FOR_REFITS**2 if settled or has_walls(chains.model) else 1
        criteria["loo"] = found.loo(settled)
        return max(needed, shortfall([criteria["loo"]], options) / share)

    chains.sample(deadline, measure)
    return rounds[-1]


def finish_prediction(
    chains: Chains,
    units: Units,
    sampled: tuple[dict[str, Criterion], Predictive],
    wanted: Collection[str],
    deadline: Deadline,
) -> Prediction:
    """Refits what importance sampling cannot reach, which may extend `chains.warm.run`."""
    (criteria, found), n = sampled, chains.model.n
    criteria, binding, refits = dict(criteria), np.empty(0, int), dict[int, Refit]()
    if {"waic", "loo"} & set(wanted):
        binding = binding_units(units, chains.draws.points, chains.sampler.rng)
    if "dic" in wanted and (meanless := _without_a_mean(chains)):
        criteria["dic"] = Criterion.absent(meanless)
    if "waic" in wanted:
        criteria["waic"] = criteria["waic"].doubted(*_moving_support(found, binding, "Use loo"))
    if "loo" in wanted:
        suspects = np.concatenate([binding, np.setdiff1d(_suspects(found), binding, True)])
        if suspects.size:
            tolerance = _FOR_REFITS * chains.sampler.options.tolerance(criteria["loo"].se) / 2
            refits, faults = refit(chains, units, suspects, tolerance, deadline)
            missed = _moving_support(found, np.setdiff1d(binding, list(refits)), "Refit without it")
            criteria["loo"] = found.loo(refits).doubted(*missed, *faults)
            if IMPROPER_REFIT in faults:
                criteria["loo"] = Criterion.absent(IMPROPER_REFIT)
    for name in criteria.keys() - {"dic"}:
        deviance = criteria[name].deviance  # per row, even where the units are groups
        watanabe = None if deviance is None else deviance / (2 * n)
        criteria[name] = replace(criteria[name], watanabe=watanabe, conditional=units.conditional)
    loss = found.training_loss
    return Prediction(
        {name: each.doubted(*chains.faults) for name, each in criteria.items()},
        None if loss is None else loss * math.fsum(units.weights) / n,
        found if "loo" in wanted else None,
        sorted(refits),
        found.unreached(),
    )


def _suspects(found: Predictive) -> Array:
    """The units to refit, the worst first. Pareto k is noisy, and low just where a unit has a
    parameter to itself, so an influential unit is refitted on slighter grounds."""
    k = found.by_row.pareto_k
    doubtful = np.flatnonzero((found.by_row.ratio_variance > INFLUENTIAL) & (k > DOUBTFUL_K))
    units = np.union1d(found.suspects, doubtful)
    return units[np.argsort(-k[units], kind="stable")]


def _dic(chains: Chains, found: Predictive) -> Criterion:
    model, theta = chains.model, chains.flat
    mean = theta.mean(axis=0, keepdims=True)
    slope = np.nan_to_num(model.likelihood.gradient(mean)[1][0])
    dic = found.dic(model.rows.pointwise(mean)[0], (theta - mean) @ slope)
    return replace(dic, conditional=True if model.effects else None)


def _is_far_off(dic: Criterion, found: Predictive) -> bool:
    """Whether its noise is slight beside the gap between its penalty and WAIC's."""
    if dic.mcse is None or dic.penalty is None:
        return False
    gap = 2 * abs(dic.penalty - found.weights @ found.by_row.variance)
    return bool(dic.mcse < _SLIGHT_NOISE * gap)


def _without_a_mean(chains: Chains) -> Notice | None:
    """A hyperparameter's mean is not needed, since the rows do not depend on it."""
    model, lacking = chains.model, chains.moments == 0
    if model.effects and lacking.any():
        lacking &= model.likelihood.gradient(chains.flat[:1])[1][0] != 0
    if not lacking.any():
        return None
    message = (
        f"The posterior of '{model.names[lacking.argmax()]}' is too heavy-tailed to have a mean, so"
        " DIC does not exist. Use waic or loo instead."
    )
    return Notice("no_mean", message)


def _moving_support(found: Predictive, binding: Array, cure: str) -> list[Notice]:
    if not binding.size:
        return []
    message = (
        f"A parameter's range is cut off by {found.listed(binding)} alone, so the draws cannot show"
        f" how the model would predict it. {cure} instead."
    )
    return [Notice("moving_support", message)]
