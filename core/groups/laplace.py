"""Laplace's method: the effects' conditional mode, and the integral around it."""

from dataclasses import dataclass

import numpy as np

from core.algebra.functions import LOG_ROOT_2PI
from core.arrays import Array
from core.deadline import NEVER, Deadline, OutOfTimeError
from core.groups.elimination import Factor, factorise
from core.groups.joint import Joint
from core.groups.parallel import summed
from core.model.model import Model

_MOST_STEPS = 200
_LOOK = 4  # steps, in which a search below its floor must halve the gap
_HOPELESS = 1e30  # a gap that it would take a hundred steps down an exponential to close
# Newton decrements, in nats. Each step squares the error, so one more after the first suffices.
_LAST_STEP, _NO_STEP = 1e-10, 1e-20
_MOST_ROUNDING = 1e-4  # nats
_LARGEST_RISE = 1e4  # beyond it, adding a predicted rise to a value would cancel too many digits


@dataclass(frozen=True, eq=False)
class Mode:
    """For each walker, the highest point of the joint density, and the curvature there."""

    effects: Array
    value: Array
    factor: Factor

    @property
    def log_volume(self) -> Array:
        """NaN where no maximum was found."""
        volume = len(self.effects) * LOG_ROOT_2PI - np.log(self.factor.diagonal).sum(axis=0)
        return np.where(self.factor.definite, volume, np.nan)

    @property
    def log_integral(self) -> Array:
        return self.value + self.log_volume

    @property
    def packed(self) -> Array:
        """Walkers × all its numbers."""
        entries, core, definite = (
            self.factor.entries,
            self.factor.core_inverse,
            self.factor.definite,
        )
        flat = core.reshape(len(core), core.shape[1] ** 2)
        return np.column_stack([self.value, definite, self.effects.T, entries.T, flat])

    @classmethod
    def unpacked(cls, joint: Joint, packed: Array) -> "Mode":
        pattern, core = joint.pattern, len(joint.pattern.core)
        ends = np.cumsum([1, 1, joint.size, pattern.entries])
        (value,), (definite,), effects, entries, flat = np.split(packed.T.copy(), ends)
        inverse = flat.T.reshape(len(packed), core, core)
        return cls(effects, value, Factor(pattern, entries, inverse, definite > 0))

    def at(self, deviations: Array) -> Array:
        """The effects, which follow the approximation if the deviations are standard normal."""
        return self.effects + self.factor.colour(deviations)

    def mixed(self, other: "Mode", chosen: Array) -> "Mode":
        """With the `chosen` walkers taken from `other`."""
        return Mode(
            np.where(chosen, other.effects, self.effects),
            np.where(chosen, other.value, self.value),
            self.factor.mixed(other.factor, chosen),
        )

    def take(self, walkers: Array) -> "Mode":
        effects = self.effects.take(walkers, axis=1)
        return Mode(effects, self.value[walkers], self.factor.take(walkers))

    def put(self, walkers: Array, other: "Mode") -> None:
        self.effects[:, walkers], self.value[walkers] = other.effects, other.value
        self.factor.put(walkers, other.factor)


@dataclass(frozen=True)
class Patience:
    """When a search for a mode gives up."""

    slack: float = 0  # it has arrived at the first step that promises fewer nats
    floor: float = -_MOST_ROUNDING / np.finfo(float).eps  # it is lost if it crawls below this
    cutoff: Deadline = NEVER  # it raises `OutOfTimeError`


def opposed(fresh: Array, last: Array) -> Array:
    """Standard normals on the other side of 0 from the `last`, at the distances of `fresh` ones.
    A mean over both has a third of the variance, and a spread or a tail loses nothing."""
    return np.copysign(fresh, -last)


def find_mode(
    joint: Joint,
    theta: Array,
    start: Array | None = None,
    patience: Patience = Patience(),
) -> Mode:
    """Each walker's result depends on its own parameters, on the `patience` and on `start`, which
    is the same for all or has a column for each, and on nothing else."""
    if not joint.exact:
        start = joint.anchor if start is None else start
        mode = _climb(joint, theta, start, patience)
        if start is not joint.start and (lost := np.flatnonzero(~mode.factor.definite)).size:
            mode.put(lost, _climb(joint, theta[:, lost], joint.start, patience))
        mode.factor.definite[_drowned(joint, theta, mode)] = False
        return mode
    value, gradient, entries = joint.expand(theta, None)
    factor = factorise(joint.pattern, entries)
    white = factor.whiten(gradient)
    effects, rise = factor.colour(white), 0.5 * np.einsum("ij,ij->j", white, white)
    value += rise
    if (far := rise > _LARGEST_RISE).any():
        value[far] = joint.value(theta[:, far], effects[:, far])
    return Mode(effects, value, factor)


