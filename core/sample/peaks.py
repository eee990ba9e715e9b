"""Local maxima of a target, each with the normal that matches its curvature."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core import progress
from core.arrays import Array
from core.deadline import NEVER, Deadline, Overdue
from core.optimize.climb import climb
from core.sample.proposal import Proposal, normalised
from core.sample.target import Target

CLIMBS = 3  # from each kind of start
NEGLIGIBLE = 20  # nats of mass below the heaviest peak
_VISIBLE = 0.003  # a share of the mass, which a run should show


@dataclass(frozen=True)
class Peak:
    point: Array
    root: Array  # of the covariance
    height: float

    @cached_property
    def normal(self) -> Proposal:
        return Proposal.single(self.point, self.root)

    @cached_property
    def log_mass(self) -> float:
        """By Laplace's approximation."""
        return self.height + float(np.linalg.slogdet(math.sqrt(2 * math.pi) * self.root)[1])

    @property
    def resolved(self) -> bool:
        """False where its width is only the rounding of a perfect fit."""
        return bool((np.linalg.norm(self.root, axis=1) > 1e-14 * np.abs(self.point)).all())

    def standard(self, points: Array) -> Array:
        return (points - self.point) @ self.normal.whitening[0][0]

    @np.errstate(all="ignore")
    def distances(self, points: Array) -> Array:
        return np.linalg.norm(self.standard(points), axis=-1)

    def covers(self, point: Array) -> bool:
        return bool(self.distances(point) < 0.5)


class _Arrived(Exception):
    """At a peak that is known."""


def find_peak(
    target: Target,
    start: Array,
    basis: Array,
    iterations: int = 100,
    tolerance: float = 1e-3,
    deadline: Deadline = NEVER,
    is_known: Callable[[Array], bool] = lambda _: False,
) -> Peak | None:
    """None, too, if the climb comes to a point that `is_known` to be at a peak."""

    def visit(point: Array) -> None:
        deadline.enforce()
        if is_known(point):
            raise _Arrived

    progress.creep()
    try:
        summit = climb(target.surface, start, basis, iterations, tolerance, visit)
    except (Overdue, _Arrived):
        return None
    if not summit.converged or not np.isfinite(summit.hessian).all():
        return None
    try:
        factor = np.linalg.cholesky(-summit.hessian)
    except np.linalg.LinAlgError:
        return None
    root = summit.basis @ np.linalg.inv(factor).T
    return Peak(summit.point, root, summit.value)


def climb_from(
    starts: Array, known: list[Peak], target: Target, basis: Array, deadline: Deadline
) -> list[Peak]:
    """The `distinct` peaks among the known ones and those that the starts lead to."""
    peaks = list(known)

    def is_known(point: Array) -> bool:
        return any(peak.covers(point) for peak in peaks)

    for start in starts:
        if not (deadline.passed or is_known(start)):
            found = find_peak(target, start, basis, 40, deadline=deadline, is_known=is_known)
            peaks += [found] if found else []
    return distinct(peaks)


def distinct(peaks: Iterable[Peak | None]) -> list[Peak]:
    """Those that may hold a share of the mass, each once, the heaviest first."""
    kept: list[Peak] = []
    for peak in sorted(filter(None, peaks), key=lambda peak: -peak.log_mass):
        heavy_enough = not kept or peak.log_mass > kept[0].log_mass - NEGLIGIBLE
        if heavy_enough and not any(other.covers(peak.point) for other in kept):
            kept.append(peak)
    return kept


def neglected(peaks: list[Peak], proposal: Proposal, log_mass: float) -> list[Peak]:
    """Those that the proposal seldom goes to, though they may hold a visible share of the mass."""
    visible = [peak for peak in peaks if peak.log_mass > log_mass + math.log(_VISIBLE)]
    if not visible:
        return []
    below = proposal.log_density(np.array([peak.point for peak in visible]))
    return [
        peak
        for peak, own in zip(visible, below, strict=True)
        if not peak.height - own <= log_mass + 3
    ]


def as_proposal(peaks: list[Peak]) -> Proposal:
    """The weights are evened out, since Laplace's masses are rough."""
    weights = normalised(np.array([peak.log_mass for peak in peaks]) / 2)
    return Proposal(weights, np.array([p.point for p in peaks]), np.array([p.root for p in peaks]))
