"""Whether a peak is so plainly the only one that annealing would find nothing more."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from core.algebra.program import BY_ROW
from core.arrays import Array
from core.deadline import Deadline
from core.distributions.law import Mixture
from core.model import Model
from core.optimize.cores import may_have_cores
from core.optimize.problem import Problem
from core.optimize.starts import around_start, best
from core.sample import arms
from core.sample.annealing import prior_points
from core.sample.conflict import priors_agree
from core.sample.folding import Folding, to_points
from core.sample.peaks import NEGLIGIBLE, Peak, climb_from, find_peak
from core.sample.scouting import Report
from core.sample.strays import strays
from core.sample.target import Target

_SLACK = 4  # a factor, in the fall of the log density
_MOST_FROM_PRIOR = 0.3  # of the curvature, in any direction
_NEAR, _FAR = 10, 6  # scouts from around the start, and from the prior
_MOST_LOST = 4  # of the near ones
_ROWS_EACH = 60  # for each parameter
_SAMPLED_ROWS = 2000
_WAY = np.linspace(0, 1, 5)[:, None]


def lone_peak(
    target: Target, report: Report, folding: Folding, rng: np.random.Generator, deadline: Deadline
) -> Peak | None:
    """The report's peak, in the mirror image that is sampled, if it plainly holds all the mass."""
    model = folding.model
    if not (report.peak and report.quiet) or _has_unlike_components(model):
        return None
    starts = folding.fold(np.array([each.point for each in [report.peak, *report.others]]))
    starts = np.vstack([starts, folding.likenesses(starts[0], target.likelihood)])
    known = [report.peak] if report.peak.covers(starts[0]) else []
    peaks = climb_from(starts, known, target, model.basis, deadline)
    if len(peaks) != 1 or deadline.passed or not folding.inside(peaks[0].point[None])[0]:
        return None
    glance = _Glance(folding.confine(target), peaks[0], rng)
    plain = (
        glance.accounts_for(folding.fold(report.points), report.heights)
        and glance.regular()
        and glance.identified()
        and priors_agree(folding, target, glance.peak, rng)
        and (not model.has_start or glance.attracts(to_points(model, model.start[None]), folding))
        and (report.complete or glance.attracts_scouts(folding))
    )
    return glance.peak if plain else None


@dataclass(frozen=True)
class _Glance:
    target: Target
    peak: Peak
    rng: np.random.Generator

    @cached_property
    def depth(self) -> float:
        return arms.depth(self.target, self.peak)

    def regular(self) -> bool:
        """Whether the density falls to that depth about as the curvature foretells. It does not
        near a spare component, an idle unit, a plateau or a mirror image."""
        falls = arms.falls(self.target, self.peak, self.rng)
        return bool(arms.LEAST_FALL < falls.min() <= falls.max() < _SLACK)

    def identified(self) -> bool:
        """Whether the data gives most of the curvature. A prior can round off a singular ridge."""
        bends = self.target.prior.hessian(self.peak.point, self.peak.root)
        return bool(np.isfinite(bends).all() and np.linalg.eigvalsh(bends)[0] > -_MOST_FROM_PRIOR)

    @np.errstate(all="ignore")
    def accounts_for(self, points: Array, heights: Array) -> bool:
        """Whether each point is low, or else on the peak's slopes."""
        falls = self.peak.height - heights
        foretold = self.peak.distances(points) ** 2 / 2
        return not ((falls < NEGLIGIBLE) & (foretold > _SLACK * self.depth)).any()

    def attracts(self, start: Array, folding: Folding) -> bool:
        """Whether the straight way from the start rises to the peak, or else a climb does."""
        start = folding.fold(start)
        heights = self.target.surface.value(start + _WAY * (self.peak.point - start))
        rises = (heights[1:] > heights[:-1] - 1e-3).all()
        return bool(rises or not strays(start, self.target, self.peak, fold=folding.fold)[0].any())

    def attracts_scouts(self, folding: Folding) -> bool:
        """Whether most climbs from all around reach the peak, and the others stay far below."""
        model = folding.model
        if model.n < _ROWS_EACH * model.fixed:  # too few to show a misfit, which hints at a rival
            return False
        long = model.rows.rows > 2 * _SAMPLED_ROWS
        model, sampled = self._on_sample(model) if long else (model, self)
        if not sampled:
            return False
        target, peak = sampled.target, sampled.peak
        near, far = (
            best(points, target.log_density(points), count)
            for points, count in [
                (folding.fold(around_start(Problem(model), 2 * _NEAR, self.rng)), _NEAR),
                (folding.fold(prior_points(model, 16 * _FAR, self.rng)), _FAR),
            ]
        )
        if len(near) < _NEAR:
            return False
        home, points = math.sqrt(sampled.depth / 2), np.vstack([near, far])
        lost, reached, _ = strays(points, target, peak, home=home, fold=folding.fold)
        # Many lesser peaks hint at an unseen one, unless the lack of a core has shown that the fit
        # leaves nothing to gain, as it does for a plain sample.
        if lost[:_NEAR].sum() > _MOST_LOST and not (may_have_cores(model) and _is_sample(model)):
            return False
        if not lost.any():
            return True
        # One that nears a mirror image is slow, for its curvature is the peak's in another order.
        points = folding.fold(reached[lost])
        points = points[target.surface.value(points) > peak.height - sampled.depth]
        return not (len(points) and strays(points, target, peak, home=home)[0].any())

    def _on_sample(self, model: Model) -> tuple[Model, "_Glance | None"]:
        """The posterior given some of the rows, unless the rest move its peak beyond chance."""
        sample = model.reweighted(
            1.0 * self.rng.multinomial(_SAMPLED_ROWS, model.weights / model.n)
        )
        target = replace(self.target, likelihood=sample.log_likelihood)
        peak = find_peak(target, self.peak.point, model.basis)
        glance = peak and _Glance(target, peak, self.rng)
        near = glance and glance.peak.distances(self.peak.point) ** 2 < 2 * glance.depth
        return sample, glance if glance and near and glance.regular() else None


def _has_unlike_components(model: Model) -> bool:
    """Such components can trade roles, in modes that no reordering of a point leads to."""
    if not isinstance(law := model.law, Mixture):
        return False
    return [len(units) for units in model.exchangeable] != [len([*law.singles()])]


def _is_sample(model: Model) -> bool:
    """Whether all rows have the same distribution."""
    assert model.law
    arguments = [each for law in model.law.singles() for each in law.arguments]
    by_row = (each for each in arguments if model.inputs.kind(each) & BY_ROW)
    predictors = map(model.inputs.predictor, by_row)
    return all(each and np.ptp(each.design(slice(None)), axis=1).max() == 0 for each in predictors)
