"""One yardstick for every sampler: ArviZ's diagnostics, applied to the draws."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from statistics import median

import numpy as np
from arviz_stats.base import array_stats
from scipy.stats import norm

from core.arrays import Array

MAX_R_HAT = 1.01
FALSE_ALARM_RATE = 0.001

Draws = dict[str, Array]  # parameter -> [chain, draw]


class Run:
    """One seed's draws, and the seconds they took. Each diagnostic is the worst parameter's."""

    def __init__(self, draws: Draws, seconds: float) -> None:
        self.names, self.seconds = list(draws), seconds
        self._draws = np.stack(list(draws.values()))

    @cached_property
    def ess(self) -> float:
        return float(array_stats.ess(self._draws, method="bulk").min())

    @cached_property
    def tail_ess(self) -> float:
        return float(array_stats.ess(self._draws, method="tail", prob=(0.05, 0.95)).min())

    @cached_property
    def r_hat(self) -> float:
        return float(array_stats.rhat(self._draws).max())

    @cached_property
    def means(self) -> dict[str, float]:
        return dict(zip(self.names, self._draws.mean(axis=(1, 2)), strict=True))

    @cached_property
    def mcses(self) -> dict[str, float]:
        return dict(zip(self.names, array_stats.mcse(self._draws), strict=True))


def rate(runs: Sequence[Run]) -> float:
    return median(run.ess / run.seconds for run in runs)


def tail_rate(runs: Sequence[Run]) -> float:
    return median(run.tail_ess / run.seconds for run in runs)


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
