"""The one check that follows every optimizer: what kind of point has it reached?"""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from core.arrays import Array
from core.optimize.axes import polish, regular_axes, restandardise, split_axes
from core.optimize.climb import Quadratic, Summit, climb
from core.optimize.edges import survey
from core.optimize.probes import NEGLIGIBLE, reach, rounding
from core.optimize.regression import scale_position
from core.optimize.rough import Terrain
from core.optimize.run import Run
from core.optimize.spikes import spurious, unbounded

Kind = Literal[
    "maximum",
    "kink",  # a maximum, at which the likelihood has no second derivative
    "wall",  # a maximum against a condition that joins parameters and data
    "asymptote",  # the likelihood levels off only at infinity
    "unbounded",
    "saddle",
    "stalled",
    "iteration_limit",
    "diverged",
]
_NONE = np.empty(0, int)


@dataclass(frozen=True)
class Finding:
    """Each matrix has directions as its columns."""

    kind: Kind
    point: Array
    value: float
    firm: Array | None = None  # independent, and one standard error long
    loose: Array | None = None  # those that the data does not determine
    scaled: Array | None = None  # all that were examined, at lengths comparable with `loose`
    ends: Array | None = None  # −1 or 1 for each coordinate at an end of its range
    culprits: Array = field(default_factory=lambda: _NONE)  # the coordinates that `kind` is about
    stepped: Array = field(default_factory=lambda: _NONE)  # the coordinates that move a jump


def check(terrain: Terrain, run: Run, exact: bool) -> Finding:
    """With `exact`, the point is judged as it stands, and not improved."""
    problem, summit = terrain.problem, run.summit
    if run.stop == "finished" and not exact:
        return _examine(terrain, summit)
    local = _quadratic(terrain, summit)
    if local and local.decrement <= NEGLIGIBLE and not local.concave:
        rising = np.abs(local.axes[:, 0]) * np.sqrt(np.abs(np.diagonal(_hessian(terrain, summit))))
        culprits = np.flatnonzero(rising > 0.3 * rising.max()) if rising.any() else local.axes[:, 0].nonzero()[0]
        return Finding("saddle", summit.point, summit.value, culprits=culprits)
    # A run that stopped short may have had no maximum to reach.
    onward = _examine(terrain, terrain.ascend(summit.point, problem.basis))
    if onward.kind in ("asymptote", "unbounded") and run.stop != "diverged":
        return onward
    if summit.converged and onward.value <= summit.value + 2 * NEGLIGIBLE:
        return replace(onward, point=summit.point, value=summit.value)
    return _unfinished(terrain, summit, "stalled" if run.stop == "finished" else run.stop)


def _examine(terrain: Terrain, summit: Summit) -> Finding:
    problem = terrain.problem
    if unbounded(problem, summit.point, summit.value, summit.converged) or spurious(
        problem, summit.point
    ):
        return _spike(terrain, summit)
    if (axes := regular_axes(problem, summit)) is not None:
        point = polish(problem, summit.point, axes)[0]
        gradient = problem.surface.gradient(summit.point[None])[1][0] if problem.model.n < 1e4 else 0 * point
        if np.abs(gradient @ axes).max(initial=0) > 1e-8:
            axes = restandardise(problem, point, axes)
        return Finding("maximum", point, summit.value, axes)
    for _ in range(6):
        point, ends = survey(problem, summit.point, problem.bounded)
        basis = problem.holding(np.flatnonzero(ends))
        before, summit = summit.value, terrain.ascend(point, basis)
        if summit.value <= before + NEGLIGIBLE:
            break
    if unbounded(problem, summit.point, summit.value, summit.converged):
        return _spike(terrain, summit)
    return replace(_irregular(terrain, summit), ends=ends)


