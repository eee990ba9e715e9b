"""A model with its group effects integrated out."""

import math
from dataclasses import dataclass

import numpy as np

from core.arrays import Array
from core.deadline import NEVER, Deadline
from core.groups.joint import Joint
from core.groups.laplace import anchor, anchored, find_mode, scores
from core.groups.modes import SLACK, Modes
from core.kernel.surface import Expansion, Surface
from core.model.model import Model

_STEP = 1e-4  # of a coordinate's size, for differences of the gradient
_WIDEST_STEP = 1e-2  # in standard errors


class Marginal:
    """The log-likelihood of the fixed coordinates: a `Surface`."""

    def __init__(self, modes: Modes) -> None:
        self.joint, self.modes = modes.joint, modes

    @np.errstate(all="ignore")
    def value(self, points: Array) -> Array:
        distinct = theta = self.joint.parameters(points)
        copies: Array | slice = slice(None)
        if not self.joint.exact:  # resampled walkers coincide, as do all with no coordinates
            distinct, copies = np.unique(theta, axis=1, return_inverse=True)
        inside = self.modes.map(lambda _, mode: mode.log_integral, distinct)[copies]
        return inside + self.joint.outside.value(theta.T)

    @np.errstate(all="ignore")
    def gradient(self, points: Array, start: Array | None = None) -> tuple[Array, Array]:
        joint, theta = self.joint, self.joint.parameters(points)
        found = self.modes.map(
            lambda some, mode: np.vstack([mode.log_integral, scores(joint, some, mode)]),
            theta,
            start,
        )
        values, gradients = joint.outside.gradient(theta.T)
        gradients += np.where(np.isnan(found[:1]), np.nan, found[1:]).T
        return values + found[0], joint.space.pull_back(points, gradients)

    def hessian(self, point: Array, basis: Array) -> Array:
        return self.expand(point, basis).hessian

    @np.errstate(all="ignore")
    def expand(self, point: Array, basis: Array) -> Expansion:
        """The Hessian is by central differences of the exact gradient."""
        reach = (np.abs(basis.T) / np.maximum(np.abs(point), 1)).max(axis=1, initial=0)
        step = min(_STEP, _WIDEST_STEP / 3 / math.sqrt(self.joint.model.n))
        steps = step / np.where(reach > 0, reach, 1)
        hessian, open_ = np.zeros((len(steps), len(steps))), np.arange(len(steps))
        start = None
        if not self.joint.exact:
            centre = self.modes.centre_on(self.joint.parameters(point[None]), SLACK)
            start = centre.effects if centre.factor.definite[0] else None
        for _ in range(6):
            moves = (basis[:, open_] * steps[open_]).T
            pairs = np.stack([moves, -moves], axis=1).reshape(2 * len(moves), len(point))
            values, gradients = self.gradient(np.vstack([point, point + pairs]), start)
            hessian[open_] = (gradients[1::2] - gradients[2::2]) @ basis / (2 * steps[open_, None])
            widths = steps * np.sqrt(np.abs(np.diagonal(hessian)))
            open_ = np.flatnonzero(~(widths <= _WIDEST_STEP))
            if not len(open_) or not np.isfinite(values[0]):
                break
            steps[open_] *= np.fmax(np.nan_to_num(0.1 * _WIDEST_STEP / widths[open_]), 1e-3)
        return Expansion(float(values[0]), gradients[0], (hessian + hessian.T) / 2)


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

    @np.errstate(all="ignore")
    def anchor_at(self, point: Array) -> None:
        """Where the effects may have several modes, all searches now begin at this point's."""
        if self.joint:
            anchor(self.joint, self.joint.parameters(point[None]))


def integrated(model: Model, cutoff: Deadline = NEVER, sampled: bool = False) -> Integrated:
    """Past the `cutoff`, a likelihood that must search for modes raises `OutOfTimeError`.
    One that is to be `sampled` needs fewer digits than one that is to be climbed."""
    if not model.effects:
        return Integrated(model, model.log_likelihood, model.log_prior, exact=True)
    joint = anchored(model)
    marginal = Marginal(Modes(joint, cutoff, SLACK if sampled else 0))
    return Integrated(model, marginal, joint.prior, joint.exact, joint)
