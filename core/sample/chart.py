"""All of a curve's posterior, by importance sampling in the straight coordinates of its ridge.

There, only the few nonlinear parameters need a search, so draws from their priors meet any plateau
and serve in place of annealing. Each round is fitted to all earlier points, weighted as draws from
the mixture of all rounds.
"""

from dataclasses import replace
from itertools import compress

import numpy as np

from core.arrays import Array
from core.deadline import Deadline
from core.model.shape import curved_arguments, is_log_concave, scale_position
from core.optimize.regression import Regression
from core.optimize.starts import is_periodic
from core.sample.annealing import affordable_rise
from core.sample.census import Census
from core.sample.fitting import fit_mixture, most_components
from core.sample.folding import Folding
from core.sample.peaks import Peak, as_proposal, climb_from
from core.sample.pilot import Pilot, try_proposal
from core.sample.proposal import Proposal, normalised
from core.sample.ridge import Ridge, Straightened
from core.sample.target import Target

_FEW_SEARCHED, _MOST_SEARCHED, _MOST_COORDINATES = 3, 5, 10
_WIDTHS = (1.3, 3, 8)  # of the first round about each peak, in its sds
_PRIOR_SHARE, _DEFENCE = 0.35, 0.1  # the priors' in the first round, and that round's in the later
_HEAVY = 0.15
_FIRST_DRAWS, _DRAWS = 384, 640
_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 8
_FAR, _STRAY = 12, 0.02  # in a peak's sds, and the stakes beyond that which a bend may yet cover
_FAIR = 0.4  # a pilot's effective share


def needs_no_annealing(curve: Regression) -> bool:
    """Whether a chart would meet every mode that annealing does. Least squares stands in well for a
    log-concave family, but sees no other's modes."""
    model = curve.problem.model
    simple = model.smooth and is_log_concave(model) and curved_arguments(model) == 1
    return simple and _searched(curve) <= _FEW_SEARCHED and not is_periodic(curve.mean)


def _searched(curve: Regression) -> int:
    model = curve.problem.model
    return model.fixed - len(curve.linear) - (scale_position(model) is not None)


class Chart:
    """`pilot` is that of a proposal that covers it all, once `refine` has found one."""

    def __init__(
        self, ridge: Ridge, target: Target, peaks: list[Peak], rng: np.random.Generator
    ) -> None:
        self.ridge, self.target, self.peaks, self.rng = ridge, target, peaks, rng
        self.pilot: Pilot | None = None
        self._rounds: list[tuple[Array, ...]] = []
        self._first = self._sources = self._widely()
        self._add(self._first, _FIRST_DRAWS)

    @classmethod
    def of(
        cls,
        curve: Regression,
        target: Target,
        folding: Folding,
        peaks: list[Peak],
        rng: np.random.Generator,
        deadline: Deadline,
    ) -> "Chart | None":
        """None where it has too many parameters for that, or no peak."""
        model = folding.model
        if not peaks or _searched(curve) > _MOST_SEARCHED or model.fixed > _MOST_COORDINATES:
            return None
        points = np.array([peak.point for peak in peaks])
        starts = np.vstack([folding.fold(points), folding.likenesses(points[0], target.likelihood)])
        known = list(compress(peaks, folding.inside(points)))
        if not (peaks := climb_from(starts, known, target, model.basis, deadline)):
            return None
        ridge = Ridge(curve, target.beta, peaks[0].point, rng, folding.fold)
        return cls(ridge, folding.confine(target), peaks, rng)

    @property
    def compact(self) -> bool:
        """Whether a normal that is bent at the only peak has a chance to cover it."""
        census = self.census
        if len(self.peaks) > 1 or not census.weights @ census.weights < 0.05:
            return False
        return bool(census.stakes @ (self.peaks[0].distances(census.points) > _FAR) < _STRAY)

    @property
    def refined(self) -> bool:
        return len(self._rounds) > 1

    def refine(self, deadline: Deadline) -> Pilot | None:
        while not (self.pilot or deadline.passed) and len(self._rounds) < _MOST_ROUNDS:
            if not self.census.weights.max() > 0:
                break
            pilot = self._add(source := self._fitted(), _DRAWS)
            if len(self._rounds) < _FEWEST_ROUNDS or pilot.share < _FAIR:
                continue
            stakes = self.census.stakes
            if stakes @ stakes < 0.01 * stakes.sum() ** 2 and self.census.is_covered_by(
                pilot, source.log_density(self._straight) - self._log_volume
            ):
                self.pilot = pilot
        return self.pilot

    def _widely(self) -> Proposal:
        """About each peak at several widths, and as wide as the priors."""
        ridge, peaks = self.ridge, as_proposal(self.peaks)
        kept = np.ix_(ridge.kept, ridge.kept)
        means, spreads = ridge.straighten(peaks.means)[0], np.linalg.norm(peaks.roots, axis=2)
        means[:, ridge.linear], spreads[:, ridge.linear] = 0, 1
        roots = []
        for peak, spread in zip(self.peaks, spreads, strict=True):
            own = np.asarray(np.linalg.qr(peak.root[ridge.kept].T, "r")).T
            for width in _WIDTHS:
                roots.append(np.diag(1.1 * spread))
                roots[-1][kept] = width * own
        weights = peaks.weights.repeat(len(_WIDTHS)) / len(_WIDTHS)
        about = Proposal(weights, means.repeat(len(_WIDTHS), 0), np.array(roots), _HEAVY)
        mean, root = means[0], np.diag(1.2 * spreads[0])
        mean[ridge.kept], root[kept] = ridge.prior.means[0], ridge.prior.roots[0]
        return about.joined(Proposal.single(mean, root), _PRIOR_SHARE)

    @np.errstate(divide="ignore")
    def _fitted(self) -> Proposal:
        """To the mass, and to the stakes, which lie farther out. While a few points would rule
        such a fit, their weights are tempered."""
        stakes = self.census.stakes
        logs = np.log(self.census.weights + stakes / stakes.sum())
        weights = normalised(affordable_rise(logs, 1, 0.15) * logs)
        count = min(2 * most_components(self._straight, weights), 8)
        fitted = fit_mixture(self._straight, weights, count, self.rng, rounds=6)
        return replace(fitted, heavy=_HEAVY).joined(self._first, _DEFENCE)

    def _add(self, source: Proposal, count: int) -> Pilot:
        self.proposal = proposal = Straightened(
            source.weights, source.means, source.roots, _HEAVY, ridge=self.ridge
        )
        pilot = try_proposal(self.target, proposal, count, self.rng)
        self._rounds.append((pilot.points, pilot.log_density, *proposal.straight(pilot.points)))
        points, log_density, self._straight, self._log_volume = map(
            np.concatenate, zip(*self._rounds, strict=True)
        )
        if len(self._rounds) > 1:
            self._sources = self._sources.joined(source, count / len(points))
        ratios = log_density + self._log_volume - self._sources.log_density(self._straight)
        self.census = Census(self.ridge.model, points, log_density, normalised(ratios))
        return pilot
