"""All of a curve's posterior, by importance sampling in the straight coordinates of its ridge.

There, only the few nonlinear parameters need a search, so draws from their priors meet any plateau
and serve in place of annealing. Each round is fitted to all earlier points, weighted as draws from
the mixture of all rounds.
"""

from functools import cached_property
from itertools import compress

import numpy as np

from core.arrays import Array
from core.deadline import Deadline
from core.model.shape import curved_arguments, scale_position
from core.optimize.regression import Regression
from core.optimize.starts import is_periodic
from core.sample.annealing import affordable_rise
from core.sample.census import Census, log_mass
from core.sample.conflict import priors_agree
from core.sample.fitting import fit_mixture, most_components
from core.sample.folding import Folding
from core.sample.peaks import Peak, as_proposal, climb_from, neglected
from core.sample.pilot import Pilot, try_proposal
from core.sample.proposal import Proposal, fit_normal, normalised
from core.sample.ridge import Ridge, Straightened
from core.sample.target import Target

_FEW_SEARCHED, _MOST_SEARCHED = 3, 6  # coordinates
_MOST_COMPONENTS = 16
_WIDTHS = (1.3, 3, 8)  # of the first round about each peak, in its sds
_PRIOR_SHARE = 0.35  # of the first round
_DEFENCE = 0.1  # the share of each round that is drawn as the first, wide ones were
_PEAK_DRAWS = 128
_HEAVY = 0.15
_FIRST_DRAWS, _DRAWS = 384, 640
_POWERS = (0.15, 0.3)  # of the target, in the rounds after the first: thin ridges are thicker there
_MOST_ROUNDS = 10
_FAR, _STRAY = 12, 0.02  # in a peak's sds, and the stakes beyond that which a bend may yet cover
_RULING = 0.01  # the share of the stakes that a point typically has, once they are known
_PRESSED = 0.03  # of the draws, outside a range
_SPIKE, _SPIKE_DRAWS = 0.01, 1001  # of the central 95%; a normal's tenth takes 0.06 of that
_FAIR = 0.4  # a pilot's effective share


def needs_no_annealing(curve: Regression) -> bool:
    """Whether a chart would meet every mode that annealing does. Least squares can miss one among
    rows that the likelihood weighs otherwise."""
    model = curve.problem.model
    simple = model.smooth and curve.is_exact and curved_arguments(model) == 1
    return simple and _searched(curve) <= _FEW_SEARCHED and not is_periodic(curve.mean)


def _searched(curve: Regression) -> int:
    model = curve.problem.model
    return model.fixed - len(curve.linear) - (scale_position(model) is not None)


