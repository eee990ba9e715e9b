"""A model with its group effects integrated out."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from core.arrays import Array
from core.errors import Path
from core.groups.joint import Joint, in_parallel
from core.groups.laplace import anchored, find_mode, scores
from core.groups.levels import ByGroup
from core.kernel.surface import Surface
from core.model.model import Model

_SHARED_CELLS = 50_000  # walkers × rows
_STEP = 1e-4  # of a coordinate's size, for differences of the gradient
_WIDEST_STEP = 1e-2  # in standard errors


@dataclass(frozen=True, eq=False)
class Marginal:
    """The log-likelihood of the fixed coordinates: a `Surface`."""

    joint: Joint

    @np.errstate(all="ignore")
    def value(self, points: Array) -> Array:
        distinct = theta = self.joint.parameters(points)
        copies: Array | slice = slice(None)
        if not self.joint.exact:  # resampled walkers coincide, as do all with no coordinates
            distinct, copies = np.unique(theta, axis=1, return_inverse=True)
        start = self._start(distinct)
        inside = self._by_batch(
            lambda some: find_mode(self.joint, some, start).log_integral, distinct
        )[copies]
        return inside + self.joint.outside.value(theta.T)

    @np.errstate(all="ignore")
    def gradient(self, points: Array) -> tuple[Array, Array]:
        theta = self.joint.parameters(points)
        start = self._start(theta)

        def inside(some: Array) -> Array:
            mode = find_mode(self.joint, some, start)
            return np.vstack([mode.log_integral, scores(self.joint, some, mode)])

        found = self._by_batch(inside, theta)
        values, gradients = self.joint.outside.gradient(theta.T)
        gradients += np.where(np.isnan(found[:1]), np.nan, found[1:]).T
        return values + found[0], self.joint.space.pull_back(points, gradients)

    @np.errstate(all="ignore")
    def hessian(self, point: Array, basis: Array) -> Array:
        """By central differences of the exact gradient."""
        reach = (np.abs(basis.T) / np.maximum(np.abs(point), 1)).max(axis=1, initial=0)
        steps = _STEP / np.where(reach > 0, reach, 1)
        hessian, open_ = np.zeros((len(steps), len(steps))), np.arange(len(steps))
        for _ in range(6):
            if not len(open_):
                break
            moves = (basis[:, open_] * steps[open_]).T
            up, down = np.split(self.gradient(point + np.vstack([moves, -moves]))[1], 2)
            hessian[open_] = (up - down) @ basis / (2 * steps[open_, None])
            widths = steps * np.sqrt(np.abs(np.diagonal(hessian)))
            open_ = np.flatnonzero(~(widths <= _WIDEST_STEP))
            steps[open_] *= np.fmax(np.nan_to_num(0.1 * _WIDEST_STEP / widths[open_]), 1e-3)
        return (hessian + hessian.T) / 2

    def _start(self, theta: Array) -> Array | None:
        """Where the searches begin. It may follow the batch only if there is one mode."""
        joint, walkers = self.joint, theta.shape[1]
        if not joint.exact and joint.concave and walkers >= max(4, _SHARED_CELLS / joint.rows):
            return find_mode(joint, np.median(theta, axis=1, keepdims=True)).effects[:, 0]
        return None

    def _by_batch(self, work: Callable[[Array], Array], theta: Array) -> Array:
        batches = self.joint.batches(theta.shape[1])
        return np.hstack(in_parallel(lambda some: work(theta[:, some]), batches))


@dataclass(frozen=True, eq=False)
class Integrated:
    """Both surfaces are of the `model.fixed` first coordinates."""

    model: Model
    likelihood: Surface
    prior: Surface
    exact: bool  # False where the integral is Laplace's approximation
    joint: Joint | None = None  # None without group effects

    @np.errstate(all="ignore")
    def effects(self, point: Array) -> tuple[Array, Array]:
        """Theta with the effects at their conditional modes, and the conditional sd of each of
        its entries, which is 0 for all but the effects."""
        joint, sds = self.joint, np.zeros(len(self.model.names))
        if joint is None:
            return self.model.space.constrain(point[None])[0], sds
        theta = joint.parameters(point[None])
        mode = find_mode(joint, theta)
        inverse = np.where(mode.factor.definite, mode.factor.inverse(), np.nan)
        for recipe, block in zip(joint.standard.recipes, joint.recipes, strict=True):
            slopes = block.run(block.calculus.firsts, theta, mode.effects)
            parts = list(zip(block.reads.values(), slopes, strict=True))
            variances = sum(
                inverse[joint.pattern.entry(a, b)] * by_a * by_b
                for a, by_a in parts
                for b, by_b in parts
            )
            sds[recipe.positions] = np.sqrt(np.ravel(variances))
        whole = np.concatenate([point, joint.coordinates(theta, mode.effects)[:, 0]])
        return self.model.space.constrain(whole[None])[0], sds


def integrated(model: Model) -> Integrated:
    if not model.effects:
        return Integrated(model, model.log_likelihood, model.log_prior, exact=True)
    joint = anchored(model)
    return Integrated(model, Marginal(joint), joint.prior, joint.exact, joint)


def by_group(model: Model, column: str, field: Path = ("leave_out",)) -> ByGroup:
    """The same for each level of a column. `field` is where the request names it, for errors."""
    return ByGroup(model, column, field)
