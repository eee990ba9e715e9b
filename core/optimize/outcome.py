"""What a finding means for each parameter, and how to tell the user."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from core.arrays import Array
from core.distributions.law import Mixture
from core.errors import Notice, listed
from core.model.shape import single_peaked
from core.optimize.check import Finding, classifies
from core.optimize.problem import Problem

_MOST_NAMED = 12
_ADVICE = {
    "saddle": "The optimizer stopped at a saddle or a minimum: the likelihood still curves upwards"
    " along {}. Start elsewhere, or leave out 'learning_rate'.",
    "stalled": "The optimizer stopped short of a maximum; the likelihood still rises along {}."
    " Lower 'tolerance' if you set one, give a better 'start', or simplify the model.",
    "iteration_limit": "The optimizer reached its iteration limit while {} had not settled. Raise"
    " 'max_iterations', lower a 'learning_rate' whose steps overshoot, or use the method 'auto'.",
    "diverged": "The iteration diverged, mainly in {}: its next step left the likelihood's range or"
    " did not exist. Lower 'learning_rate', leave it out, or start nearer.",
    "wall": "The maximum is on a boundary: {} cannot move further without making some row"
    " impossible. There are no standard errors there.",
}


@dataclass(frozen=True)
class Outcome:
    """The arrays have one entry for each of the model's parameters."""

    theta: Array  # at the very ends of their ranges where they belong there, even if infinite
    unknown: Array  # which have no finite or no unique estimate
    at_end: Array
    converged: bool
    log_likelihood: float | None
    doubts: list[Notice]  # the causes that also undermine AIC and BIC, gravest first


def interpret(problem: Problem, finding: Finding, theta: Array) -> Outcome:
    model, kind = problem.model, finding.kind
    theta, at_end = _to_ends(problem, finding, theta)
    loose = np.zeros(len(theta), bool)
    if finding.loose is not None:
        loose = undetermined(finding, lambda axes: problem.movement(finding.point, axes))
        loose &= ~(at_end & ((theta == model.lower) | (theta == model.upper)))
        loose |= _hangs_on_the_approach(problem, finding)
        at_end &= ~loose
    if kind == "unbounded":
        loose[problem.positions[finding.culprits] if finding.scaled is not None else ...] = True
    unknown = loose | np.isinf(theta)
    unknown[model.aliased] = True
    doubts = [] if finding.regular else list(_causes(problem, finding, theta, loose, at_end))
    exists = kind != "unbounded" and all(doubt.code != "separation" for doubt in doubts)
    converged = kind in ("maximum", "kink", "wall")
    return Outcome(theta, unknown, at_end, converged, finding.value if exists else None, doubts)


def undetermined(finding: Finding, movement: Callable[[Array], Array]) -> Array:
    """Which quantities move along the loose axes. `movement` gives quantities × directions."""
    assert finding.loose is not None
    assert finding.scaled is not None
    along, in_all = (np.linalg.norm(movement(m), axis=1) for m in (finding.loose, finding.scaled))
    return along > 1e-4 * in_all


def names_of(problem: Problem, positions: Array) -> str:
    return listed(positions.tolist(), _MOST_NAMED, lambda at: f"'{problem.model.names[at]}'")


@np.errstate(all="ignore")
def _to_ends(problem: Problem, finding: Finding, theta: Array) -> tuple[Array, Array]:
    """Sends the coordinates that belong at an end further, and sees where the parameters go."""
    model, at_end = problem.model, np.zeros(len(theta), bool)
    if finding.ends is None or not finding.ends.any():
        return theta, at_end
    near, far = problem.theta(finding.point + np.outer([0, 10], finding.ends))
    at_end[problem.positions[finding.ends != 0]] = True
    limits = np.where(np.abs(far) > 1e3 * np.abs(near), np.sign(far) * np.inf, np.nan)
    for bound in (model.lower, model.upper):
        closing = np.abs(far - bound) <= 1e-2 * np.abs(near - bound) + 1e-15 * np.abs(bound)
        limits = np.where(closing & np.isfinite(bound), bound, limits)
    reached = ~np.isnan(limits) & np.isin(np.arange(len(theta)), problem.reported)
    return np.where(reached, limits, theta), at_end | reached


