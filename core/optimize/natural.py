"""The likelihood in the user's own parameters, as textbooks differentiate it."""

import numpy as np

from core.arrays import Array
from core.optimize.problem import Problem


class Natural:
    """`values` are the parameters at `problem.positions`; a simplex's last weight follows them."""

    def __init__(self, problem: Problem) -> None:
        self.problem, space = problem, problem.model.space
        self.origin = np.where(space.coordinate >= problem.size, problem.model.start, 0.0)
        self.embedding = np.zeros((space.size, problem.size))
        self.embedding[problem.positions, np.arange(problem.size)] = 1
        for transform in space.transforms:
            *free, last = transform.positions[:, 0]
            if len(free) == transform.size:
                self.origin[last], self.embedding[last] = 1, -self.embedding[free].sum(axis=0)

    def theta(self, values: Array) -> Array:
        return self.origin + self.embedding @ values

    def point(self, values: Array) -> Array:
        return self.problem.model.space.unconstrain(self.theta(values)[None])[0, : len(values)]

    def gradient(self, values: Array) -> tuple[float, Array]:
        problem = self.problem
        if not problem.model.effects:
            (value,), (gradient,) = problem.model.likelihood.gradient(self.theta(values)[None])
            return float(value), gradient @ self.embedding
        point = self.point(values)
        (value,), (gradient,) = problem.surface.gradient(point[None])
        return float(value), gradient @ self._inverse_jacobian(point)

    @np.errstate(all="ignore")
    def hessian(self, values: Array, basis: Array) -> Array:
        problem, space = self.problem, self.problem.model.space
        if not problem.model.effects:
            return problem.model.likelihood.hessian(self.theta(values), self.embedding @ basis)
        point, gradient = self.point(values), np.zeros(space.size)
        directions = self._inverse_jacobian(point) @ basis
        gradient[problem.positions] = self.gradient(values)[1]
        padded = problem.padded(directions.T).T
        bending = space.bend(problem.padded(point), gradient, padded, jacobian=False)[1]
        return problem.surface.hessian(point, directions) - bending

    def _inverse_jacobian(self, point: Array) -> Array:
        problem = self.problem
        return np.linalg.inv(problem.movement(point, np.eye(problem.size))[problem.positions])