def _irregular(terrain: Terrain, summit: Summit) -> Finding:
    """A summit that is not plainly a smooth and strict maximum within its basis."""
    problem, point, basis = terrain.problem, summit.point, summit.basis
    stepped = _NONE
    if terrain.jumps and regular_axes(problem, summit) is None:
        stepped = terrain.coordinates(terrain.jumps)
        basis = problem.holding(stepped, basis)
    scaled, noise = reach(problem, point, basis, 0.1), rounding(problem, point)
    if terrain.kinks and summit.converged:
        firm, loose = terrain.score_axes(point, scaled)
        return Finding("kink", point, summit.value, firm, loose, scaled, stepped=stepped)
    if terrain.walls and summit.converged:
        steps = 1e-4 * Quadratic.of(0 * point, summit.hessian, summit.basis).axes.T
        blocked = np.isinf(problem.height(np.vstack([point + steps, point - steps])))
        if blocked.any():
            return Finding("wall", point, summit.value, culprits=terrain.coordinates(terrain.walls))
    noise = noise if np.isfinite(noise) else 0.0
    firm, loose = split_axes(problem, point, scaled, noise)
    firm = restandardise(problem, point, firm)
    polished, promised = polish(problem, point, firm)
    (value,) = problem.height(polished[None])
    slack = NEGLIGIBLE + 10 * noise
    drifting = np.abs(problem.surface.gradient(point[None])[1][0] @ loose).max(initial=0) > 1e-3
    if not (promised <= slack and value >= summit.value - slack) or (drifting and not summit.converged):
        return _unfinished(terrain, summit, "stalled")
    firm = restandardise(problem, polished, firm)
    finding = Finding("maximum", polished, value, firm, loose, scaled, stepped=stepped)
    return replace(finding, kind="asymptote") if _recedes(terrain, finding) else finding


def _recedes(terrain: Terrain, finding: Finding) -> bool:
    """Whether the loose directions lead to infinity, rather than along a level ridge."""
    problem, point, loose, scaled = terrain.problem, finding.point, finding.loose, finding.scaled
    assert loose is not None and scaled is not None and finding.firm is not None
    if not loose.size:
        return False
    within = np.linalg.pinv(scaled, rcond=0)
    outwards = loose @ ((within @ loose).T @ (within @ point))

    def drop(share: float) -> float:
        reached = climb(problem.surface, point + share * outwards, finding.firm, 30).value
        return finding.value - reached if np.isfinite(reached) else np.inf

    return drop(0.5) < 10 * NEGLIGIBLE < max(drop(-0.9), drop(-0.999) * (not finding.firm.size))


def _spike(terrain: Terrain, summit: Summit) -> Finding:
    problem = terrain.problem
    suspects = problem.bounded if len(problem.bounded) else np.arange(problem.size)
    travelled = np.abs(summit.point - problem.start)[suspects]
    culprits = suspects[travelled >= travelled.max() / 2]
    finding = Finding("unbounded", summit.point, np.inf, culprits=culprits)
    if scale_position(problem.model) not in problem.positions[culprits]:
        return finding
    # A perfect fit still determines the mean, which shows once the scale is held above 0.
    point, basis = summit.point.copy(), problem.holding(culprits)
    point[culprits] = problem.start[culprits] - 7
    rest = _irregular(terrain, terrain.ascend(point, basis))
    return replace(finding, point=rest.point, loose=rest.loose, scaled=rest.scaled)


def _hessian(terrain: Terrain, summit: Summit) -> Array:
    return terrain.problem.surface.hessian(summit.point, np.eye(len(summit.point)))


def _quadratic(terrain: Terrain, summit: Summit) -> Quadratic | None:
    gradient = terrain.problem.surface.gradient(summit.point[None])[1][0]
    known = np.isfinite(summit.hessian).all() and np.isfinite(gradient).all()
    return Quadratic.of(gradient, summit.hessian, summit.basis) if known else None


@np.errstate(all="ignore")
def _unfinished(terrain: Terrain, summit: Summit, kind: Kind) -> Finding:
    """Blames the coordinates that Newton's step would move the most standard errors."""
    blame = np.ones(len(summit.point))
    if local := _quadratic(terrain, summit):
        errors = np.sqrt(local.axes**2 @ (1 / np.maximum(np.abs(local.curvatures), 1e-14)))
        blame = np.nan_to_num(np.abs(local.steps(np.zeros(1))[0]) / errors)
    culprits = np.flatnonzero(blame >= blame.max() / 2)
    return Finding(kind, summit.point, summit.value, culprits=culprits)
