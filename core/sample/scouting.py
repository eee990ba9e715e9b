"""Climbs from where the data points, which the prior's draws may never reach."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.arrays import Array
from core.deadline import NEVER, Deadline
from core.distributions.law import Mixture
from core.model import Model
from core.model.shape import curved_arguments, is_log_concave
from core.optimize.cores import Core, core_starts, find_cores, may_have_cores
from core.optimize.curves import CurveSearch, Fits
from core.optimize.leverage import past_far_rows
from core.optimize.problem import Problem
from core.optimize.regression import Regression
from core.optimize.starts import propose_starts
from core.sample.folding import Folding, to_theta
from core.sample.peaks import CLIMBS, NEGLIGIBLE, Peak, climb_from, distinct, find_peak
from core.sample.strays import strays
from core.sample.target import Target

_CURVE_STARTS = 8
_SCANNED = 32  # of a curve's best guesses, at which the target is evaluated

Timed = Callable[[float], AbstractContextManager[Deadline]]  # gives a share of the time left
FindFolding = Callable[[Target, Peak | None, Array], Folding]  # from a peak and some fits


@dataclass(frozen=True)
class Report:
    peak: Peak | None  # the heaviest, unless some point stands far higher
    others: list[Peak]  # all that further starts led to
    points: Array  # all that were tried
    heights: Array
    fits: Array  # those among them that fit the data well
    quiet: bool  # all that is curved was scanned, and the fit leaves nothing unexplained
    complete: bool  # so that scattered climbs could add nothing


class Scouting:
    def __init__(
        self, model: Model, given: Array, rng: np.random.Generator, timed: Timed, frugal: bool
    ) -> None:
        self.model, self.given, self.rng, self.timed, self.frugal = model, given, rng, timed, frugal
        self._fits = Fits(np.empty((0, model.fixed)), settled=True)

    def report(self, target: Target, start: Array, folding: FindFolding) -> Report:
        model, curve = self.model, self.curve
        points = np.vstack([start, curve.scan[0][:_SCANNED]]) if curve else start[None]
        heights = target.log_density(points)
        start = points[heights.argmax()]
        with self.timed(0.5) as deadline:
            peak = find_peak(
                target, start, model.basis, deadline=NEVER if self.frugal else deadline
            )
        with self.timed(0.5) as deadline:
            starts, cores = self._starts(target, start, peak, deadline)
            if model.exchangeable and len(starts) > CLIMBS:  # most are images of one another
                starts = folding(target, peak, self._fits.points).fold(starts)
                alike = np.isclose(starts[:, None], starts, 1e-6, 0).all(axis=2)
                starts = starts[~np.tril(alike, -1).any(axis=1)]
            others = self._climb(target, starts, peak, deadline) if len(starts) else []
        if len(starts):
            points = np.vstack([points, starts])
            heights = np.append(heights, target.log_density(starts))
            peak = others[0] if others and others[0].height > heights.max() - NEGLIGIBLE else None
        scanned = bool(curve and len(curve.regression.curved))
        quiet = bool(model.law and model.smooth and not (model.effects or cores))
        quiet = quiet and (self._fits.settled or not curve) and curved_arguments(model) <= scanned
        # Least squares stands in well for a log-concave family, but sees no other's modes.
        complete = bool(curve) and is_log_concave(model)
        return Report(peak, others, points, heights, self._fits.points, quiet, complete)

    @cached_property
    def _problem(self) -> Problem:
        return Problem(self.model)

    @cached_property
    def curve(self) -> CurveSearch | None:
        if self.model.spec.formula or self.model.effects:
            return None
        regression = Regression.of(self._problem)
        return CurveSearch(regression, self.rng) if regression else None

    def _starts(
        self, target: Target, start: Array, peak: Peak | None, deadline: Deadline
    ) -> tuple[Array, list[Core]]:
        """With the cores of rows that some of them come from."""
        model, point, cores = self.model, peak.point if peak else start, list[Core]()
        fits = self._fitted(peak, deadline)
        starts = [fits.points, self.given[None][: not fits.settled]]
        if self.curve:  # the priors may favour another image of any fit
            mirrored = [point, *fits.points[: 0 if fits.settled else CLIMBS]]
            starts += map(self.curve.images, mirrored)
        if not deadline.passed:
            starts.append(past_far_rows(model, target.surface, start, model.basis))
        if may_have_cores(model) and not deadline.passed:
            cores = find_cores(model, to_theta(model, point[None])[0], self.rng)
            starts += [core_starts(self._problem, point, cores, deadline)] if cores else []
        return np.vstack(starts), cores

    def _fitted(self, peak: Peak | None, deadline: Deadline) -> Fits:
        """On the scales of the data, for a statement whose priors may be too vague to suggest any.
        Formulas and mixtures start there anyway. A long search serves every temperature."""
        model, summit = self.model, peak.point if peak else None
        if not self._fits.settled or model.spec.formula or model.effects:
            return self._fits
        if self.curve:
            self._fits = self.curve.rivals(summit, _CURVE_STARTS, deadline)
        elif not isinstance(model.law, Mixture):
            self._fits = Fits(propose_starts(self._problem, CLIMBS, self.rng, deadline), False)
        return self._fits

    def _climb(
        self, target: Target, starts: Array, peak: Peak | None, deadline: Deadline
    ) -> list[Peak]:
        if peak:
            lost, reached, _ = strays(starts, target, peak, deadline)
            starts = reached[lost]
        return climb_from(starts, distinct([peak]), target, self.model.basis, deadline)
