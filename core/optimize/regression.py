"""Least squares for a nonlinear mean, as a way to good starting points for any family.

Parameters in which the mean is linear are solved for exactly, whatever the others are (Golub and
Pereyra's variable projection). That straightens the curved valleys in which Newton's method crawls.
"""

import numpy as np
from scipy.optimize import least_squares

from core.algebra import Expr, derivative
from core.algebra.program import BY_BOTH
from core.arrays import Array
from core.distributions.law import Single
from core.kernel.rowsum import RowSum
from core.model import Model
from core.model.domains import positions_of
from core.optimize.problem import Problem

_MOST_LINEAR = 30
_FAILED = 1e100  # a residual that makes Levenberg–Marquardt step back


class Regression:
    """Fits the mean to at most `most` evenly spaced rows."""

    def __init__(self, problem: Problem, mean: Expr, target: Array, most: int) -> None:
        self.problem, model = problem, problem.model
        rows = np.flatnonzero(model.weights)
        rows = rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]
        self.mean = RowSum(mean, model.inputs, model.weights).take(rows, model.weights[rows])
        self.target, self.roots = target[rows], np.sqrt(model.weights[rows])
        self.linear = _linear_positions(self.mean, problem.joint)
        curved = np.setdiff1d(positions_of([mean], model.inputs), self.linear)
        self.curved = np.flatnonzero(np.isin(problem.positions, curved))  # as coordinates

    @classmethod
    def of(cls, problem: Problem, most: int) -> "Regression | None":
        model, law = problem.model, problem.model.law
        if not isinstance(law, Single) or model.effects or model.spec.formula or not model.response:
            return None
        roles = {law.family.argument(i).role: each for i, each in enumerate(law.arguments)}
        y = model.response.values
        if "log_location" in roles:
            mean, y = roles["log_location"], np.log(np.where(y > 0, y, np.nan))
        elif not (mean := roles.get("location") or law.mean()):  # type: ignore[assignment]
            return None
        usable = model.inputs.kind(mean) == BY_BOTH and np.isfinite(y[model.weights > 0]).all()
        return cls(problem, mean, y, most) if usable else None

    @np.errstate(all="ignore")
    def solve(self, points: Array) -> tuple[Array, Array]:
        """The points with their linear parameters solved for, and minus their mean squares."""
        theta = self.problem.theta(points)
        if len(self.linear):
            columns, rest = self._design(theta)
            lengths = np.linalg.norm(columns, axis=2, keepdims=True) + 1e-300
            columns = np.nan_to_num(columns / lengths, posinf=0, neginf=0)
            gram = columns @ columns.mT + 1e-13 * np.eye(len(self.linear))
            solved = np.linalg.solve(gram, columns @ rest[..., None]) / lengths
            theta[:, self.linear] = self._inside(solved[..., 0])
        residuals = (self.target - self.mean.pointwise(theta)) * self.roots
        squares = (residuals**2).sum(axis=1) / (self.roots @ self.roots)
        points = self._placed(points, theta, squares)
        return points, np.where(np.isfinite(points.sum(axis=1) + squares), -squares, -np.inf)

    @np.errstate(all="ignore")
    def refine(self, point: Array) -> Array:
        """The least-squares fit that Levenberg–Marquardt reaches from a point."""
        point, axes = point.copy(), np.eye(len(point))[:, self.curved]
        state: dict[str, Array] = {}

        def residuals(values: Array) -> Array:
            point[self.curved] = values
            theta = self.problem.theta(point[None])
            (columns,), (rest,) = self._design(theta)
            lengths = np.linalg.norm(columns, axis=1) + 1e-300
            if not np.isfinite(lengths.sum() + rest @ rest):
                state.clear()
                return np.full(len(rest), _FAILED)
            left, singular, right = np.linalg.svd(columns.T / lengths, full_matrices=False)
            kept = singular > 1e-13
            span = left[:, kept]
            theta[0, self.linear] = (rest @ span / singular[kept]) @ right[kept] / lengths
            state.update(values=values.copy(), theta=theta, span=span)
            return rest - span @ (rest @ span)

        def jacobian(values: Array) -> Array:  # Kaufman's approximation
            if not np.array_equal(values, state.get("values", [])):
                residuals(values)
            if not state:
                return np.zeros((len(self.target), len(values)))
            slopes = self.mean.scores(state["theta"][0], self.problem.movement(point, axes))
            slopes = np.nan_to_num(slopes * self.roots, posinf=0, neginf=0).T
            projected = state["span"] @ (state["span"].T @ slopes) - slopes
            # What the linear parameters undo leaves only rounding, which must not be followed.
            real = np.linalg.norm(projected, axis=0) > 1e-12 * np.linalg.norm(slopes, axis=0)
            return projected * real

        values = point[self.curved]
        if 0 < len(values) <= len(self.target) and np.isfinite(values).all():
            tight = {"ftol": 1e-11, "xtol": 1e-14, "gtol": 1e-14, "max_nfev": 120}
            values = least_squares(
                residuals, values, jacobian, method="lm", x_scale="jac", **tight
            ).x
        left = residuals(values)
        if not state:
            return point
        state["theta"][:, self.linear] = self._inside(state["theta"][:, self.linear])
        squares = np.array([left @ left / (self.roots @ self.roots)])
        return self._placed(point[None], state["theta"], squares)[0]

    def _design(self, theta: Array) -> tuple[Array, Array]:
        """Weighted columns of the linear parameters, and what they have to explain."""
        count = len(self.linear)
        units = np.repeat(theta[:, None], count + 1, axis=1)
        units[:, :, self.linear] = np.eye(count + 1, count)
        means = self.mean.pointwise(units.reshape(-1, theta.shape[1]))
        means = means.reshape(len(theta), count + 1, -1)
        return (means[:, :-1] - means[:, -1:]) * self.roots, (
            self.target - means[:, -1]
        ) * self.roots

    def _inside(self, values: Array) -> Array:
        model = self.problem.model
        lower, upper = model.lower[self.linear], model.upper[self.linear]
        nearest = np.clip(values, lower, upper)
        inwards = 1e-3 * np.fmin(np.abs(nearest - values) + 1e-9 * np.abs(nearest), upper - lower)
        return nearest + inwards * (1.0 * (values <= lower) - (values >= upper))

    def _placed(self, points: Array, theta: Array, squares: Array) -> Array:
        """The points with the linear parameters of `theta`, and a scale to suit the residuals."""
        changed, model = self.linear, self.problem.model
        if (scale := scale_position(model)) is not None:
            theta[:, scale] = np.sqrt(np.maximum(squares, 1e-200))
            changed = np.append(changed, scale)
        moved = np.where(
            np.isin(self.problem.positions, changed), self.problem.locate(theta), points
        )
        return np.where(np.isfinite(moved), moved, points)


