"""Climbs likelihoods with kinks, walls or jumps, where Newton's method alone stalls."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from core.algebra import Expr, substitute
from core.algebra.expression import operations
from core.algebra.functions import JUMPS, log
from core.arrays import Array
from core.errors import Notice
from core.fisher import expected_information
from core.kernel.linear import Inputs
from core.kernel.rowsum import RowSum
from core.kernel.scores import score_squares
from core.kernel.surface import Surface, expand
from core.model.domains import positions_of
from core.optimize.climb import Quadratic, Summit, climb, finish_by_slopes
from core.optimize.problem import Problem

_WIDTHS = 10.0 ** -np.arange(1, 11)
_OFFSETS = np.geomspace(1e-12, 100, 130)
_DEAR_ROWS = 10_000  # from here, group effects make a Hessian cost many gradients
_MOST_CUTS = 400
_ROUGH = JUMPS | {"abs"}


class Terrain:
    """A likelihood's kinks (`abs`), walls (conditions on an argument) and jumps (comparisons)."""

    def __init__(self, problem: Problem) -> None:
        self.problem, model = problem, problem.model
        moving = [n for n in operations(model.expression, _ROUGH) if not model.inputs.is_data(n)]
        self.kinks = [node for node in moving if node.op == "abs"]
        self.walls = [n for n in moving if n.op == "barrier" and n.args[0].op in ("<", "<=")]
        walled = {wall.args[0] for wall in self.walls}
        self.jumps = [n for n in moving if n.op not in ("abs", "barrier") and n not in walled]

    def coordinates(self, features: list[Expr]) -> Array:
        model = self.problem.model
        own = model.space.coordinate[positions_of(features, model.inputs)]
        return own[(own >= 0) & (own < self.problem.size)]

    def ascend(
        self,
        start: Array,
        basis: Array,
        iterations: int = 200,
        tolerance: float = 1e-10,
        visit: Callable[[Array], None] | None = None,
    ) -> Summit:
        """As `climb`, which it is wherever the likelihood is smooth."""
        surface = self.problem.surface
        if not (self.kinks or self.walls or self.jumps):
            model = self.problem.model
            dear = bool(model.effects) and model.rows.rows >= _DEAR_ROWS
            summit = climb(surface, start, basis, iterations, tolerance, visit, dear)
            stalled = not summit.converged and summit.iterations < iterations
            return finish_by_slopes(surface, summit) if stalled else summit
        summit = climb(
            surface, start, basis, 0 if self.kinks else min(iterations, 30), tolerance, visit
        )
        if not np.isfinite(summit.value):
            return summit
        if self.kinks or (self.walls and not summit.converged):
            summit = self._sharpen(summit, visit)
        return self._leap(summit, visit) if self.jumps else summit

    def _sharpen(self, summit: Summit, visit: Callable[[Array], None] | None) -> Summit:
        """Follows the maximum of a smoothed likelihood while the smoothing is taken away."""
        point, converged = summit.point, False
        for width in _WIDTHS:
            smooth = climb(self.softened(point, width), point, summit.basis, 60, width * 1e-2)
            point = smooth.point
            converged = smooth.converged or (converged and width < 1e-6)
            if visit:
                visit(point)
        (value,) = self.problem.height(point[None])
        if value < summit.value - 1e-6:
            return summit
        _, gradient, hessian = expand(self.problem.surface, point, summit.basis)
        return Summit(point, value, gradient, hessian, summit.basis, converged)

    def softened(self, point: Array, width: float) -> Surface:
        """Kinks rounded over `width` of their usual size, and walls made logarithmic barriers."""
        model, theta = self.problem.model, self.problem.theta(point[None])
        inputs = Inputs(model.inputs.rows, model.inputs)

        def given(value: float) -> Expr:  # as data, so that every width shares one program
            return inputs.bind(np.full(inputs.rows, value))

        smooth = {}
        for kink in self.kinks:
            usual = RowSum(kink, inputs, model.weights).value(theta)[0] / model.n or 1.0
            smooth[kink] = (kink.args[0] ** 2 + given((width * usual) ** 2)) ** 0.5
        for wall in self.walls:
            below, above = wall.args[0].args
            smooth[wall] = given(width / model.n) * log(above - below)
        expression = substitute(model.expression, smooth)
        return Problem(replace(model, inputs=inputs, expression=expression)).surface

    def widths(self, point: Array) -> Array:
        """Axes about one standard error long, for a maximum against a wall."""
        summit = climb(self.softened(point, 1), point, self.problem.basis, 100, 1e-3)
        local = Quadratic.of(0 * point, np.nan_to_num(summit.hessian), summit.basis)
        return local.axes / np.sqrt(np.maximum(np.abs(local.curvatures), 1e-6))

    def information_axes(self, point: Array, scaled: Array) -> tuple[Array | None, Array]:
        """Firm and loose axes from the variance of the score, which needs no curvature."""
        model, rows = self.problem.model, self.problem.model.rows
        theta, directions = self.problem.theta(point[None])[0], self.problem.movement(point, scaled)
        information = expected_information(model, theta, directions)
        if isinstance(information, Notice):
            if model.effects or rows.rows <= scaled.shape[1] + 1:
                return None, scaled[:, :0]
            information = score_squares(rows, theta, directions)[0]
        spreads, rotation = np.linalg.eigh(np.nan_to_num(information))
        firm, axes = spreads > 1e-10 * spreads.max(initial=0), scaled @ rotation
        return axes[:, firm] / np.sqrt(spreads[firm]), axes[:, ~firm]

    def _leap(self, summit: Summit, visit: Callable[[Array], None] | None) -> Summit:
        """Scans each coordinate that moves a jump, and refits the others at its best places."""
        problem, basis = self.problem, summit.basis
        jumping = [each for each in self.coordinates(self.jumps) if basis[each].any()]
        others = problem.holding(np.array(jumping, int), basis)
        for _ in range(30):
            before = summit.value
            for coordinate in jumping:
                places = self._scan(summit.point, coordinate)
                fits = [climb(problem.surface, place, others, 30, 1e-10) for place in places]
                best = max(fits, key=lambda fit: fit.value, default=summit)
                if best.value >= summit.value - 1e-12:
                    summit = best
            joint = climb(problem.surface, summit.point, basis, 10, 1e-10)
            summit = replace(joint, converged=joint.value <= before + 1e-9)
            if visit:
                visit(summit.point)
            if summit.converged:
                break
        return summit

    def _scan(self, point: Array, coordinate: int) -> Array:
        """The highest few points along a coordinate, each in the middle of its level stretch."""
        problem, inputs = self.problem, self.problem.model.inputs
        compared = [inputs[name] for jump in self.jumps for name in sorted(jump.symbols)]
        cuts = np.unique(np.concatenate([[], *(c for c in compared if isinstance(c, np.ndarray))]))
        theta = problem.theta(point[None])
        here = np.searchsorted(cuts, theta[0, problem.positions[coordinate]])
        spaced = cuts[:: 1 + len(cuts) // _MOST_CUTS]
        cuts = np.union1d(spaced, cuts[max(here - 50, 0) : here + 50])
        theta = np.repeat(theta, max(2 * len(cuts) - 1, 0), axis=0)
        theta[:, problem.positions[coordinate]] = [*cuts, *(cuts[1:] + cuts[:-1]) / 2]
        offsets = np.concatenate([[0], _OFFSETS, -_OFFSETS]) * (abs(point[coordinate]) or 1)
        at_data = problem.locate(theta)[:, coordinate]
        values = np.unique([*at_data[np.isfinite(at_data)], *point[coordinate] + offsets])
        line = np.tile(point, (len(values), 1))
        line[:, coordinate] = values
        heights = problem.height(line)
        firsts = np.flatnonzero(np.append(True, heights[1:] != heights[:-1]))
        lasts = np.append(firsts[1:], len(values)) - 1
        line[firsts, coordinate] = (values[firsts] + values[lasts]) / 2
        far = np.abs(values[firsts] - point[coordinate]) > 1e-3 * (abs(point[coordinate]) or 1)
        order = np.argsort(-heights[firsts])
        chosen = firsts[np.unique([order[0], *order[far[order]][:4]])]
        return line[chosen[np.isfinite(heights[chosen])]]