def _drowned(joint: Joint, theta: Array, mode: Mode) -> Array:
    """Where rounding swamps the effects' prior, as it does a beta's or a gamma's of huge shape."""
    size = np.zeros(theta.shape[1])
    for block in joint.priors:
        if not block.calculus.quadratic:
            size += block.total(*block.run(block.calculus.magnitude, theta, mode.effects))
    return size * np.finfo(float).eps > _MOST_ROUNDING


def _climb(joint: Joint, theta: Array, start: Array, patience: Patience) -> Mode:
    """Newton's method with backtracking. Walkers leave the batch as they arrive."""
    walkers, slack = np.arange(theta.shape[1]), patience.slack
    gaps = np.full(len(walkers), np.inf)  # below the floor, at the last look
    base = np.broadcast_to(start.reshape(len(start), -1), (len(start), len(walkers)))
    step, height = np.zeros(base.shape), np.full(len(walkers), -np.inf)
    sets = joint.pattern.component
    length, promised = np.ones((sets.max() + 1, len(walkers))), np.full(len(walkers), np.inf)
    found: Mode | None = None
    for count in range(_MOST_STEPS):
        if patience.cutoff.passed:
            raise OutOfTimeError
        trial = base + length[sets] * step
        value, gradient, entries = joint.expand(theta, trial)
        here = Mode(trial, value, factorise(joint.pattern, entries))
        white = here.factor.whiten(gradient)
        decrement = np.einsum("ij,ij->j", white, white)
        better = (value >= height - 1e-11 * (1 + np.abs(height))) & np.isfinite(value + decrement)
        still = better & ((decrement < max(2 * slack, _NO_STEP)) | (promised < _LAST_STEP))
        arrived = still & here.factor.definite
        done = (
            arrived
            | (~better & ((length.min(axis=0) < 1e-30) | (count == 0)))
            | (count == _MOST_STEPS - 1)
        )
        if count and not count % _LOOK:
            gap = patience.floor - np.fmax(height, value)
            done |= (gap > 0) & ((2 * gap > gaps[walkers]) | (gap > _HOPELESS))
            gaps[walkers] = gap
        if (saddle := still & ~arrived).any():  # the gradient shows no way off it
            white[:, saddle] = np.cos(np.arange(len(white)) + count)[:, None]
            value, decrement = np.where(saddle, -np.inf, value), np.where(saddle, 1, decrement)
        length = _next_lengths(joint, length, better, gradient, step)
        base = np.where(better, trial, base)
        step = np.where(better, here.factor.colour(white), step)
        height, promised = np.where(better, value, height), np.where(better, decrement, promised)
        if done.any():
            here.factor.definite[~arrived] = False
            if slack:
                here = Mode(trial + step, value + decrement / 2, here.factor)
            if found is None:
                found = here
            else:
                found.put(walkers[done], here.take(np.flatnonzero(done)))
            if done.all():
                break
            theta, base, step, length = (
                each.compress(~done, axis=1) for each in (theta, base, step, length)
            )
            walkers, height, promised = (each[~done] for each in (walkers, height, promised))
    assert found
    return found


def _next_lengths(
    joint: Joint, length: Array, better: Array, gradient: Array, step: Array
) -> Array:
    """Of each independent set's step. Where the density fell, only the sets that went past their
    peak step back, if any did."""
    if better.all():
        return np.minimum(1, 4 * length)
    slopes = np.zeros(length.shape)
    joint.pattern.to_components.add(slopes, gradient * step)
    past = ~(slopes >= 0)
    return np.where(
        better, np.minimum(1, 4 * length), np.where(past | ~past.any(axis=0), length / 4, length)
    )


def scores(joint: Joint, theta: Array, mode: Mode) -> Array:
    """The exact derivatives of `mode.log_integral` by theta."""
    inverse, effects, shift = mode.factor.inverse(), mode.effects, None
    if not joint.exact:
        _, skew = summed(
            joint.parts, lambda p, to: p.skew(theta, effects, inverse, to), theta, joint.size
        )
        shift = mode.factor.colour(mode.factor.whiten(skew))
    return summed(
        joint.parts, lambda p, to: p.scores(theta, effects, inverse, shift, to), theta, len(theta)
    )[1]


@np.errstate(all="ignore")
def anchored(model: Model) -> Joint:
    """The model's joint density. If it may have several modes, or saddles that slow the search,
    every search begins at the mode that the model's starting values give."""
    joint = Joint(model)
    anchor(joint, model.start[~joint.standard.is_effect, None])
    return joint


def anchor(joint: Joint, theta: Array) -> None:
    if not (joint.exact or joint.concave) and (mode := find_mode(joint, theta)).factor.definite[0]:
        joint.anchor = mode.effects[:, 0]
