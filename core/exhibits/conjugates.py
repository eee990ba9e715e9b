"""Densities of conjugate priors and posteriors, from their text."""

from collections.abc import Sequence

import numpy as np

from core.belief.curves import Beta, Gamma, StudentT
from core.belief.panels import Curve
from core.belief.priors import read_prior
from core.language.constants import read_call

_POINTS = 100
_TAIL = 0.001
_WIDEST_PRIOR = 8  # times the posterior's width; one that is wider is shown only in part


@np.errstate(all="ignore")
def densities(
    posteriors: Sequence[str], family: str, prior: str | None = None
) -> tuple[list[float], list[list[float]]]:
    """A grid, and on it the density of each posterior and then of the prior."""
    curves = [_curve(*read_call(text, ())) for text in posteriors]
    ranges = [_range(each) for each in curves]
    lower, upper = min(each[0] for each in ranges), max(each[1] for each in ranges)
    if prior is not None:
        curves.append(_curve(*read_prior(prior, family)))
        start, end = _range(curves[-1])
        is_near = max(end, upper) - min(start, lower) < _WIDEST_PRIOR * (upper - lower)
        margin = np.inf if is_near else (upper - lower) / 2
        lower, upper = min(lower, max(start, lower - margin)), max(upper, min(end, upper + margin))
    grids = [np.linspace(*ends, _POINTS // len(ranges) + 30) for ends in ranges]
    x = np.unique([*np.linspace(lower, upper, _POINTS), *np.concatenate(grids)])
    x = x[np.isfinite(x)]
    found = np.array([each.density(z := each.coordinate(x)) / each.slope(z) for each in curves])
    return x.tolist(), np.where(np.isfinite(found), found, np.nan).tolist()


def prior_shares(prior: str, family: str) -> list[float]:
    """The means of a Dirichlet prior."""
    counts = read_prior(prior, family)[1]
    return list((np.array(counts) / sum(counts)).tolist())


def _curve(name: str, arguments: Sequence[float]) -> Curve:
    """Of the parameter that an update reports."""
    if name == "normal_inverse_gamma":
        mu, kappa, shape, scale = arguments
        return StudentT(2 * shape, mu, (scale / shape / kappa) ** 0.5)
    if name == "normal":
        return StudentT(np.inf, *arguments)
    return Beta(*arguments) if name == "beta" else Gamma(*arguments)


def _range(curve: Curve) -> tuple[float, float]:
    """Nearly all the mass, or less of it where the tails are heavy."""
    (first, third), (lower, upper) = curve.interval(0.5), curve.interval(1 - 2 * _TAIL)
    return max(lower, first - 5 * (third - first)), min(upper, third + 5 * (third - first))
