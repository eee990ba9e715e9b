"""What a search has to tell the user, beyond what its finding means."""

from collections.abc import Iterator

from core.arrays import Array
from core.description import laplace_notice
from core.distributions.law import Mixture
from core.errors import Notice
from core.groups.quadrature import gains, is_correctable
from core.model import Model
from core.optimize.check import Finding
from core.optimize.driver import Search
from core.optimize.estimates import Estimate
from core.optimize.outcome import names_of
from core.optimize.problem import Problem

_LAPLACE_ERROR = 2  # in deviance: what AIC charges for a parameter


def approximation_notices(problem: Problem, point: Array) -> tuple[list[Notice], list[Notice]]:
    """The warning of Laplace's approximation, and the same again if it spoils the criteria."""
    if not (problem.marginal and problem.approximate):
        return [], []
    joint = problem.marginal.joint
    error = 2 * float(gains(joint, point[None]).sum()) if is_correctable(joint) else None
    notices = [laplace_notice("the estimates, the log-likelihood, aic and bic", error)]
    return notices, notices if abs(error or 0) > _LAPLACE_ERROR else []


def search_doubts(model: Model, found: Search) -> Iterator[Notice]:
    if found.hurried:
        yield Notice(
            "time_limit",
            "Time ran out before every start was tried, so there may be a higher maximum. Raise"
            " sampler.max_seconds.",
        )
    if found.passed_spike:
        mixture = isinstance(model.law, Mixture)
        cause = "a component collapses onto" if mixture else "the density piles up on"
        yield Notice(
            "component_collapse" if mixture else "unbounded_likelihood",
            f"The likelihood is unbounded where {cause} a few rows. This fit is the highest sound"
            " maximum that was found away from there.",
        )


def remarks(
    problem: Problem,
    found: Search,
    finding: Finding,
    derived: dict[str, Estimate],
    omitted: bool,
) -> Iterator[Notice]:
    """What is worth knowing, but casts no doubt on the maximum."""
    model = problem.model
    if len(model.aliased):
        yield Notice(
            "collinear",
            f"Dropped as collinear with earlier terms: {names_of(problem, model.aliased)}.",
        )
    if found.gain and model.has_start:
        yield Notice(
            "better_maximum",
            "The given start did not lead to the highest maximum; a restart found this one. Set"
            " 'restarts' to 0 to see where the start leads.",
        )
    elif found.rival is not None and not model.has_start:
        yield Notice(
            "several_maxima",
            f"The likelihood has other maxima, the next {found.rival:.3g} lower. This is the"
            " highest that was found; more 'restarts' or a rough 'start' may show a higher one.",
        )
    if found.run.handed_over > 0.01:
        yield Notice(
            "finished_by_newton",
            f"The method stopped {found.run.handed_over:.3g} below the maximum log-likelihood, and"
            " Newton steps finished the climb.",
        )
    if finding.kind == "kink":
        yield Notice(
            "non_smooth",
            "The likelihood has corners, so there is no observed information: standard errors come"
            " from the variance of the score. As with a median, nearby values may fit as well.",
        )
    if omitted:
        message = (
            "Parameters on a boundary have no interval here, as these would be slow to find. Ask"
            " /v1/mle with 'interval' set to 'profile'."
        )
        yield Notice("intervals_omitted", message)
    for name in (name for name, each in derived.items() if each.estimate is None):
        yield Notice("derived_undefined", f"'{name}' has no finite and unique value at this fit.")
