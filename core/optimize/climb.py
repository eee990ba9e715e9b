"""Newton's method, safeguarded so that every step rises."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from core.arrays import Array
from core.kernel.matrices import cholesky, invert_triangle
from core.kernel.surface import Expansion, Surface, expand
from core.kernel.whitening import root_of

_FLATTEST = 1e-14  # a scaled curvature below this is rounding
_CLEAR = 1e-8  # and one above this leaves no doubt
_NEAR = 10  # nats from the top, where Newton's step seldom fails
_COASTING = 8  # steps, about the price of one Hessian by differences
_LENGTHS = np.array([8, 4, 2, 0.5, 0.25, 0.06, 0.01])  # as multiples of Newton's step
_DAMPINGS = (10.0 ** np.arange(-10, 3, 1.5), 10.0 ** np.arange(3, 40, 2))


@dataclass(frozen=True)
class Summit:
    point: Array
    value: float
    gradient: Array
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
        sizes = np.abs(hessian)
        scales = np.sqrt(sizes.diagonal())
        # Keep an entry from dwarfing its diagonal, which can vanish away from a maximum.
        shares = sizes / (scales + (scales == 0))
        scales = np.maximum(scales, 1e-4 * shares.max(axis=1, initial=0))
        scales[~(scales > 1e-150)] = 1
        curvatures, rotation = np.linalg.eigh(-hessian / scales / scales[:, None])
        axes = (basis / scales).dot(rotation)
        return cls(axes, gradient.dot(axes), curvatures)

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
    dear: bool = False,
) -> Summit:
    """Ascends within the span of `basis` until Newton's step promises at most `tolerance` nats.

    `visit` is told each new point. Where the Hessian is `dear`, each iteration coasts on from
    Newton's step.
    """
    point, converged, iteration = np.array(start, float), False, 0
    here = expand(surface, point, basis)
    while math.isfinite(here.value) and _finite(slopes := here.gradient.dot(basis)):
        newton, promised, concave = newton_step(here, slopes, basis)
        converged = concave and promised <= tolerance
        if converged or iteration == max_iterations:
            break
        moved = None
        if concave and dear:
            moved = _coasted(surface, point, basis, here, promised, 10 * tolerance)
        elif concave:
            moved = _kept(surface, point + newton, basis, here.value, promised)
        moved = moved or _search(surface, point, basis, here)
        # What is still promised may be lost in the rounding of the value.
        slight = concave and promised <= 1e-6 + 1e-13 * abs(here.value)
        if moved is None or (slight and moved[1].value - here.value < promised / 50):
            converged = slight
            break
        point, here = moved
        iteration += 1
        if visit:
            visit(point)
    return Summit(
        point, float(here.value), here.gradient, here.hessian, basis, converged, iteration
    )


@np.errstate(all="ignore")
def finish_by_slopes(surface: Surface, stalled: Summit) -> Summit:
    """The top of a smooth surface whose values round too coarsely to show a rise, if Newton's steps
    plainly close in on one. Otherwise as near to it as they plainly came."""
    point, basis, before, nearest = stalled.point, stalled.basis, math.inf, stalled
    here = Expansion(stalled.value, stalled.gradient, stalled.hessian)
    while math.isfinite(here.value) and _finite(slopes := here.gradient @ basis):
        newton, promised, concave = newton_step(here, slopes, basis)
        if not (concave and promised < before / 100):
            break
        nearest = Summit(point, *here, basis, promised < 1e-10, stalled.iterations)
        if nearest.converged:
            break
        point, before = point + newton, promised
        here = expand(surface, point, basis)
    return nearest


def coast(
    surface: Surface, point: Array, basis: Array, here: Expansion, enough: float
) -> tuple[Array, float]:
    """BFGS steps from a curvature that may be rough. Gives the point reached, and the rise that was
    last promised. A step that promises less than `enough` is taken on trust."""
    local, value, promised = _local(here, basis), here.value, math.inf
    axes = local.axes / np.sqrt(np.maximum(local.curvatures, _CLEAR))
    slopes, inverse = here.gradient @ axes, np.eye(axes.shape[1])
    for _ in range(_COASTING):
        step = inverse @ slopes
        if (promised := float(step @ slopes) / 2) < enough:
            return point + axes @ step, promised
        (reached,), (gradient,) = surface.gradient((point + axes @ step)[None])
        change = slopes - gradient @ axes
        if not (reached - value > -10 * promised and 0 < (bending := step @ change) < math.inf):
            break
        turn = np.eye(len(step)) - np.outer(step, change) / bending
        inverse = turn @ inverse @ turn.T + np.outer(step, step) / bending
        if reached - value > 0.1 * promised - 1e-13 * abs(value):  # or else it only teaches
            point, value, slopes = point + axes @ step, reached, slopes - change
    return point, promised


def standard_mix(hessian: Array, flattest: float = 0.0) -> Array | None:
    """Mixes a Hessian's directions into axes that are independent and one standard error long.
    None unless every scaled curvature is above `flattest`."""
    if (root := cholesky(-hessian)) is None:
        return None
    mix = invert_triangle(root)
    # The curvatures' inverses add up to this, so the least of them seldom needs finding.
    if flattest * -hessian.diagonal().dot(np.vecdot(mix, mix)) < 1 or not flattest:
        return mix
    return mix if root_of(-hessian)[0] > flattest else None


def newton_step(here: Expansion, slopes: Array, basis: Array) -> tuple[Array, float, bool]:
    """Newton's step, the rise that it promises, and whether no direction curves upwards."""
    if (mix := standard_mix(here.hessian, _CLEAR)) is not None:
        standard = slopes.dot(mix)
        return basis.dot(mix.dot(standard)), float(standard.dot(standard)) / 2, True
    local = _local(here, basis)
    concave = local.concave and bool(np.isfinite(here.hessian).all())
    return local.steps(np.zeros(1))[0], local.decrement, concave


