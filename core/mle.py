"""Maximum likelihood: search, check the point reached, and report it."""

import math
from dataclasses import dataclass, field

import numpy as np

from core.arrays import Array
from core.criteria.criterion import Criterion, finite, sampling_error
from core.deadline import NEVER, Deadline
from core.description import Description, describe
from core.errors import Notice, check_level, require_choice
from core.evaluation.regularity import Regularity, advised, examine, objections
from core.kernel.blas import one_blas_thread
from core.model import Model
from core.optimize.check import check
from core.optimize.driver import search
from core.optimize.estimates import Estimate, Estimator, IntervalChoice
from core.optimize.options import OptimizerOptions
from core.optimize.outcome import interpret
from core.optimize.problem import Problem
from core.optimize.remarks import approximation_notices, remarks, search_doubts
from core.optimize.run import Runner

__all__ = ["MleResult", "OptimizerOptions", "fit_mle"]

_DEFAULTS = OptimizerOptions()
_TRACE_CELLS = 1_000_000
_MOST_PROFILED = 25  # boundary parameters that get a profile interval without being asked


@dataclass(frozen=True)
class Step:
    iteration: int
    log_likelihood: float | None
    parameters: dict[str, float]


@dataclass(frozen=True)
class Effect:
    estimate: float | None  # the conditional mode
    sd: float | None


@dataclass(frozen=True)
class MleResult(Description):
    parameters: dict[str, Estimate]
    derived: dict[str, Estimate]
    effects: dict[str, Effect]
    covariance: list[list[float]]  # in the order of `parameters`; NaN where `se` is None
    log_likelihood: float | None
    converged: bool
    method: str
    iterations: int
    restarts: int
    trace: list[Step] | None
    criteria: dict[str, Criterion]
    point: Array = field(repr=False, compare=False)  # in the model's fixed coordinates
    regularity: Regularity = field(repr=False, compare=False)


@one_blas_thread
def fit_mle(
    model: Model,
    options: OptimizerOptions | None = None,
    *,
    interval: IntervalChoice | None = None,
    level: float = 0.95,
    seed: int = 0,
    hints: Array | None = None,
    profile_ends: bool = True,
    deadline: Deadline = NEVER,
) -> MleResult:
    """`hints` are further points to start from, such as posterior draws. Without `profile_ends`, a
    parameter on a boundary gets no interval by default. The `deadline` ends the restarts, and
    raises `OutOfTimeError` if the first climb is still under way."""
    check_level(level)
    if interval is not None:
        require_choice(interval, IntervalChoice, ("interval",))
    options, problem = options or _DEFAULTS, Problem(model)
    runner = Runner(problem, seed)
    with np.errstate(all="ignore"):
        found = search(runner, options, hints, deadline)
        finding = check(runner.terrain, found.run, exact=options.textbook and not found.gain)
        theta, sds = problem.with_effects(finding.point)
        outcome = interpret(problem, finding, theta)
        omitted = int(np.count_nonzero(outcome.at_end)) > (_MOST_PROFILED if profile_ends else 0)
        estimator = Estimator(runner.terrain, finding, outcome, interval, level, not omitted)
        estimates, covariance = estimator.parameters(problem.reported)
        derived = {name: estimator.derived(each) for name, each in model.derived.items()}
    doubts = [*outcome.doubts, *search_doubts(model, found)]
    asides = remarks(problem, found, finding, derived, omitted and interval is None)
    approximation, too_rough = approximation_notices(problem, finding.point)
    if doubts:
        regularity = Regularity(finding.point, None, doubts, [])
    else:
        axes = finding.firm if finding.regular else None
        regularity = examine(problem, finding.point, finding.kind == "kink", axes)
    return MleResult(
        **vars(describe(model, *doubts, *approximation, *asides)),
        parameters=dict(zip(model.own_names, estimates, strict=True)),
        derived=derived,
        effects={
            model.names[at]: Effect(finite(theta[at]), finite(sds[at]))
            for at in model.space.free[model.fixed :].tolist()
        },
        covariance=covariance.tolist(),
        log_likelihood=outcome.log_likelihood,
        converged=outcome.converged,
        method=options.method,
        iterations=len(found.run.path) - 1,
        restarts=found.restarts,
        trace=_trace(problem, found.run.path) if options.trace else None,
        criteria=_criteria(model, theta, outcome.log_likelihood, regularity, too_rough),
        point=finding.point,
        regularity=regularity,
    )


def _criteria(
    model: Model,
    theta: Array,
    log_likelihood: float | None,
    regularity: Regularity,
    too_rough: list[Notice],
) -> dict[str, Criterion]:
    if log_likelihood is None:
        return {
            name: Criterion.absent(objections(model, regularity, name)[0])
            for name in ("aic", "bic")
        }
    n, d, by_row, se = model.n, model.d, None, None
    if not model.effects:
        by_row = model.rows.by_row(theta) if regularity.by_row is None else regularity.by_row
        se = sampling_error(by_row, None if model.rows.rows == n else model.rows.weights)
        if model.rows is not model.all_rows:
            by_row = by_row[model.distinct_row[model.weights > 0]]

    def fields(price: float) -> dict:
        return {
            "deviance": price * d - 2 * log_likelihood,
            "se": se and finite(2 * se),
            "penalty": d,
            "conditional": False if model.effects else None,
            "pointwise": None if by_row is None else -2 * by_row + price * d / n,
        }

    aic, bic = Criterion.of_loss(n=n, **fields(2)), Criterion.of_evidence(**fields(math.log(n)))
    return {
        "aic": aic.doubted(*objections(model, regularity, "aic"), *advised(too_rough, "loo")),
        "bic": bic.doubted(
            *objections(model, regularity, "bic"), *advised(too_rough, "free_energy or wbic")
        ),
    }


def _trace(problem: Problem, path: list[Array]) -> list[Step]:
    """Every step, or evenly spaced ones where all would be too many to send."""
    count = min(len(path), max(2, _TRACE_CELLS // max(len(problem.model.names), 1)))
    iterations = np.linspace(0, len(path) - 1, count).round().astype(int)
    points = np.array(path)[iterations]
    names = problem.model.own_names
    thetas = problem.theta(points)[:, problem.reported].tolist()
    return [
        Step(int(iteration), finite(height), dict(zip(names, theta, strict=True)))
        for iteration, height, theta in zip(iterations, problem.height(points), thetas, strict=True)
    ]
