"""Steps along a curve's ridge: its nonlinear parameters move, and the linear ones follow.

Where the data does not show a curve levelling off, its height trades with its place or its rate
along a ridge that is too thin and too bent for any other move. Given the nonlinear parameters,
though, the linear ones are nearly normal about their least-squares fit, and are drawn from that.
"""

import numpy as np

from core.arrays import Array
from core.optimize.regression import Regression
from core.sample.moves.metropolis import MetropolisMove
from core.sample.target import Target

_SHORTEST, _LONGEST = 0.1, 2.5  # step, in differences between earlier draws
_PRIOR_DRAWS = 101


class RidgeMove(MetropolisMove):
    name = "ridge"

    @np.errstate(all="ignore")
    def __init__(
        self, target: Target, rng: np.random.Generator, regression: Regression, archive: Array
    ) -> None:
        super().__init__(target, rng)
        self.regression, self.problem = regression, regression.problem
        self.archive, model = archive[:, regression.curved], self.problem.model
        squares = -np.median(regression.solve(archive[:_PRIOR_DRAWS])[1])
        self._weight = target.beta * model.n / regression.mean.weights.sum() / squares
        draws = model.priors.draw(rng, np.tile(model.start, (_PRIOR_DRAWS, 1)))
        low, self._centre, high = np.sort(draws[:, regression.linear], axis=0)[[10, 50, 90]]
        self._precision = np.where(high > low, 4 / (high - low) ** 2, 0)  # none if it is improper

    def offer(self, points: Array, log_density: Array) -> tuple[Array, Array, Array]:
        rng, problem, linear = self.rng, self.problem, self.regression.linear
        ends = self.archive[rng.integers(len(self.archive), size=(2, len(points)))]
        lengths = _SHORTEST * (_LONGEST / _SHORTEST) ** rng.random(len(points))
        moved = points.copy()
        moved[:, self.regression.curved] += lengths[:, None] * (ends[0] - ends[1])

        theta = problem.theta(np.vstack([points, moved]))
        (mean, new_mean), (root, new_root) = (np.split(each, 2) for each in self._normal(theta))
        old, new = np.split(theta, 2)
        noise = rng.standard_normal(mean.shape)
        new[:, linear] = new_mean + np.linalg.solve(new_root.mT, noise[..., None])[..., 0]
        offered, own = moved.copy(), problem.model.space.coordinate[linear]
        offered[:, own] = problem.locate(new)[:, own]

        back = ((old[:, linear] - mean)[:, None] @ root)[:, 0]
        odds = (np.vecdot(noise, noise) - np.vecdot(back, back)) / 2
        odds += np.log(root.diagonal(0, 1, 2) / new_root.diagonal(0, 1, 2)).sum(axis=1)
        odds += problem.model.space.log_jacobian(moved) - problem.model.space.log_jacobian(offered)
        offered = np.where(np.isfinite(odds + offered.sum(axis=1))[:, None], offered, points)
        density = self.target.log_density(offered)
        return offered, density, np.where(np.isfinite(odds), density - log_density + odds, -np.inf)

    def _normal(self, theta: Array) -> tuple[Array, Array]:
        """The mean of the linear parameters (NaN where the curve fails), and a root of their
        precision."""
        columns, rest = self.regression.design(theta)
        gram, units = self._weight * columns @ columns.mT, np.eye(len(self._centre))
        gram = gram * (1 + 1e-10 * units) + np.diag(self._precision + 1e-300)
        usable = np.isfinite(gram.sum(axis=(1, 2)))[:, None, None]
        gram = np.where(usable, gram, units)
        pull = self._weight * columns @ rest[..., None] + (self._precision * self._centre)[:, None]
        roots = np.linalg.cholesky(gram)
        return np.where(usable, np.linalg.solve(gram, pull), np.nan)[..., 0], roots
