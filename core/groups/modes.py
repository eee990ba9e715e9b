"""The effects' modes for many walkers, each search begun as near its end as is safe."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain

import numpy as np

from core.arrays import Array
from core.deadline import NEVER, Deadline
from core.groups.guide import fit_guide
from core.groups.joint import Joint
from core.groups.laplace import Mode, Patience, find_mode

SLACK = 1e-6  # nats; a search that stops this short leaves about 1e-4 in the determinant's log
_DEPTH = 10  # nats a row below the best density seen, where a slow search is no use to anyone
_CROWD = 64  # walkers
_MOST_KEPT = 8_000_000  # numbers in the modes of draws, whose gradients are often wanted next
_KEY_SIZE = 32  # what a mode's key and place take, in numbers
_GUIDED_CELLS = 400_000  # walkers × rows; fewer do not repay fitting a guide


class Modes:
    """Where the effects have one mode, a search may start from what earlier ones have found.
    The searches of a crowd of walkers may stop `slack` nats short."""

    def __init__(self, joint: Joint, cutoff: Deadline = NEVER, slack: float = 0) -> None:
        self._patience, self._slack = Patience(cutoff=cutoff), slack
        self.joint, self.follows = joint, not joint.exact and joint.concave
        self._start: Array | None = None
        self._found: dict[bytes, Array] = {}  # packed, by theta
        self._guide: tuple[Array, Joint] | None = None  # with the theta that it was fitted at

    def unhurried(self) -> "Modes":
        """With the modes that these have found, and no cutoff."""
        other = Modes(self.joint)
        other._found = self._found
        return other

    def centre_on(self, theta: Array, slack: float = 0) -> Mode:
        """The mode of one walker, from which later searches may begin."""
        mode = find_mode(self.joint, theta, self._start, replace(self._patience, slack=slack))
        if self.follows and mode.factor.definite[0]:
            self._start = mode.effects
        if mode.factor.definite[0]:
            floor = mode.value[0] - abs(mode.value[0]) - _DEPTH * self.joint.model.n
            self._patience = replace(self._patience, floor=max(floor, self._patience.floor))
        return mode

    def map(
        self, work: Callable[[Array, Mode], Array], theta: Array, start: Array | None = None
    ) -> Array:
        """`work` on each batch's theta and mode, with walkers as the last axis of the result. A
        `start` is for walkers that all lie about the one whose mode it is."""
        joint, walkers = self.joint, theta.shape[1]
        if walkers == 1:
            return work(theta, self.centre_on(theta))
        keys = [] if joint.exact else [walker.tobytes() for walker in theta.T]
        crowd = len(keys) >= _CROWD
        size = joint.size + joint.cells + _KEY_SIZE
        room = crowd and (len(self._found) + walkers) * size < _MOST_KEPT
        scattered = crowd and start is None and not self._found.keys() >= set(keys)
        guide = self._guide_for(theta) if scattered and self.follows else joint
        patience = replace(self._patience, slack=self._slack if scattered else 0)

        def batch(some: slice) -> tuple[Array, Iterable[tuple[bytes, Array]]]:
            own, near = theta[:, some], self._start if start is None else start
            known = [self._found[key] for key in keys[some] if key in self._found]
            if len(known) == own.shape[1]:
                return work(own, Mode.unpacked(joint, np.array(known))), ()
            near = near if guide is joint else find_mode(guide, own).effects
            mode = find_mode(joint, own, near, patience)
            return work(own, mode), zip(keys[some], mode.packed, strict=True) if room else ()

        results, found = zip(*joint.each(batch, joint.batches(walkers)), strict=True)
        self._found.update(chain(*found))
        return np.hstack(results)

    def _guide_for(self, theta: Array) -> Joint:
        """One serves for as long as it was fitted in the midst of the walkers."""
        ordered = np.sort(theta)
        low, middle, high = (ordered[:, [theta.shape[1] * tenths // 10]] for tenths in (1, 5, 9))
        if self._guide and ((low <= self._guide[0]) & (self._guide[0] <= high)).all():
            return self._guide[1]
        if theta.shape[1] * self.joint.rows < _GUIDED_CELLS:
            return self.joint
        self.centre_on(middle)
        if self._start is None:
            return self.joint
        guide = fit_guide(self.joint, middle, self._start)
        # Unless it pools the rows, it costs about as much as the step that it saves.
        pooled = guide.exact and 2 * guide.rows < self.joint.rows
        self._guide = middle, guide if pooled else self.joint
        return self._guide[1]
