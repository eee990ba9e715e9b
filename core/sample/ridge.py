"""Coordinates in which a curve's ridge is straight.

Where the data does not show a curve levelling off, its height trades with its place or its rate
along a ridge that is too thin and too bent for any normal. Given the nonlinear parameters, though,
the linear ones are nearly normal about their least-squares fit, and the errors' scale is near that
of the residuals. So these are measured from there, and the other coordinates stay as they are.
"""

from dataclasses import dataclass, field

import numpy as np

from core.arrays import Array
from core.kernel.tiles import cut
from core.model.shape import scale_position
from core.optimize.regression import Regression
from core.sample.folding import Folding
from core.sample.proposal import Proposal

_PRIOR_DRAWS = 201
_PINNINGS = 2  # holding one parameter to its range can push another out of its own
_FIRM = 4  # the data's precision over the prior's, below which a scale does not follow residuals
_CELLS = 60_000  # of designs at once, to stay in cache


class Ridge:
    """For the posterior at `beta`, in which `point` stands high.

    Straight coordinates are those of the mirror `image` that the nonlinear parameters alone tell
    from the others, and points are in that of `folding`. `prior` is roughly the `kept` ones'.
    A `log_volume` is that of a unit of the straight coordinates, in the usual ones.
    """

    @np.errstate(all="ignore")
    def __init__(
        self,
        regression: Regression,
        folding: Folding,
        beta: float,
        point: Array,
        rng: np.random.Generator,
    ) -> None:
        self.regression = regression.sampled(np.ones(regression.whole.rows), rng)
        self.model = model = regression.problem.model
        self.folding, self.image = folding, folding.led_by(regression.curved)
        self.point = point = self.image.fold(point[None])[0]
        own, coordinate, scale = regression.linear, model.space.coordinate, scale_position(model)
        self.linear = coordinate[own]
        rest = [each for each in range(model.fixed) if each not in self.linear]
        draws = model.priors.draw(rng, np.tile(model.start, (_PRIOR_DRAWS, 1)))
        self.scale = []
        if scale is not None and coordinate[scale] in set(rest) - set(regression.curved):
            leeway = _normal_about(np.log(draws[:, [scale]]))[1][0]
            if not 0 < 2 * beta * model.n * leeway**2 < _FIRM:
                self.scale = [coordinate[scale]]
        self.kept = [each for each in rest if each not in self.scale]

        # Normals stand in for the priors. An improper one leaves its draws at the start.
        self._centre, spreads = _normal_about(draws[:, own])
        self._precision = np.where(spreads > 0, 1 / spreads**2, 0)
        draws = self.image.fold(model.space.unconstrain(draws))
        (centre, spreads), known = _normal_about(draws[:, self.kept]), point[self.kept]
        root = np.diag(np.where(spreads > 0, spreads, 1 + np.abs(known)))
        self.prior = Proposal(
            np.ones(1), np.where(spreads > 0, centre, known)[None], root[None], 0.15
        )

        slopes = model.space.push_forward(0 * point, np.eye(model.fixed))[own, self.linear]
        self._log_slope = np.log(np.abs(slopes)).sum()  # of the linear parameters, at coordinate 0

        # Least squares is weighted so as to have the likelihood's curvature.
        self._theta = theta = model.space.constrain(point[None])
        curvatures = model.rows.hessian(theta[0], np.eye(theta.size)[:, own]).diagonal()
        columns = self.regression.design(theta)[0][0]
        ratios = np.abs(curvatures) / np.vecdot(columns, columns)
        self._weight = beta * np.median(ratios[ratios > 0]) if (ratios > 0).any() else beta

    @np.errstate(all="ignore")
    def straighten(self, points: Array) -> tuple[Array, Array]:
        """With the `log_volume` at each."""
        points = self.image.fold(points)
        theta = self.model.space.constrain(points)
        sums, straight = self._sums(theta), points.copy()
        log_spreads, *pulls = self._first_fit(sums)
        straight[:, self.scale] -= log_spreads
        centres, precisions = self._normals(sums, points, *pulls)
        roots = np.linalg.cholesky(precisions)
        straight[:, self.linear] = np.vecmat(theta[:, self.regression.linear] - centres, roots)
        return straight, self._log_volume(points, roots)

    @np.errstate(all="ignore")
    def place(self, straight: Array) -> tuple[Array, Array]:
        """Undoes `straighten`. A point outside a range, or the image, is not finite."""
        theta = self.model.space.constrain(straight)
        sums, points = self._sums(theta), straight.copy()
        log_spreads, *pulls = self._first_fit(sums)
        points[:, self.scale] += log_spreads
        centres, precisions = self._normals(sums, points, *pulls)
        roots = np.linalg.cholesky(precisions)
        offsets = np.linalg.solve(roots.mT, straight[:, self.linear, None])[..., 0]
        theta[:, self.regression.linear] = centres + offsets
        points[:, self.linear] = self.model.space.unconstrain(theta)[:, self.linear]
        log_volume = self._log_volume(points, roots)
        if self.folding.log_images:
            points = np.where(self.image.inside(points)[:, None], self.folding.fold(points), np.nan)
        return points, log_volume

    def _log_volume(self, points: Array, roots: Array) -> Array:
        others = points.copy()
        others[:, self.linear] = 0
        whole, rest = np.split(self.model.space.log_jacobian(np.vstack([points, others])), 2)
        logs = rest - whole - self._log_slope - np.log(roots.diagonal(0, 1, 2)).sum(axis=1)
        return np.where(np.isfinite(logs), logs, 0)

    def _sums(self, theta: Array) -> Array:
        """The products of the linear parameters' columns and, last, of what they must explain."""
        size = len(self.linear) + 1
        sums = np.empty((len(theta), size, size))
        for some in cut(len(theta), max(1, _CELLS // size // self.regression.mean.rows)):
            columns, rest = self.regression.design(theta[some])
            sums[some, :-1, :-1] = np.vecdot(columns[:, None], columns[:, :, None])
            sums[some, -1, :-1] = sums[some, :-1, -1] = np.vecdot(columns, rest[:, None])
            sums[some, -1, -1] = np.vecdot(rest, rest)
        return sums

    def _first_fit(self, sums: Array) -> tuple[Array, Array, Array]:
        """The log of the length of its residuals, as a column. Then normals that act there as the
        priors and the bounds do, as their precisions, and those times their means."""
        own, point = self.regression.linear, self.point[None]
        centres = self._normals(sums, point, self._precision, self._precision * self._centre)[0]
        fitted = np.tile(self._theta, (len(sums), 1))
        fitted[:, own] = centres
        slopes, offsets = (
            self.model.priors.surface.gradient(fitted)[1][:, own],
            self._centre - centres,
        )
        far = (offsets**2 * self._precision > 1) & (slopes * offsets > 0)  # in a long tail
        firmness = np.where(far, np.minimum(slopes / offsets, self._precision), self._precision)
        pulls = firmness * self._centre

        # Past a bound a normal falls as an exponential does, whose mean and sd are 1 / rate.
        lower, upper = self.model.lower[own], self.model.upper[own]
        centres, precisions = self._normals(sums, point, firmness, pulls)
        for _ in range(_PINNINGS):
            bounds = np.nan_to_num(np.clip(centres, lower, upper))
            if not (gaps := np.nan_to_num(bounds - centres)).any():
                break
            rates = gaps / np.linalg.inv(precisions).diagonal(0, 1, 2)
            firmness, pulls = firmness + rates**2, pulls + rates * (rates * bounds + 2)
            centres, precisions = self._normals(sums, point, firmness, pulls)
        factors = np.column_stack([-centres, np.ones(len(sums))])
        squares = np.maximum(np.vecdot(factors, np.matvec(sums, factors)), 1e-10 * sums[:, -1, -1])
        return np.log(squares + 1e-300)[:, None] / 2, firmness, pulls

    def _normals(
        self, sums: Array, points: Array, firmness: Array, pulls: Array
    ) -> tuple[Array, Array]:
        """Of the linear parameters, at the points' scales: the mean, which is NaN where the curve
        fails, and the precision."""
        widening = (points - self.point)[:, self.scale].sum(axis=1)
        weighted = sums[:, :-1] * (self._weight * np.exp(-2 * widening))[:, None, None]
        units = np.eye(len(self.linear))
        precisions = weighted[..., :-1] * (1 + 1e-10 * units) + units * (
            firmness[..., None] + 1e-300
        )
        usable = np.isfinite(precisions.sum(axis=(1, 2)))[:, None]
        precisions = np.where(usable[..., None], precisions, units)
        centres = np.linalg.solve(precisions, (weighted[..., -1] + pulls)[..., None])[..., 0]
        return np.where(usable, centres, np.nan), precisions


def _normal_about(draws: Array) -> tuple[Array, Array]:
    """A centre, and an sd that errs on the wide side, or 0 where there is none."""
    low, middle, high = np.sort(draws, axis=0)[np.array([1, 20, 39]) * len(draws) // 40]
    return middle, np.where(np.isfinite(high - low), (high - low) / 3.5, 0)


@dataclass(frozen=True, kw_only=True)
class Straightened(Proposal):
    """A mixture whose components are normal in a ridge's straight coordinates."""

    ridge: Ridge
    _placed: list[Array] = field(default_factory=list)  # the last draws, and their `straight`

    @property
    def centre(self) -> Array:
        return self.ridge.point

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        return self._from(super().draw(rng, count))

    def draw_pairs(self, rng: np.random.Generator, count: int) -> Array:
        return self._from(super().draw_pairs(rng, count))

    def opposite(self, points: Array, rng: np.random.Generator) -> Array:
        return self._from(super().opposite(self.straight(points)[0], rng))

    def log_density(self, points: Array) -> Array:
        straight, log_volume = self.straight(points)
        return super().log_density(straight) - log_volume

    def straight(self, points: Array) -> tuple[Array, Array]:
        """`Ridge.straighten`, which costs nothing for the last draws."""
        if self._placed and points is self._placed[0]:
            return self._placed[1], self._placed[2]
        return self.ridge.straighten(points)

    def _from(self, straight: Array) -> Array:
        points, log_volume = self.ridge.place(straight)
        self._placed[:] = points, straight, log_volume
        return points