def _hangs_on_the_approach(problem: Problem, finding: Finding) -> Array:
    """A correlation between vanishing sds takes any value, by which of them vanishes faster."""
    hangs = np.zeros(len(problem.model.names), bool)
    correlations = problem.joint[problem.model.lower[problem.joint] == -1]
    if finding.ends is not None and len(correlations):
        further = finding.point + 40 * np.diag(finding.ends)
        hangs[correlations] = np.ptp(problem.theta(further)[:, correlations], axis=0) > 1e-3
    return hangs


def _causes(
    problem: Problem, finding: Finding, theta: Array, loose: Array, at_end: Array
) -> Iterator[Notice]:
    model, kind, law = problem.model, finding.kind, problem.model.law
    culprits = names_of(problem, problem.positions[finding.culprits])
    drifting = names_of(problem, np.flatnonzero(loose))
    if kind in _ADVICE:
        code = {"stalled": "not_converged", "wall": "boundary"}.get(kind, kind)
        yield Notice(code, _ADVICE[kind].format(culprits))
    elif kind == "unbounded" and isinstance(law, Mixture):
        yield Notice(
            "component_collapse",
            f"A component collapses onto a few rows through {culprits}, so the likelihood is"
            " unbounded, and no sound maximum was found. Use fewer components, share or bound"
            " their scales, or use the posterior.",
        )
    elif kind == "unbounded":
        yield Notice(
            "unbounded_likelihood",
            f"The likelihood is unbounded through {culprits}, as when the model fits some rows"
            " exactly. Add rows, simplify the model, or give 'bounds'.",
        )
    elif kind == "asymptote" and classifies(model):
        extent, rows = ("Complete", "all") if finding.value > -1e-4 else ("Partial", "some")
        yield Notice(
            "separation",
            f"{extent} separation: {rows} outcomes can be predicted perfectly, so there is no"
            f" finite and unique estimate of {drifting}. Merge or drop the terms at fault, or"
            " use the posterior.",
        )
    elif kind == "asymptote":
        yield Notice(
            "infinite_estimate",
            f"There is no finite estimate of {drifting}: the likelihood levels off only at"
            " infinity, as when a term separates the zero counts, or a curve never bends within"
            " the data. The log-likelihood is that limit. Simplify the model, or use the"
            " posterior.",
        )
    elif loose.any():
        code, cause = "flat_direction", "the likelihood is flat in some direction"
        if single_peaked(model) and not (at_end.any() or model.effects):
            code, cause = "collinear", "their terms are collinear, so the likelihood is flat"
        yield Notice(
            code,
            f"There is no unique estimate of {drifting}: {cause}. Fix or remove one of them, or"
            " ask in 'derived' for the combination that the data does identify.",
        )
    if len(ended := np.flatnonzero(at_end)):
        places = ", ".join(f"{theta[position]:g}" for position in ended[:_MOST_NAMED])
        correlations = (model.lower[ended] == -1) & np.isin(ended, problem.joint)
        singular = ", where the correlation matrix is singular" * bool(correlations.any())
        yield Notice(
            "boundary",
            f"The maximum is on a boundary, with {names_of(problem, ended)} at {places}{singular}."
            " A standard error has no meaning there, and the others treat that value as known.",
        )
    if len(finding.stepped):
        yield Notice(
            "non_smooth",
            f"The likelihood has steps or corners in"
            f" {names_of(problem, problem.positions[finding.stepped])}, so nearby values may fit"
            " equally well. There is no standard error, and the others treat the value as known.",
        )
