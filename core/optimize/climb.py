"""Newton's method, safeguarded so that every step rises."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from core.arrays import Array
from core.kernel.surface import Surface

_FLATTEST = 1e-14  # a scaled curvature below this is rounding
_LENGTHS = np.array([8, 4, 2, 0.5, 0.25, 0.06, 0.01])  # as multiples of Newton's step
_DAMPINGS = (10.0 ** np.arange(-10, 3, 1.5), 10.0 ** np.arange(3, 40, 2))


@dataclass(frozen=True)
class Summit:
    point: Array
    value: float
    hessian: Array  # in `basis`
    basis: Array
    converged: bool  # the slope vanishes, and no direction curves upwards
    iterations: int = 0


@dataclass(frozen=True)
class Quadratic:
    """A surface near one point, along axes that are independent to second order."""

    axes: Array  # coordinates × axes
    slopes: Array
    curvatures: Array  # positive where the surface bends down

    @classmethod
    def of(cls, gradient: Array, hessian: Array, basis: Array) -> "Quadratic":
        """Scaling by the diagonal, as Marquardt does, makes the axes independent of units."""
        scales = np.sqrt(np.abs(np.diagonal(hessian)))
        # Keep an entry from dwarfing its diagonal, which can vanish away from a maximum.
        shares = np.abs(hessian) / np.where(scales > 0, scales, 1)
        scales = np.maximum(scales, 1e-4 * shares.max(axis=1, initial=0))
        scales = np.where(scales > 1e-150, scales, 1)
        curvatures, rotation = np.linalg.eigh(-hessian / scales / scales[:, None])
        axes = basis / scales @ rotation
        return cls(axes, gradient @ axes, curvatures)

    def steps(self, dampings: Array) -> Array:
        """Newton's step for each damping, turned uphill along axes that curve upwards."""
        stiffness = np.maximum(np.abs(self.curvatures), _FLATTEST) + dampings[:, None]
        return self.slopes / stiffness @ self.axes.T

    @property
    def decrement(self) -> float:
        """The rise that Newton's step promises."""
        return float(self.slopes**2 @ (0.5 / np.maximum(np.abs(self.curvatures), _FLATTEST)))

    @property
    def concave(self) -> bool:
        return bool(self.curvatures.min(initial=0) > -1e-9)


@np.errstate(all="ignore")
def climb(
    surface: Surface,
    start: Array,
    basis: Array,
    max_iterations: int = 100,
    tolerance: float = 1e-8,
    visit: Callable[[Array], None] | None = None,
) -> Summit:
    """Ascends within the span of `basis` until Newton's step promises at most `tolerance` nats.

    `visit` is told each new point.
    """
    point, size = np.array(start, float), basis.shape[1]
    (value,), (gradient,) = surface.gradient(point[None])
    hessian = np.full((size, size), np.nan)
    converged, iteration = False, 0
    while np.isfinite(value) and np.isfinite(gradient @ basis).all():
        hessian = surface.hessian(point, basis)
        known = bool(np.isfinite(hessian).all())
        local = Quadratic.of(gradient, hessian if known else -np.eye(size), basis)
        converged = known and local.concave and local.decrement <= tolerance
        if converged or iteration == max_iterations:
            break
        moved = _step(surface, point, value, local)
        if moved is None:  # what is still promised may be lost in the rounding of the value
            converged = known and local.concave and local.decrement <= 1e-6 + 1e-13 * abs(value)
            break
        point, value, gradient = moved
        iteration += 1
        if visit:
            visit(point)
    return Summit(point, float(value), hessian, basis, converged, iteration)


def _step(
    surface: Surface, point: Array, value: float, local: Quadratic
) -> tuple[Array, float, Array] | None:
    """Newton's step if it keeps its promise, or else the best of a batch of others."""
    newton = local.steps(np.zeros(1))
    if local.concave:
        (reached,), (gradient,) = surface.gradient(point + newton)
        # A rise well past the promise marks an exponential slope, which longer steps cross sooner.
        kept = 0.25 * local.decrement <= reached - value <= 1.24 * local.decrement + 1e-7
        if kept and np.isfinite(gradient).all():
            return point + newton[0], reached, gradient
    first = [newton, _LENGTHS[:, None] * newton, local.steps(_DAMPINGS[0])]
    if not local.concave:  # at a saddle the slope gives no direction, but the curvature does
        first.append(np.array([[1], [-1], [0.03], [-0.03]]) * local.axes[:, 0])
    for steps in (np.vstack(first), local.steps(_DAMPINGS[1])):
        values = surface.value(point + steps)
        rising = np.flatnonzero(np.isfinite(values) & (values > value))
        for best in rising[np.argsort(-values[rising])][:3]:
            (reached,), (gradient,) = surface.gradient((point + steps[best])[None])
            if np.isfinite(gradient).all():
                return point + steps[best], reached, gradient
    return None
