"""How the MLE varies from sample to sample, beside what the Fisher information promises."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from core.arrays import Array
from core.criteria.criterion import finite
from core.errors import Notice
from core.fisher import expected_information
from core.model import Model
from core.optimize.estimates import Estimate
from core.optimize.natural import Natural
from core.optimize.problem import Problem
from core.study.averages import Average
from core.study.replication import Replication

_SINGULAR = 1e-11  # the least eigenvalue of an information matrix with unit diagonal


@dataclass(frozen=True)
class Aims:
    """What a model's estimates should be near, and how near."""

    values: Mapping[str, float]
    variances: Mapping[str, float]  # the inverse Fisher information of one row
    warnings: list[Notice]


@dataclass(frozen=True)
class Estimation:
    true_value: float | None
    estimate: Average
    bias: Average | None
    variance: Average
    inverse_fisher: float | None
    reported_variance: Average  # the square of each fit's own `se`
    coverage: Average | None
    missing: int


def find_aims(model: Model, values: Mapping[str, float], log_density: Array) -> Aims:
    """`model` is built on rows that stand for the design, whose true `log_density` is given.

    A parameter that the truth lacks is taken to be 0, if the model then is the truth.
    """
    theta = np.array([values.get(name, 0) for name in model.names], float)
    if not theta.size:
        return Aims({}, {}, [])
    if model.effects:
        message = "There is no expected information for a model with group effects."
        return Aims(values, {}, [Notice("no_expected_information", message)])
    if not np.allclose(model.all_rows.pointwise(theta[None])[0], log_density, rtol=1e-9):
        message = (
            "The truth's values, with 0 for any other parameter, do not make this model the truth."
            " So it has no inverse_fisher, and bias is from the truth's parameter of the same name."
        )
        return Aims(values, {}, [Notice("not_the_truth", message)])
    aims = dict(zip(model.names, theta.tolist(), strict=True))
    slopes = np.eye(len(theta))
    for name, each in model.derived.items():
        value, slope = each.gradient(theta[None])
        aims[name], slopes = float(value[0]), np.vstack([slopes, slope])
    directions = Natural(Problem(model)).embedding
    information = expected_information(model, theta, directions)
    if isinstance(information, Notice):
        return Aims(aims, {}, [information])
    with np.errstate(all="ignore"):
        scales = np.sqrt(np.diag(information))
        unit = information / np.outer(scales, scales)
    if not np.isfinite(unit).all() or (np.linalg.eigvalsh(unit) < _SINGULAR).any():
        message = "The Fisher information is singular at the truth, so it has no inverse."
        return Aims(aims, {}, [Notice("singular_information", message)])
    slopes = slopes @ directions / scales
    variances = model.n * (slopes * np.linalg.solve(unit, slopes.T).T).sum(axis=1)
    return Aims(aims, dict(zip(aims, variances.tolist(), strict=True)), [])


def summarise_estimates(
    runs: Sequence[Replication], names: Sequence[str], aims: Aims, n: int
) -> dict[str, Estimation]:
    return {
        name: _estimation(
            [run.estimates.get(name, Estimate(None)) for run in runs],
            finite(aims.values.get(name)),
            finite(aims.variances.get(name, np.nan) / n),
        )
        for name in names
    }


def _estimation(fits: list[Estimate], truth: float | None, bound: float | None) -> Estimation:
    estimate = Average.of(np.array([fit.estimate for fit in fits], float))
    correction = estimate.count / (estimate.count - 1) if estimate.count > 1 else np.nan
    return Estimation(
        true_value=truth,
        estimate=estimate,
        bias=None if truth is None else Average.of(estimate.values - truth),
        variance=Average.of(correction * (estimate.values - (estimate.mean or 0)) ** 2),
        inverse_fisher=bound,
        reported_variance=Average.of(np.array([fit.se for fit in fits], float) ** 2),
        coverage=None if truth is None else Average.of([_covers(fit, truth) for fit in fits]),
        missing=len(fits) - estimate.count,
    )


def _covers(fit: Estimate, truth: float) -> float:
    if fit.interval is None:
        return np.nan
    lower, upper = fit.interval
    return float((lower is None or lower <= truth) and (upper is None or truth <= upper))