def scale_position(model: Model) -> int | None:
    """Where in theta the scale of the errors is, if it is one parameter by itself."""
    if isinstance(law := model.law, Single):
        for i, argument in enumerate(law.arguments):
            source = model.inputs.get(argument.name)
            if law.family.argument(i).role in ("scale", "log_scale") and isinstance(source, int):
                return source
    return None


def _linear_positions(mean: RowSum, joint: Array) -> Array:
    """A set of parameters in which the mean is jointly linear."""
    reads = {
        name: {source} if isinstance(source, int) else set(source.parameters.tolist())
        for name, source in mean.variables.items()
    }
    slopes = {name: derivative(mean.expression, name) for name in reads}
    # A comparison has no slope, yet the mean is far from linear in what it compares.
    needs = {
        name: set().union(*(reads.get(other, ()) for other in slope.symbols))
        if slope.symbols or slope.number
        else reads[name]
        for name, slope in slopes.items()
    }
    barred, linear = set(joint.tolist()), set[int]()
    barred.update(*(reads[name] & needs[name] for name in reads))
    for position in sorted(set().union(*reads.values())):
        needed = set().union(*(needs[name] for name in reads if position in reads[name]))
        if position not in barred and not needed & linear and len(linear) < _MOST_LINEAR:
            linear.add(position)
            barred |= needed
    return np.array(sorted(linear), int)
