"""Whether a posterior exists: every parameter has a prior, and the mass is finite."""

import itertools
import math

import numpy as np

from core.arrays import Array
from core.errors import InputError, Notice
from core.kernel.surface import Rescaled, Surface
from core.model import Model
from core.optimize.climb import climb
from core.sample.target import Target

_FAR = (1e3, 1e5)  # in posterior sds
_FAR_LOGS = (10.0, 20.0)
_SMALL_LOGS = (3.0, 7.0, 13.0, 20.0)
_MOST_SCALES = 4
_FALL = 0.3  # in nats: the mass per decade of a proper tail falls by more between the two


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


@np.errstate(all="ignore")
def require_proper(model: Model, target: Target, point: Array, root: Array, concave: bool) -> None:
    """`root` is a root of the covariance about the high `point`, or a rough guess at one. Where the
    target is `concave`, a tail that starts to fall goes on falling."""
    loose, surface, escaping = improper_coordinates(model), target.surface, []
    spreads = np.linalg.norm(root, axis=1)
    for coordinate, logged in zip(loose, is_logged(model, loose), strict=True):
        ridge = root @ root[coordinate] / spreads[coordinate]  # one sd, the others following
        axis = np.eye(len(point))[coordinate]
        others = np.delete(np.diag(spreads), coordinate, axis=1)
        for sign in (1,) if logged else (1, -1):
            if logged:
                near, far = (_log_mass(surface, point + at * axis, others) for at in _FAR_LOGS)
            elif concave and np.diff(surface.value(point + np.outer([5 * sign, 0], ridge)))[0] > 3:
                continue
            else:
                near, far = (
                    np.log(at)
                    + max(
                        _log_mass(surface, point + sign * at * way, others)
                        for way in (ridge, axis * spreads)
                    )
                    for at in _FAR
                )
            if near > -np.inf and far >= near - _FALL:
                escaping.append(model.names[model.space.free[coordinate]])
                break
    if escaping:
        cause = (
            f"its mass does not die away along {', '.join(escaping)}. Give each a proper prior,"
            " such as a wide normal or half_normal."
        )
        raise ImproperPosteriorError(target.beta, cause)


@np.errstate(all="ignore")
def require_no_collapse(model: Model, target: Target, point: Array) -> None:
    """A model that fits some rows exactly can pile up endless mass as their scale goes to 0."""
    scales = np.flatnonzero(model.lower[model.space.free[: model.fixed]] == 0)
    for coordinate in scales[:_MOST_SCALES]:
        axis, others = np.eye(len(point))[coordinate], np.delete(model.basis, coordinate, axis=1)
        masses = (_log_mass(target.surface, point - at * axis, others) for at in _SMALL_LOGS)
        if all(-np.inf < near < far - _FALL for near, far in itertools.pairwise(masses)):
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
    log_volume = np.linalg.slogdet(summit.basis)[1] - np.linalg.slogdet(summit.hessian)[1] / 2
    return summit.value + (log_volume if summit.converged and np.isfinite(log_volume) else 0)
