"""The one check that follows every optimizer: what kind of point has it reached?"""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from core.arrays import Array
from core.distributions.law import Single
from core.kernel.scores import scores
from core.model import Model
from core.model.shape import is_log_concave, scale_position, single_peaked
from core.optimize.axes import polish, regular_axes, restandardise, settle, split_axes
from core.optimize.climb import Quadratic, Summit, climb
from core.optimize.edges import survey
from core.optimize.probes import COARSE, NEGLIGIBLE, reach, rounding
from core.optimize.problem import Problem
from core.optimize.rough import Terrain
from core.optimize.run import Run
from core.optimize.spikes import piles_up, spurious, unbounded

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
_CLASSIFIERS = ("bernoulli", "binomial", "ordinal", "categorical")
_ROUNDING = 1e-15  # of one observation's log-likelihood, which its weight multiplies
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

    @property
    def regular(self) -> bool:
        """Whether it is plainly a smooth and strict maximum, with `firm` for all its axes."""
        return self.kind == "maximum" and self.loose is None


def check(terrain: Terrain, run: Run, exact: bool) -> Finding:
    """With `exact`, the point is judged as it stands, and not improved."""
    problem, summit = terrain.problem, run.summit
    if run.stop == "finished" and not exact:
        return _examine(terrain, summit)
    local = _quadratic(summit)
    if local and local.decrement <= NEGLIGIBLE and not local.concave:
        return Finding(
            "saddle", summit.point, summit.value, culprits=_blame(local.axes[:, 0], local)
        )
    # A run that stopped short may have had no maximum to reach.
    onward = _examine(terrain, terrain.ascend(summit.point, problem.basis))
    if onward.kind in ("asymptote", "unbounded") and run.stop != "diverged":
        return onward
    if summit.converged and onward.value <= summit.value + 2 * NEGLIGIBLE:
        return replace(onward, point=summit.point, value=summit.value)
    return _unfinished(summit, "stalled" if run.stop == "finished" else run.stop)


def _examine(terrain: Terrain, summit: Summit) -> Finding:
    problem = terrain.problem
    if unbounded(problem, summit) or spurious(problem, summit.point):
        return _spike(terrain, summit)
    if (axes := regular_axes(problem, summit)) is not None:
        point, axes = settle(problem, summit, axes)
        return Finding("maximum", point, summit.value, axes)
    for _ in range(6):
        point, ends = survey(problem, summit.point, problem.bounded)
        basis = problem.holding(np.flatnonzero(ends))
        onward = terrain.ascend(point, basis)
        # At a corner a component sits on a row, so a collapse is in line with a sound maximum.
        if terrain.kinks and summit.converged and spurious(problem, onward.point):
            return _irregular(terrain, summit)
        before, summit = summit.value, onward
        if summit.value <= before + NEGLIGIBLE:
            break
    if unbounded(problem, summit):
        return _spike(terrain, summit)
    return replace(_irregular(terrain, summit), ends=ends)


def _irregular(terrain: Terrain, summit: Summit) -> Finding:
    """A summit that is not plainly a smooth and strict maximum within its basis."""
    problem, point, basis = terrain.problem, summit.point, summit.basis
    model, stepped = problem.model, _NONE
    if terrain.jumps and regular_axes(problem, summit) is None:
        stepped = terrain.coordinates(terrain.jumps)
        basis = problem.holding(stepped, basis)
    scaled = reach(problem, point, basis, 0.1)
    if terrain.kinks and summit.converged:
        firm, loose = terrain.information_axes(point, scaled)
        return Finding("kink", point, summit.value, firm, loose, scaled, stepped=stepped)
    if terrain.walls and summit.converged:
        steps = 1e-4 * Quadratic.of(0 * point, summit.hessian, summit.basis).axes.T
        blocked = np.isinf(problem.height(np.vstack([point + steps, point - steps])))
        if blocked.any():
            return Finding("wall", point, summit.value, culprits=terrain.coordinates(terrain.walls))
    # A batch rounds otherwise than one point does, which the last bits within it cannot show.
    noise = rounding(problem, point) + abs(problem.height(np.array([point] * 2))[0] - summit.value)
    noise = max(noise, _ROUNDING * model.n) if np.isfinite(noise) else 0.0
    firm, loose = split_axes(problem, point, scaled, noise)
    firm = restandardise(problem, point, firm)
    polished, promised = polish(problem, point, firm)
    (value,) = problem.height(polished[None])
    slack = NEGLIGIBLE + 10 * noise
    drifting = np.abs(summit.gradient @ loose).max(initial=0) > 1e-3
    # A density that has lost its digits, as at a huge shape, can make any direction look level.
    blurred = loose.size and noise > COARSE and not (model.law and model.law.discrete)
    settled = promised <= slack and value >= summit.value - slack
    if blurred or not settled or (drifting and not summit.converged):
        return _unfinished(summit, "stalled")
    firm = restandardise(problem, polished, firm)
    finding = Finding("maximum", polished, value, firm, loose, scaled, stepped=stepped)
    if _separated(problem, finding, loose):
        # In a predictor such as k (x − m), the curvature in m depends on how far k has run.
        return replace(finding, kind="asymptote", firm=firm if single_peaked(model) else None)
    receding = _recedes(terrain, finding, firm, loose, scaled)
    return replace(finding, kind="asymptote") if receding else finding


