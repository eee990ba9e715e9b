"""Whether a peak is so plainly the only one that annealing would find nothing more."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from core.algebra.program import BY_ROW
from core.arrays import Array
from core.model import Model
from core.optimize.cores import may_have_cores
from core.optimize.problem import Problem
from core.optimize.starts import around_start, best
from core.sample.basin import strays
from core.sample.folding import Folding
from core.sample.peaks import Peak, find_peak
from core.sample.target import Target

_PROBES = 24  # directions, each taken both ways
_SLACK = 4  # a factor, in the fall of the log density
_SLIGHT = 6  # nats
_SCOUTS, _MOST_LOST = 16, 5
_SAMPLED_ROWS = 2000
_WAY = np.linspace(0, 1, 5)[:, None]


@dataclass(frozen=True)
class Glance:
    target: Target
    peak: Peak
    rng: np.random.Generator

    @cached_property
    def depth(self) -> float:
        """How far below the peak a plateau must lie to hold little, were it the whole prior."""
        peak, size = self.peak, len(self.peak.point)
        share = self.target.prior.value(peak.point[None])[0] + peak.log_mass - peak.height
        return float(np.clip(-share, size, 6 * size)) + _SLIGHT

    def regular(self) -> bool:
        """Whether the density falls to that depth about as the curvature foretells. It does not
        near a spare component, an idle unit or a plateau."""
        peak = self.peak
        steps = self.rng.standard_normal((_PROBES, len(peak.point)))
        steps *= math.sqrt(2 * self.depth) / np.linalg.norm(steps, axis=1, keepdims=True)
        heights = self.target.surface.value(peak.point + np.vstack([steps, -steps]) @ peak.root.T)
        falls = (peak.height - heights) / self.depth
        return bool(((falls > 1 / _SLACK) & (falls < _SLACK)).all())

    def accounts_for(self, points: Array, heights: Array) -> bool:
        """Whether each point is low, or else on the peak's slopes."""
        falls = self.peak.height - heights
        foretold = self.peak.distances(points) ** 2 / 2
        return not ((falls < self.depth) & (foretold > _SLACK * self.depth)).any()

    def overlooks(self, point: Array) -> bool:
        """Whether the straight way from a point rises all the way to the peak."""
        heights = self.target.surface.value(point + _WAY * (self.peak.point - point))
        return bool((np.diff(heights) > -1e-3).all())

    def attracts_scouts(self, folding: Folding) -> bool:
        """Whether most climbs from all around reach the peak, and the others stay far below."""
        model = folding.model
        if model.rows.rows > 2 * _SAMPLED_ROWS:
            model, sampled = self._on_sample(model)
        else:
            sampled = self
        if not sampled:
            return False
        target, peak = sampled.target, sampled.peak
        points = folding.fold(around_start(Problem(model), 2 * _SCOUTS, self.rng))
        points = best(points, target.log_density(points), _SCOUTS)
        if len(points) < _SCOUTS:
            return False
        lost, reached, _ = strays(points, target, peak, math.sqrt(sampled.depth / 2), folding.fold)
        # Many lesser peaks hint at an unseen one, unless the lack of a core has shown that the fit
        # leaves nothing to gain, as it does for a plain sample.
        if lost.sum() > _MOST_LOST and not (may_have_cores(model) and _is_sample(model)):
            return False
        high = peak.height - sampled.depth
        return not (lost.any() and (target.surface.value(reached[lost]) > high).any())

    def _on_sample(self, model: Model) -> tuple[Model, "Glance | None"]:
        """The posterior given some of the rows, unless the rest move its peak beyond chance."""
        sample = model.reweighted(
            1.0 * self.rng.multinomial(_SAMPLED_ROWS, model.weights / model.n)
        )
        target = replace(self.target, likelihood=sample.log_likelihood)
        peak = find_peak(target, self.peak.point, model.basis)
        glance = peak and Glance(target, peak, self.rng)
        near = glance and glance.peak.distances(self.peak.point) ** 2 < 2 * glance.depth
        return sample, glance if glance and near and glance.regular() else None


def _is_sample(model: Model) -> bool:
    """Whether all rows have the same distribution."""
    assert model.law
    arguments = [each for law in model.law.singles() for each in law.arguments]
    by_row = (each for each in arguments if model.inputs.kind(each) & BY_ROW)
    predictors = map(model.inputs.predictor, by_row)
    return all(each and np.ptp(each.design(slice(None)), axis=1).max() == 0 for each in predictors)
