"""The log-likelihood, score and information at given values of the user's own parameters."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from core.arrays import Array
from core.criteria.criterion import finite
from core.description import Description, describe, laplace_notice
from core.errors import InputError, Notice, listed, suggest
from core.fisher import expected_information
from core.kernel.blas import one_blas_thread
from core.model import Model
from core.optimize.natural import Natural
from core.optimize.problem import Problem

Matrix = list[list[float]]  # rows and columns in the order of `score`


@dataclass(frozen=True)
class LikelihoodResult(Description):
    log_likelihood: float | None
    score: dict[str, float | None]
    hessian: Matrix | None
    observed_information: Matrix | None
    expected_information: Matrix | None


@one_blas_thread
@np.errstate(all="ignore")
def likelihood_at(model: Model, at: Mapping[str, float]) -> LikelihoodResult:
    """Group effects are integrated out. The last weight of a simplex follows from the others."""
    problem = Problem(model)
    natural, names = Natural(problem), [model.names[each] for each in problem.positions]
    values = _read_values(natural, at)
    value, score = natural.gradient(values)
    if not np.isfinite(value):
        return LikelihoodResult(
            **vars(describe(model, _no_value(model, natural.theta(values)))),
            log_likelihood=None,
            score=dict.fromkeys(names),
            hessian=None,
            observed_information=None,
            expected_information=None,
        )
    hessian = natural.hessian(values, np.eye(len(values)))
    expected = expected_information(model, natural.theta(values), natural.embedding)
    notices, matrix = ([expected], None) if isinstance(expected, Notice) else ([], expected)
    if problem.approximate:
        notices.append(laplace_notice("the log-likelihood and its derivatives"))
    if not np.isfinite(score.sum() + hessian.sum() + (0 if matrix is None else matrix.sum())):
        message = "Some derivatives are infinite or undefined at these values, and are null."
        notices.append(Notice("no_derivative", message))
    return LikelihoodResult(
        **vars(describe(model, *notices)),
        log_likelihood=value,
        score=dict(zip(names, map(finite, score), strict=True)),
        hessian=hessian.tolist(),
        observed_information=(0 - hessian).tolist(),
        expected_information=None if matrix is None else matrix.tolist(),
    )


def _read_values(natural: Natural, at: Mapping[str, float]) -> Array:
    problem, model = natural.problem, natural.problem.model
    known = {model.names[position]: position for position in problem.reported}
    for name in at:
        if name not in known:
            detail = f"'{name}' is not a parameter of the likelihood.{suggest(name, known)}"
            raise InputError("unknown_parameter", detail, ("at", name))
    names = [model.names[position] for position in problem.positions]
    if missing := [name for name in names if name not in at]:
        detail = f"'at' needs a value for: {listed(missing, 20)}."
        raise InputError("missing_parameter", detail, ("at",))
    values = np.array([at[name] for name in names], float)
    theta = natural.theta(values)
    for name, position in known.items():
        lower, upper = model.lower[position], model.upper[position]
        if not lower <= theta[position] <= upper:
            detail = (
                f"'{name}' is {theta[position]:g}, outside its range from {lower:g} to {upper:g}."
            )
            raise InputError("out_of_range", detail, ("at", name))
        if abs(at.get(name, theta[position]) - theta[position]) > 1e-6:
            raise InputError("out_of_range", "The weights must add up to 1.", ("at", name))
    return values


def _no_value(model: Model, theta: Array) -> Notice:
    bad = ~np.isfinite(model.all_rows.pointwise(theta[None])[0]) & (model.weights > 0)
    row = f", first in row {model.frame.positions[bad.argmax()] + 1}" if bad.any() else ""
    message = f"The likelihood is zero, infinite or undefined at these values{row}."
    return Notice("no_likelihood", message)