def _has_spike(curve: Regression, rng: np.random.Generator) -> bool:
    """Whether a linear parameter's prior has a tenth of its mass in far less room than the normal
    that stands in for it."""
    model = curve.problem.model
    draws = model.priors.draw(rng, np.tile(model.start, (_SPIKE_DRAWS, 1)))[:, curve.linear]
    marks = np.sort(draws, axis=0)[:: _SPIKE_DRAWS // 40]
    return bool(((marks[4:] - marks[:-4]) < _SPIKE * (marks[-2] - marks[1])).any())


class Chart:
    """`pilot` is that of a proposal that covers it all, once `refine` has found one."""

    def __init__(
        self, ridge: Ridge, target: Target, peaks: list[Peak], rng: np.random.Generator
    ) -> None:
        self.ridge, self.target, self.peaks, self.rng = ridge, target, peaks, rng
        self.pilot: Pilot | None = None
        self._rounds: list[tuple[Array, ...]] = []
        self._defence = self._sources = self._widely()
        self._add(self._sources, _FIRST_DRAWS)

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
        """None with too many parameters, with no peak, or with no mass near least squares."""
        model = folding.model
        if not peaks or _searched(curve) > _MOST_SEARCHED:
            return None
        points = np.array([peak.point for peak in peaks])
        starts = np.vstack([folding.fold(points), folding.likenesses(points[0], target.likelihood)])
        known = list(compress(peaks, folding.inside(points)))
        if not (peaks := climb_from(starts, known, target, model.basis, deadline)):
            return None
        ridge = Ridge(curve, folding, target.beta, peaks[0].point, rng)
        chart = cls(ridge, folding.confine(target), peaks, rng)
        return chart if chart.census.weights.max() > 0 else None

    def knows(self, target: Target, peaks: list[Peak]) -> bool:
        """Whether a chart of that target, from those peaks, would be this one over again."""
        same = target.beta == self.target.beta and not self.target.inside
        return same and all(any(own.covers(each.point) for own in self.peaks) for each in peaks)

    @cached_property
    def faithful(self) -> bool:
        """Whether all the mass is near least squares, where alone a chart looks. The priors could
        hold some in a spike, in the neck of a funnel, or where a large scale explains a conflict
        with the data."""
        ridge, rng = self.ridge, self.rng
        if ridge.model.priors.nested or _has_spike(ridge.regression, rng):
            return False
        return priors_agree(ridge.folding, self.target, self.peaks[0], rng)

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

    @property
    def pressed(self) -> bool:
        """Whether linear parameters come near their bounds, where they are far from normal."""
        model, own = self.ridge.model, self.ridge.regression.linear
        bounded = np.isfinite(model.lower[own]).any() or np.isfinite(model.upper[own]).any()
        return bool(bounded and self.pilot and np.isinf(self.pilot.log_density).mean() > _PRESSED)

    def refine(self, deadline: Deadline) -> Pilot | None:
        for done in range(len(self._rounds), _MOST_ROUNDS):
            if self.pilot or deadline.passed:
                break
            power = (*_POWERS, 1)[min(done - 1, len(_POWERS))]
            fitted = self._fitted(power)
            pilot = self._add(source := fitted.joined(self._defence, _DEFENCE), _DRAWS)
            if power < 1:
                self._defence = self._defence.joined(fitted, 0.4)
            elif pilot.share > _FAIR and self._is_covered(source, pilot):
                self.pilot = pilot
        return self.pilot

    def _is_covered(self, source: Proposal, pilot: Pilot) -> bool:
        stakes, logs = self.census.stakes, source.log_density(self._straight) - self._log_volume
        return bool(
            stakes @ stakes < _RULING * stakes.sum() ** 2
            and self.census.is_covered_by(pilot, logs)
            and not neglected(self.peaks, pilot.proposal, log_mass(pilot))
        )

    def _widely(self) -> Proposal:
        """About each peak at several widths, and as wide as the priors."""
        ridge, peaks = self.ridge, as_proposal(self.peaks)
        kept = np.ix_(ridge.kept, ridge.kept)
        means, roots = ridge.straighten(peaks.means)[0], []
        means[:, ridge.linear] = 0
        for peak in self.peaks:
            noise = self.rng.standard_normal((_PEAK_DRAWS, len(peak.point)))
            near = ridge.image.fold(peak.point + noise @ peak.root.T)
            spreads = near.std(axis=0)
            spreads[ridge.linear] = 1
            own = fit_normal(near[:, ridge.kept], np.full(_PEAK_DRAWS, 1 / _PEAK_DRAWS)).roots[0]
            for width in _WIDTHS:
                roots.append(np.diag(1.1 * spreads))
                roots[-1][kept] = width * own
        weights = peaks.weights.repeat(len(_WIDTHS)) / len(_WIDTHS)
        about = Proposal(weights, means.repeat(len(_WIDTHS), 0), np.array(roots), _HEAVY)
        mean, root = means[0], 1.1 * roots[0]
        mean[ridge.kept], root[kept] = ridge.prior.means[0], ridge.prior.roots[0]
        return about.joined(Proposal.single(mean, root), _PRIOR_SHARE)

    @np.errstate(all="ignore")
    def _fitted(self, power: float) -> Proposal:
        """To that power of the target, or else to its mass and to the stakes, which lie farther
        out. While a few points would rule such a fit, their weights are tempered."""
        census, straight, kept = self.census, self._straight, self.ridge.kept
        if power < 1:
            logs = power * (census.log_density + self._log_volume) - self._log_source
        else:
            logs = np.log(census.weights + census.stakes / census.stakes.sum() / 2)
        logs = np.fmax(logs - np.nanmax(logs), -np.inf)
        weights = normalised(affordable_rise(logs, 1, 0.15) * logs)
        count = min(2 * most_components(straight[:, kept], weights), _MOST_COMPONENTS)
        own = fit_mixture(straight[:, kept], weights, count, self.rng, rounds=6)
        # The other coordinates are nearly standard, and need only a mean and an sd in each.
        shares = (normalised(own.log_parts(straight[:, kept])) + 0.01) * weights
        shares /= shares.sum(axis=1, keepdims=True)
        means = shares @ straight
        spreads = np.sqrt(np.vecmat(shares, (straight - means[:, None]) ** 2) * power)
        roots = (spreads + 1e-6)[..., None] * np.eye(straight.shape[1])
        means[:, kept], roots[np.ix_(range(len(roots)), kept, kept)] = own.means, own.roots
        return Proposal(own.weights, means, roots, _HEAVY)

    @np.errstate(all="ignore")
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
        self._log_source = self._sources.log_density(self._straight)
        ratios = log_density + self._log_volume - self._log_source
        self.census = Census(self.ridge.model, points, log_density, normalised(ratios))
        return pilot
