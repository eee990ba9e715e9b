"""One yardstick for every sampler: ArviZ's diagnostics, applied to the draws."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np
from arviz_stats.base import array_stats
from scipy.stats import norm

from core.arrays import Array

MAX_R_HAT = 1.01
FALSE_ALARM_RATE = 0.001

Draws = dict[str, Array]  # parameter -> [chain, draw]


@dataclass(frozen=True)
class Run:
    """What one seed's draws are worth, and the seconds that they took."""

    seconds: float
    ess: float  # the smallest in the bulk
    r_hat: float  # the largest
    means: dict[str, float]
    mcses: dict[str, float]


def score(draws: Draws, seconds: float) -> Run:
    stacked = np.stack(list(draws.values()))
    return Run(
        seconds,
        ess=float(array_stats.ess(stacked, method="bulk").min()),
        r_hat=float(array_stats.rhat(stacked).max()),
        means=dict(zip(draws, stacked.mean(axis=(1, 2)), strict=True)),
        mcses=dict(zip(draws, array_stats.mcse(stacked), strict=True)),
    )


def rate(runs: Sequence[Run]) -> float:
    """The median over seeds of the smallest bulk ESS per second."""
    return median(run.ess / run.seconds for run in runs)


def unmixed(sampler: str, runs: Sequence[Run]) -> Iterator[str]:
    if not (r_hat := np.max([run.r_hat for run in runs])) <= MAX_R_HAT:
        yield f"{sampler}'s R-hat is {r_hat:.3f}"


def disagreements(ours: Sequence[Run], peer: str, theirs: Sequence[Run]) -> Iterator[str]:
    """Say where two samplers' posterior means differ by more than Monte Carlo error allows."""
    names = ours[0].means.keys()
    if unmatched := sorted(names ^ theirs[0].means.keys()):
        yield f"only one of Credence and {peer} has `{unmatched[0]}`"
        return
    limit = norm.isf(FALSE_ALARM_RATE / 2 / len(names))  # Bonferroni, two-sided
    for name in names:
        (mean, mcse), (their_mean, their_mcse) = _pooled(ours, name), _pooled(theirs, name)
        gap = abs(mean - their_mean) / np.hypot(mcse, their_mcse)
        if not gap <= limit:  # NaN is a disagreement too
            yield f"`{name}` has mean {mean:.4g}, and {their_mean:.4g} in {peer} ({gap:.1f} mcse)"


def _pooled(runs: Sequence[Run], name: str) -> tuple[float, float]:
    """A parameter's mean over all the runs, and its Monte Carlo error."""
    mcse = float(np.linalg.norm([run.mcses[name] for run in runs])) / len(runs)
    return float(np.mean([run.means[name] for run in runs])), mcse