def classifies(model: Model) -> bool:
    return isinstance(model.law, Single) and model.law.family.name.startswith(_CLASSIFIERS)


def _separated(problem: Problem, finding: Finding, loose: Array) -> bool:
    """Whether the loose directions move the log-odds of outcomes that are already certain."""
    model = problem.model
    if not loose.size or model.effects or not classifies(model):
        return False
    theta = problem.theta(finding.point[None])
    (misses,) = -model.rows.pointwise(theta)
    (slopes,) = scores(model.rows, theta, problem.movement(finding.point, loose)[None])
    moved = (misses < NEGLIGIBLE) & (np.abs(slopes).max(axis=0) > 1e-3 * misses)
    return bool(moved.any() or misses.max() < NEGLIGIBLE)


def _recedes(terrain: Terrain, finding: Finding, firm: Array, loose: Array, scaled: Array) -> bool:
    """Whether the loose directions lead to infinity, rather than along a level ridge."""
    problem, point = terrain.problem, finding.point
    if not loose.size:
        return False
    model = problem.model
    if model.spec.formula and single_peaked(model) and not model.effects:
        coefficients = np.isinf(model.lower[problem.positions])
        lengths = np.linalg.norm(scaled[coefficients], axis=1, keepdims=True)
        # With collinear columns dropped, nothing else leaves a coefficient loose.
        return bool((np.abs(loose[coefficients]) > 1e-4 * lengths).any())
    within = np.linalg.pinv(scaled, rcond=0)
    outwards = loose @ ((within @ loose).T @ (within @ point))

    def drop(share: float) -> float:
        reached = climb(problem.surface, point + share * outwards, firm, 30).value
        return finding.value - reached if np.isfinite(reached) else np.inf

    return drop(0.5) < 10 * NEGLIGIBLE < drop(-1 if single_peaked(model) else -0.98)


def _spike(terrain: Terrain, summit: Summit) -> Finding:
    problem = terrain.problem
    suspects = problem.bounded if len(problem.bounded) else np.arange(problem.size)
    travelled = np.abs(summit.point - problem.start)[suspects]
    culprits = suspects[travelled >= travelled.max() / 2]
    finding = Finding("unbounded", summit.point, np.inf, culprits=culprits)
    if scale_position(problem.model) not in problem.positions[culprits]:
        return finding
    if not is_log_concave(problem.model) and piles_up(problem, summit.point):
        return finding  # other rows would have done as well
    # A perfect fit still determines the mean, which shows once the scale is held above 0.
    point, basis = summit.point.copy(), problem.holding(culprits)
    point[culprits] = problem.start[culprits] - 7
    rest = _irregular(terrain, terrain.ascend(point, basis))
    return replace(finding, point=rest.point, loose=rest.loose, scaled=rest.scaled)


def _quadratic(summit: Summit) -> Quadratic | None:
    gradient = summit.gradient
    known = np.isfinite(summit.hessian).all() and np.isfinite(gradient).all()
    return Quadratic.of(gradient, summit.hessian, summit.basis) if known else None


def _unfinished(summit: Summit, kind: Kind) -> Finding:
    local = _quadratic(summit)
    culprits = _blame(local.steps(np.zeros(1))[0], local) if local else np.arange(len(summit.point))
    return Finding(kind, summit.point, summit.value, culprits=culprits)


def _blame(step: Array, local: Quadratic) -> Array:
    """The coordinates that a step moves the most, each on its own scale."""
    moved = np.abs(step) / (np.linalg.norm(local.axes, axis=1) + 1e-300)
    return np.flatnonzero(moved >= moved.max() / 3)