def _finite(vector: Array) -> bool:
    return all(map(math.isfinite, vector.tolist()))


def _local(here: Expansion, basis: Array) -> Quadratic:
    known = np.isfinite(here.hessian).all()
    return Quadratic.of(here.gradient, here.hessian if known else -np.eye(basis.shape[1]), basis)


def _kept(
    surface: Surface, point: Array, basis: Array, before: float, promised: float
) -> tuple[Array, Expansion] | None:
    """The end of Newton's step, if it keeps its promise. A rise well past that marks an exponential
    slope, which longer steps cross sooner."""
    there = expand(surface, point, basis) if promised < _NEAR else None
    reached = there.value if there else surface.value(point[None])[0]
    if not 0.25 * promised <= reached - before <= 1.24 * promised + 1e-7:
        return None
    there = there or expand(surface, point, basis)
    return (point, there) if _finite(there.gradient) else None


def _coasted(
    surface: Surface, point: Array, basis: Array, here: Expansion, promised: float, enough: float
) -> tuple[Array, Expansion] | None:
    """The end of `coast`, if the value or else the slope shows a gain."""
    if (reached := coast(surface, point, basis, here, enough)[0]) is point:
        return None
    there = expand(surface, reached, basis)
    if not np.isfinite(there.value + there.gradient.sum()):
        return None
    nearer = newton_step(there, there.gradient @ basis, basis)[1] < promised / 4
    return (reached, there) if nearer or there.value - here.value > 0.1 * promised else None


def _search(
    surface: Surface, point: Array, basis: Array, here: Expansion
) -> tuple[Array, Expansion] | None:
    """The best of a batch of longer, shorter and damped steps."""
    local = _local(here, basis)
    newton = local.steps(np.zeros(1))
    first = [newton, _LENGTHS[:, None] * newton, local.steps(_DAMPINGS[0])]
    if not local.concave:  # at a saddle the slope gives no direction, but the curvature does
        first.append(np.array([[1], [-1], [0.03], [-0.03]]) * local.axes[:, 0])
    for wider in (False, True):
        points = point + (local.steps(_DAMPINGS[1]) if wider else np.concatenate(first))
        values = surface.value(points)
        (rising,) = (np.isfinite(values) & (values > here.value)).nonzero()
        for best in points[rising[(-values[rising]).argsort()][:3]]:
            there = expand(surface, best, basis)
            # A value in a batch may round otherwise than alone, and feign a rise.
            if there.value > here.value and _finite(there.gradient):
                return best, there
    return None
