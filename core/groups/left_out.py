"""A row's density given the other rows and the fixed parameters."""

from functools import partial

import numpy as np

from core.arrays import Array
from core.deadline import NEVER, Deadline
from core.groups.joint import Joint
from core.groups.lattice import by_lattice
from core.groups.leverage import has_closed_form, over_effects

_UNEVEN = 0.5  # relative variance of a line's importance ratios, above which a plane is tried
_NEARLY_LINEAR = 0.05  # nats²
_DRAWS_PER_SLOPE = 20
# A lattice's ratios are so even that some of the draws will do, and fewer still where a small
# share of the rows brings a small share of the error. Odd, for opposite pairs.
_STRIDE, _LONG_STRIDE, _SMALL_SHARE = 3, 5, 0.1


@np.errstate(all="ignore")
def left_out(joint: Joint, chosen: Array, theta: Array, deadline: Deadline = NEVER) -> Array:
    """As posterior draws × the `chosen` of the model's rows, with as much of the effects integrated
    out as bears on each. It is NaN for a row where that cannot be done, or not in time."""
    model = joint.model
    if has_closed_form(joint):
        return over_effects(joint, chosen, theta[:, ~joint.standard.is_effect]).left_out
    if not joint.inside.expression.symbols:
        return np.full((len(theta), len(chosen)), np.nan)
    stride = _LONG_STRIDE if len(chosen) < _SMALL_SHARE * model.rows.rows else _STRIDE
    lattice = partial(by_lattice, model, joint.standard, theta=theta[::stride], deadline=deadline)
    found = lattice(chosen, axes=1)
    reads = np.array(joint.standard.positions_read(model.rows))[:, chosen]
    ratios = np.exp(found.min(axis=0) - found)
    uneven = ratios.var(axis=0) > _UNEVEN * ratios.mean(axis=0) ** 2
    if (again := np.flatnonzero(uneven & (reads != reads[0]).any(axis=0))).size:
        planar = lattice(chosen[again], axes=2)
        found[:, again] = np.where(np.isfinite(planar).all(axis=0), planar, found[:, again])
    return _for_all_draws(found, theta[:, ~joint.standard.is_effect], stride)


def _for_all_draws(found: Array, fixed: Array, stride: int) -> Array:
    """A value stands in for the draws that were skipped, and the repeats show in the mcse. Where it
    varies little, it follows the `fixed` parameters by its regression on them."""
    values = found.repeat(stride, axis=0)[: len(fixed)]
    if _DRAWS_PER_SLOPE * fixed.shape[1] < len(found):
        places = np.sort(fixed, axis=0)[[len(fixed) // 100, -len(fixed) // 100]]
        places = fixed.clip(*places) / (np.ptp(places, axis=0) + 1e-300)
        known = places[::stride]
        slopes = np.linalg.pinv(known - known.mean(axis=0), 1e-6) @ np.nan_to_num(found)
        slopes[:, ~(found.var(axis=0) < _NEARLY_LINEAR)] = 0
        values += (places - known.repeat(stride, axis=0)[: len(fixed)]) @ slopes
    return values


def group_sizes(joint: Joint) -> Array:
    """For each of the model's rows, how many share its least shared effect."""
    rows = joint.model.rows
    sizes = [np.bincount(at, rows.weights)[at] for at in joint.standard.positions_read(rows)]
    return np.min(sizes, axis=0, initial=np.inf)
