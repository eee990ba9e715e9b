"""Least squares for a nonlinear mean, as a way to good starting points for any family.

Parameters in which the mean is linear are solved for exactly, whatever the others are (Golub and
Pereyra's variable projection). That straightens the curved valleys in which Newton's method crawls.
"""

from collections.abc import Callable
from copy import copy

import numpy as np

from core.algebra import Expr, derivative, multiply
from core.algebra.program import BY_BOTH, BY_ROW
from core.arrays import Array
from core.distributions.law import Single
from core.kernel.bound import Kernel
from core.kernel.rowsum import RowSum
from core.kernel.scores import scores, slopes
from core.model import Model
from core.model.domains import positions_of
from core.model.shape import has_normal_errors, scale_position, single_peaked
from core.optimize.marquardt import minimise_squares
from core.optimize.problem import Problem

_MOST_LINEAR = 30
_FAINTEST = 1e-160
_ROWS, _SCREENING_ROWS = 2_000, 256


class Regression:
    """Fits the mean to at most 2,000 evenly spaced `rows` of the `whole`."""

    def __init__(self, problem: Problem, mean: Expr, target: Array, scale: Expr | None) -> None:
        """Rows are weighted by the factors of the errors' `scale` that are data."""
        self.problem, model = problem, problem.model
        factors, inputs = scale.factors if scale else (), model.inputs
        known = [each for each in factors if inputs.kind(each) == BY_ROW]
        self._is_weighted = bool(known)
        weights = _by_precision(model, multiply(*known)) if known else model.weights
        even = all(inputs.kind(each) != BY_BOTH for each in factors) and not model.spec.censored
        self.is_exact = even and has_normal_errors(model)  # whether it is the likelihood's own fit
        self.whole, self._whole_target = RowSum(mean, inputs, weights), target
        if not weights.all():
            (fitted,) = weights.nonzero()
            self.whole = self.whole.take(fitted, weights[fitted])
            self._whole_target = target[fitted]
        self.linear = _linear_positions(self.whole, problem.joint)
        self._space_evenly(_ROWS)
        is_curved, self._is_placed = np.zeros((2, len(model.names)), bool)
        is_curved[positions_of([mean], model.inputs)] = True
        is_curved[self.linear], self._is_placed[self.linear] = False, True
        (self.curved,) = is_curved[problem.positions].nonzero()  # as coordinates
        self._scale = scale_position(model)
        if self._scale is not None:
            self._is_placed[self._scale] = True

    @classmethod
    def of(cls, problem: Problem) -> "Regression | None":
        model, law = problem.model, problem.model.law
        if not isinstance(law, Single) or model.effects or model.spec.formula or not model.response:
            return None
        roles = {law.family.argument(i).role: each for i, each in enumerate(law.arguments)}
        y = model.response.values
        if "log_location" in roles:
            mean, y = roles["log_location"], np.log(np.where(y > 0, y, np.nan))
        elif not (mean := roles.get("location") or law.mean()):  # type: ignore[assignment]
            return None
        elif mean.op == "exp" and law.discrete and not single_peaked(model) and _ample(y):
            mean, y = mean.args[0], np.log(y + 0.5)  # within the link, more parameters are linear
        usable = model.inputs.kind(mean) == BY_BOTH and np.isfinite(y[model.weights > 0]).all()
        scale = roles.get("scale") or roles.get("log_scale")
        return cls(problem, mean, y, scale) if usable else None

    def screen(self) -> "Regression":
        """The same on few enough rows to try thousands of points."""
        if self.mean.rows <= 1.5 * _SCREENING_ROWS:
            return self
        (screen := copy(self))._space_evenly(_SCREENING_ROWS)
        return screen

    def sampled(self, chances: Array, rng: np.random.Generator) -> "Regression":
        """The same on rows of the whole that are drawn by their chances, and stand for all."""
        (rows,) = (rng.random(len(chances)) < chances).nonzero()
        (sampled := copy(self))._use(rows, self.whole.weights[rows] / chances[rows])
        return sampled

    def clipped(self) -> "Regression | None":
        """The same with its far responses drawn in, if they hold much of the sum of squares."""
        low, high = np.quantile(self.target, [0.1, 0.9], method="nearest")
        target = self._whole_target.clip(low - (high - low) / 2, high + (high - low) / 2)
        if not 0 < target.var() < self._whole_target.var() * 2 / 3:
            return None
        (clipped := copy(self))._whole_target, clipped.target = target, target[self.rows]
        return clipped

    def _space_evenly(self, most: int) -> None:
        rows = np.linspace(0, self.whole.rows - 1, min(most, self.whole.rows)).astype(int)
        self._use(rows, self.whole.weights[rows])

    def _use(self, rows: Array, weights: Array) -> None:
        self.mean = self.whole if len(rows) == self.whole.rows else self.whole.take(rows, weights)
        self.rows, self.target = rows, self._whole_target[rows]
        self.roots = np.sqrt(self.mean.weights)
        # A linear parameter's column is the mean's slope by a variable, times how that moves.
        basis = np.eye(len(self.problem.model.names))[:, self.linear]
        outputs, self._terms = [self.mean.expression], list[tuple[int, int, Array]]()
        for name, source in self.mean.variables.items():
            moves = slopes(source, basis) * self.roots
            if moved := np.flatnonzero(moves.any(axis=1)).tolist():
                self._terms += [(column, len(outputs), moves[column]) for column in moved]
                outputs.append(derivative(self.mean.expression, name))
        self._kernel = Kernel(outputs, self.mean.inputs)

    @np.errstate(all="ignore")
    def standard_residuals(self, point: Array) -> Array:
        """Of the whole. Unless the errors have a scale of their own, their variance is taken to go
        with whichever power of the mean suits best, as for counts or amounts."""
        mean, weights = self.whole.by_row(self.problem.theta(point[None])[0]), self.whole.weights
        varies = self._scale is None and not self._is_weighted and mean.min() > 0
        shapes = mean ** np.arange(3)[:, None] if varies else np.ones((1, 1))
        residuals = self._whole_target - mean
        variances = shapes * (residuals**2 / shapes @ weights)[:, None] / weights.sum()
        best = (np.log(variances) @ weights).argmin() if varies else 0
        return residuals / np.sqrt(variances[best])

    def residuals(self, points: Array) -> Array:
        """Weighted, as points × rows."""
        return (self.target - self.mean.pointwise(self.problem.theta(points))) * self.roots

    def nats(self, scores: Array) -> Array:
        """The scores of `solve` as log-likelihoods under normal errors, up to a constant."""
        return -self.mean.weights.sum() / 2 * np.log(1e-300 - scores)

    @np.errstate(all="ignore")
    def solve(self, points: Array) -> tuple[Array, Array]:
        """The points with their linear parameters solved for, and minus their mean squares."""
        theta = self.problem.theta(points)
        if len(self.linear):
            columns, rest = self.design(theta)
            gram = columns @ columns.mT
            lengths = _lengths(gram.diagonal(axis1=1, axis2=2))[..., None]
            gram = _finite(gram / lengths / lengths.mT) + 1e-13 * np.eye(len(self.linear))
            solved = np.linalg.solve(gram, columns @ rest[..., None] / lengths) / lengths
            theta[:, self.linear] = self._inside(solved[..., 0])
            residuals = rest - (theta[:, None, self.linear] @ columns)[:, 0]
        else:
            residuals = self.residuals(points)
        squares = np.vecdot(residuals, residuals) / (self.roots @ self.roots)
        points = self._placed(points, theta, squares)
        return points, np.where(np.isfinite(points.sum(axis=1) + squares), -squares, -np.inf)

    @np.errstate(all="ignore")
    def refine(self, points: Array, rough: bool = False) -> Array:
        """The least-squares fit that Levenberg–Marquardt reaches from each point. A `rough`
        one leaves the last digits, and gives up on a point that crawls far behind the best."""
        points = np.array(points, float)
        if not len(points):
            return points

        def residuals_at(values: Array) -> tuple[Array, Callable[[Array], Array]]:
            moved = np.repeat(points[:1], len(values), axis=0)  # the rest does not reach the mean
            moved[:, self.curved] = values
            theta, span, residuals = self._project(moved)
            return residuals, lambda some: self._jacobians(moved[some], theta[some], span[some])

        if 0 < len(self.curved) <= len(self.target):
            patient = not rough or self.problem.model.exchangeable  # like units leave plateaus late
            rows = None if patient else float(self.roots @ self.roots)
            points[:, self.curved] = minimise_squares(residuals_at, points[:, self.curved], rows)
        theta, _, residuals = self._project(points)
        theta[:, self.linear] = self._inside(theta[:, self.linear])
        squares = np.vecdot(residuals, residuals) / (self.roots @ self.roots)
        return np.where(np.isfinite(squares)[:, None], self._placed(points, theta, squares), points)

    def _project(self, points: Array) -> tuple[Array, Array, Array]:
        """Theta with the linear parameters solved for, orthonormal rows that span their columns,
        and the residuals."""
        theta = self.problem.theta(points)
        columns, rest = self.design(theta)
        if not len(self.linear):
            return theta, columns, rest
        lengths = _lengths(np.vecdot(columns, columns))
        if not (usable := np.isfinite(lengths.sum(axis=1))).all():
            columns[~usable], lengths[~usable], rest[~usable] = 0, 1, np.nan
        left, singular, right = np.linalg.svd((columns / lengths[..., None]).mT, False)
        span = left.mT * (singular > 1e-13)[..., None]
        shares = span @ rest[..., None]
        solved = right.mT @ (shares / np.maximum(singular, 1e-13)[..., None])
        theta[:, self.linear] = solved[..., 0] / lengths
        return theta, span, rest - (shares.mT @ span)[:, 0]

    def _jacobians(self, points: Array, theta: Array, span: Array) -> Array:
        """Kaufman's approximation, as points × curved coordinates × rows."""
        whole = _finite(scores(self.mean, theta, self._moves(points)) * self.roots)
        projected = whole @ span.mT @ span - whole
        # What the linear parameters undo leaves only rounding, which must not be followed.
        real = np.vecdot(projected, projected) > 1e-24 * np.vecdot(whole, whole)
        return np.where(real[..., None], projected, 0)

    def _moves(self, points: Array) -> Array:
        """How theta moves with each curved coordinate, at each point or once for all."""
        space, axes = self.problem.model.space, np.eye(self.problem.size)[:, self.curved]
        if self.problem.is_bounded[self.curved].any():
            return space.push_forward(points, axes)
        return np.eye(space.size)[None, :, self.problem.positions[self.curved]]

    @np.errstate(all="ignore")
    def design(self, theta: Array) -> tuple[Array, Array]:
        """Weighted columns of the linear parameters, and what they have to explain."""
        theta, shape = theta.copy(), (len(theta), len(self.target))
        theta[:, self.linear] = 0
        outputs, columns = self._kernel(theta), np.zeros((shape[0], len(self.linear), shape[1]))
        for column, output, moves in self._terms:
            columns[:, column] += outputs[output] * moves
        return columns, np.multiply(self.target - outputs[0], self.roots, out=np.empty(shape))

    def _inside(self, values: Array) -> Array:
        model = self.problem.model
        lower, upper = model.lower[self.linear], model.upper[self.linear]
        if ((values > lower) & (values < upper)).all():
            return values
        nearest = np.clip(values, lower, upper)
        inwards = 1e-3 * np.fmin(np.abs(nearest - values) + 1e-9 * np.abs(nearest), upper - lower)
        return nearest + inwards * (1.0 * (values <= lower) - (values >= upper))

    def _placed(self, points: Array, theta: Array, squares: Array) -> Array:
        """The points with the linear parameters of `theta`, and a scale to suit the residuals."""
        if self._scale is not None:
            theta[:, self._scale] = np.sqrt(np.maximum(squares, 1e-200))
        moved = self.problem.locate(theta)
        return np.where(self._is_placed[self.problem.positions] & np.isfinite(moved), moved, points)


@np.errstate(all="ignore")
def _by_precision(model: Model, scale: Expr) -> Array:
    """The rows' weights over the squares of their scales, with the same total."""
    scales = np.where(model.weights > 0, np.abs(model.inputs.data(scale)), np.inf)
    weights = model.weights * (scales.min() / scales) ** 2
    return weights * (model.weights.sum() / weights.sum()) if weights.sum() > 0 else model.weights


def _ample(counts: Array) -> bool:
    """Whether they are large enough to take logs of."""
    return bool(np.quantile(counts, 0.1) >= 3)


def _lengths(squares: Array) -> Array:
    """Of columns, to divide them by. A far tail is left as it is, so that it counts for nothing:
    its square would underflow, and its coefficient overflow."""
    return np.sqrt(np.where(squares < _FAINTEST, 1, squares))


def _finite(values: Array) -> Array:
    """With 0 for whatever is not."""
    return values if np.isfinite(values.sum()) else np.nan_to_num(values, posinf=0, neginf=0)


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
