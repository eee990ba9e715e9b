"""A target's mass, by bridge sampling between its draws and a proposal (Meng and Wong 1996)."""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from core.sample.diagnostics import mean_error
from core.sample.run import Run, as_chains


class Bridge:
    """Keeps the proposal's draws, so that a longer run needs only more of them."""

    def __init__(self, run: Run, rng: np.random.Generator) -> None:
        self.run, self.rng = run, rng
        self._proposed = np.empty(0)  # log ratios of target to proposal

    def log_mass(self) -> tuple[float, float]:
        """The estimate and its Monte Carlo error; NaN where the two do not overlap."""
        run, proposal = self.run, self.run.proposal
        assert proposal
        points = run.points.reshape(run.log_prob.size, run.points.shape[2])
        drawn = run.log_prob.ravel() - proposal.log_density(points)
        if (lacking := max(len(points) // 2, 512) - len(self._proposed)) > 0:
            more = proposal.draw(self.rng, lacking)
            ratios = run.target.log_density(more) - proposal.log_density(more)
            self._proposed = np.append(self._proposed, ratios)
        proposed = self._proposed

        def imbalance(log_mass: float) -> float:
            return float(expit(proposed - log_mass).mean() - expit(log_mass - drawn).mean())

        ends = drawn.min() - 50, max(drawn.max(), proposed.max()) + 50
        if not imbalance(ends[0]) > 0 > imbalance(ends[1]):
            return math.nan, math.nan
        log_mass = brentq(imbalance, *ends, xtol=1e-7)
        inward, outward = expit(proposed - log_mass), expit(log_mass - drawn)
        chained = mean_error(as_chains(outward.reshape(run.log_prob.shape))[None])[0]
        slope = (inward * (1 - inward)).mean() + (outward * (1 - outward)).mean()
        return log_mass, math.hypot(
            inward.std() / math.sqrt(len(inward)), np.nan_to_num(chained)
        ) / slope
