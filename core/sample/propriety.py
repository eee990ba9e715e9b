"""Whether a posterior exists: every parameter has a prior, and the mass is finite."""

import itertools
import math

import numpy as np

from core.arrays import Array
from core.errors import InputError, Notice
from core.kernel.surface import Rescaled, Surface
from core.model import Model
from core.optimize.climb import Summit, climb
from core.sample.target import Target

_FAR = (1e3, 1e5)  # in posterior sds
_FAR_LOGS = (10.0, 20.0)
_SMALL_LOGS = (3.0, 7.0, 13.0, 20.0)
_MOST_SCALES = 4
_FAINT = 1e-6  # a curvature below this may be lost in rounding
_WIDTHS = 4.0 ** np.arange(-4, 24)
_RISE = 0.3  # in nats, from each of those to the next
_LEAST_INDEX = 0.05  # of a proper tail


class ImproperPosteriorError(Exception):
    def __init__(self, beta: float, cause: str) -> None:
        which = "posterior" if beta == 1 else f"posterior tempered to β = {beta:.3g}"
        super().__init__(f"The {which} is improper: {cause}")
        self.notice = Notice("improper_posterior", str(self))


def require_priors(model: Model) -> None:
    """Refuses a parameter with no prior, suggesting one of about the size of its start."""
    if not model.priors.missing:
        return
    suggestions = []
    for key, positions in model.priors.missing.items():
        start, lower, upper = (
            float(each[positions[0]]) for each in (model.start, model.lower, model.upper)
        )
        size = 10 * (abs(start) or 1)
        text = f"half_normal({size:.2g})" if lower == 0 else f"normal(0, {size:.2g})"
        if math.isfinite(upper - lower):
            text = f"uniform({lower:g}, {upper:g})"
        suggestions.append(f'"{key}": "{text}"')
    detail = (
        f"Sampling needs a prior for {', '.join(model.priors.missing)}. Add to 'priors' what you"
        f" believe of each, for example {{{', '.join(suggestions[:10])}}}."
    )
    raise InputError("prior_missing", detail, (*model.path, "priors"))


def improper_coordinates(model: Model) -> Array:
    keys = set(model.priors.improper)
    positions = [
        position
        for position, name in enumerate(model.names if keys else ())
        if {name, name.partition("[")[0], f"{name}_centered"} & keys
    ]
    found = model.space.coordinate[positions]
    return found[(found >= 0) & (found < model.fixed)]


def is_logged(model: Model, coordinates: Array) -> Array:
    positions = model.space.free[coordinates]
    return np.isfinite(model.lower[positions]) | np.isfinite(model.upper[positions])


def logged_coordinates(model: Model) -> Array:
    """Those of the fixed ones whose parameter has a bound, as a scale does."""
    return np.flatnonzero(is_logged(model, np.arange(model.fixed)))


def require_proper(model: Model, target: Target, point: Array, root: Array, concave: bool) -> None:
    """`root` is a root of the covariance about the high `point`, or a rough guess at one. Where the
    target is `concave`, a tail that starts to fall goes on falling."""
    escaping = [
        model.names[model.space.free[coordinate]]
        for coordinate in improper_coordinates(model)
        if tail_index(model, target, point, root, coordinate, concave) < _LEAST_INDEX
    ]
    if escaping:
        cause = (
            f"its mass does not die away along {', '.join(escaping)}. Give each a proper prior,"
            " such as a wide normal or half_normal."
        )
        raise ImproperPosteriorError(target.beta, cause)


@np.errstate(all="ignore")
def tail_index(
    model: Model, target: Target, point: Array, root: Array, coordinate: int, concave: bool = False
) -> float:
    """The α of a parameter's heavier tail, where the mass per decade falls as distance^−α. Only
    the moments of order below α exist, the mass itself being that of order 0."""
    surface, spreads = target.surface, np.linalg.norm(root, axis=1)
    axis, others = np.eye(len(point))[coordinate], np.delete(np.diag(spreads), coordinate, axis=1)
    if is_logged(model, np.array([coordinate]))[0]:
        near, far = (_log_mass(surface, point + at * axis, others) for at in _FAR_LOGS)
        return (near - far) / (_FAR_LOGS[1] - _FAR_LOGS[0]) if near > -np.inf else math.inf

    ridge = root @ root[coordinate] / spreads[coordinate]  # one sd, the others following
    index = math.inf
    for sign in (1, -1):
        if concave and np.diff(surface.value(point + np.outer([5 * sign, 0], ridge)))[0] > 3:
            continue
        ways = sign * np.array([ridge, axis * spreads])
        ends = _FAR
        if model.smooth:  # it has no walls, so where its value ends, floating point does
            tried = _FAR[1] / 2.0 ** np.arange(60)
            finite = np.isfinite(surface.value(point + np.outer(tried, ways[1])))
            if finite.any() and not finite[0]:
                ends = tried[finite][0] / 10, tried[finite][0]
        near, far = (
            np.log(at) + max(_log_mass(surface, point + at * way, others) for way in ways)
            for at in ends
        )
        if near > -np.inf:
            index = min(index, (near - far) / math.log(ends[1] / ends[0]))
    return index


@np.errstate(all="ignore")
def require_no_collapse(model: Model, target: Target, point: Array) -> None:
    """A model that fits some rows exactly can pile up endless mass as their scale goes to 0."""
    scales = np.flatnonzero(model.lower[model.space.free[: model.fixed]] == 0)
    for coordinate in scales[:_MOST_SCALES]:
        axis, others = np.eye(len(point))[coordinate], np.delete(model.basis, coordinate, axis=1)
        masses = (_log_mass(target.surface, point - at * axis, others) for at in _SMALL_LOGS)
        if all(-np.inf < near < far - _RISE for near, far in itertools.pairwise(masses)):
            name = model.names[model.space.free[coordinate]]
            cause = (
                f"the model fits the data exactly, so its mass grows without limit as {name} goes"
                f" to 0. Give {name} a lower bound, or an inverse_gamma prior."
            )
            raise ImproperPosteriorError(target.beta, cause)


def _log_mass(surface: Surface, origin: Array, directions: Array) -> float:
    """Over the directions from `origin`, by Laplace's approximation."""
    size = directions.shape[1]
    height = surface.value(origin[None])[0]
    if not size or not np.isfinite(height):
        return float(np.nan_to_num(height, nan=-np.inf, neginf=-np.inf))
    rest = Rescaled(surface, origin, directions)
    summit = climb(rest, np.zeros(size), np.eye(size), max_iterations=60, tolerance=1e-3)
    if summit.converged and (np.diagonal(summit.hessian) < -_FAINT).all():
        log_volume = -np.linalg.slogdet(summit.hessian)[1] / 2
    else:
        log_volume = sum(_log_width(rest, summit, way) for way in np.eye(size))
    return summit.value + (log_volume if np.isfinite(log_volume) else 0)


def _log_width(surface: Surface, summit: Summit, way: Array) -> float:
    """The log of a normal's sd from where it has fallen by a nat; 0 if it never does."""
    steps = np.outer(_WIDTHS, way)
    sides = surface.value(summit.point + np.vstack([steps, -steps])).reshape(2, -1)
    falls = summit.value - sides.mean(axis=0)
    first = np.argmax(falls > 1)
    return (
        math.log(_WIDTHS[first] / math.sqrt(2 * min(falls[first], 16))) if falls[first] > 1 else 0
    )
