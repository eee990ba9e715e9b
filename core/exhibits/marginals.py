"""Each quantity's posterior beside its prior, and its trace."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from core.arrays import Array
from core.exhibits.fitted import Fitted

_BINS, _TRACE_DRAWS = 36, 120
_PRIOR_DRAWS, _FEWEST_PRIOR_DRAWS, _PRIOR_CELLS = 40_000, 500, 2**21


@dataclass(frozen=True)
class Marginal:
    edges: list[float]
    density: list[float]
    prior: list[float] | None  # its density at each edge, estimated from draws; NaN at a bound
    draws: list[int]  # which of each chain's are in `traces`
    traces: list[list[float]]


def marginals_of(fitted: Fitted) -> dict[str, Marginal]:
    priors, model, found = _prior_draws(fitted), fitted.model, {}
    for name, chains in (fitted.chains or {}).items():
        if not np.isfinite(chains).all():
            continue
        lower, upper = np.quantile(chains, [0.005, 0.995])
        at = model.names.index(name) if name in model.names else None
        ends = (-np.inf, np.inf) if at is None else (model.lower[at], model.upper[at])
        margin = (upper - lower) / 4
        edges = np.linspace(max(lower - margin, ends[0]), min(upper + margin, ends[1]), _BINS + 1)
        if not (np.diff(edges) > 0).all():
            continue
        density = np.histogram(chains, edges)[0] / (chains.size * np.diff(edges))
        prior = None
        if priors is not None:
            values = model.derived[name].value(priors) if at is None else priors[:, at]
            prior = _density(values, edges, *ends)
        draws = np.unique(np.linspace(0, chains.shape[1] - 1, _TRACE_DRAWS).astype(int))
        found[name] = Marginal(
            edges.tolist(), density.tolist(), prior, draws.tolist(), chains[:, draws].tolist()
        )
    return found


def _prior_draws(fitted: Fitted) -> Array | None:
    """NaN where a prior is improper. Once labels are put in order, the priors are not theirs."""
    size = len(fitted.model.names)
    count = min(_PRIOR_DRAWS, _PRIOR_CELLS // max(size, 1))
    if fitted.relabelled or not fitted.chains or count < _FEWEST_PRIOR_DRAWS:
        return None
    return fitted.model.priors.draw(np.random.default_rng(0), np.full((count, size), np.nan))


@np.errstate(all="ignore")
def _density(draws: Array, at: Array, lower: float, upper: float) -> list[float] | None:
    """Smoothed on a scale without bounds, since a prior may pile up against one."""

    def unbounded(x: Array) -> Array:
        above = np.log(x - lower) if lower > -np.inf else 0
        below = np.log(upper - x) if upper < np.inf else 0
        return np.asarray(above - below) if is_bounded else x

    is_bounded = lower > -np.inf or upper < np.inf
    slope = 1 / (at - lower) + 1 / (upper - at) if is_bounded else 1
    found = _smoothed(unbounded(draws), unbounded(at))
    return None if found is None else list((found * slope).tolist())


def _smoothed(draws: Array, at: Array) -> Array | None:
    """A Gaussian kernel estimate, corrected for the mass that it would put past the draws' ends."""
    if np.isnan(draws).any():
        return None
    step = max(len(draws) // 1000, 10)
    centres = np.sort(draws)[step // 2 :: step]
    lower, upper = np.quantile(centres, [0.25, 0.75])
    if not 0 < (width := 0.67 * (upper - lower) * len(draws) ** -0.2) < np.inf:
        return None
    density = np.exp(-0.5 * ((at[:, None] - centres) / width) ** 2).mean(axis=1)
    inside = ndtr((draws.max() - at) / width) - ndtr((draws.min() - at) / width)
    within = (at > draws.min() - width / 20) & (at < draws.max() + width / 20)
    return np.where(within, density / (width * np.sqrt(2 * np.pi) * inside), 0)
