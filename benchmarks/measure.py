"""One yardstick for every sampler: ArviZ's diagnostics, applied to the draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np
from arviz_stats.base import array_stats
from numpy.typing import NDArray
from scipy.stats import norm

TARGET_ESS = 4000
MAX_R_HAT = 1.01
FALSE_ALARM_RATE = 0.001

Draws = dict[str, NDArray[np.float64]]  # parameter -> [chain, draw]


@dataclass(frozen=True)
class Summary:
    """What a set of draws is worth: its worst diagnostics, and each parameter's mean."""

    ess: float
    r_hat: float
    means: dict[str, float]
    mcses: dict[str, float]


@dataclass(frozen=True)
class Run:
    """One seed's draws, and the seconds they took by each way of timing them."""

    summary: Summary
    seconds: dict[str, float]


@dataclass(frozen=True)
class Result:
    """One sampler's runs on one case, with whatever casts doubt on them."""

    runs: Sequence[Run]
    doubts: Sequence[str] = ()
    setup: str = ""

    def rate(self, clock: str) -> float:
        """The median over seeds of the smallest bulk ESS per second."""
        return median(run.summary.ess / run.seconds[clock] for run in self.runs)

    def seconds(self, clock: str) -> float:
        return median(run.seconds[clock] for run in self.runs)

    @property
    def ess(self) -> float:
        return median(run.summary.ess for run in self.runs)

    @property
    def r_hat(self) -> float:
        return float(np.max([run.summary.r_hat for run in self.runs]))

    def pooled_mean(self, name: str) -> tuple[float, float]:
        """A parameter's mean over all the runs, and its Monte Carlo error."""
        means = [run.summary.means[name] for run in self.runs]
        mcses = [run.summary.mcses[name] for run in self.runs]
        return float(np.mean(means)), float(np.linalg.norm(mcses)) / len(mcses)


def summarise(draws: Draws) -> Summary:
    stacked = np.stack(list(draws.values()))
    return Summary(
        ess=float(array_stats.ess(stacked, method="bulk").min()),
        r_hat=float(array_stats.rhat(stacked).max()),
        means=dict(zip(draws, stacked.mean(axis=(1, 2)), strict=True)),
        mcses=dict(zip(draws, array_stats.mcse(stacked), strict=True)),
    )


def disagreements(ours: Result, theirs: Result) -> list[str]:
    """Say where two samplers' posterior means differ by more than Monte Carlo error allows."""
    names, their_names = (side.runs[0].summary.means.keys() for side in (ours, theirs))
    if unmatched := sorted(names ^ their_names):
        return [f"{len(unmatched)} parameters are on one side only, such as `{unmatched[0]}`"]
    limit = norm.isf(FALSE_ALARM_RATE / 2 / len(names))  # Bonferroni, two-sided
    found = []
    for name in names:
        mean, mcse = ours.pooled_mean(name)
        their_mean, their_mcse = theirs.pooled_mean(name)
        gap = abs(mean - their_mean) / np.hypot(mcse, their_mcse)
        if not gap <= limit:  # NaN is a disagreement too
            found.append(
                f"mean of `{name}` is {mean:.4g} against {their_mean:.4g} ({gap:.1f} mcse)"
            )
    return found
