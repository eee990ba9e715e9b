"""Where each parameter may lie, and where it starts."""

import math

import numpy as np

from core.algebra.expression import remembered
from core.arrays import Array
from core.errors import InputError
from core.model.draft import Draft
from core.model.priors import Priors
from core.model.space import Space
from core.model.transforms import box_transforms

_VAGUE = 1e12  # the ratio of a prior's quartiles


def apply_bounds(draft: Draft) -> None:
    for key, positions, ends in draft.resolve("bounds", draft.spec.bounds):
        field = (*draft.path, "bounds", key)
        if len(ends) != 2:
            raise InputError("bad_bounds", "Bounds are [lower, upper], with null for none.", field)
        if draft.joint[positions].any():
            detail = (
                f"'{key}' belongs to a simplex, cut points or a covariance, and takes no bounds."
            )
            raise InputError("bad_bounds", detail, field)
        lower = -math.inf if ends[0] is None else ends[0]
        upper = math.inf if ends[1] is None else ends[1]
        draft.restrict(positions, lower, upper, field)


def build_space(draft: Draft) -> tuple[Space, Array, Array]:
    """The coordinates, and each parameter's lower and upper limit."""
    for position, limits in draft.data_limits.items():
        draft.restrict(np.array([position]), *limits, draft.frame.table.field)
    lower, upper = np.array(draft.lower), np.array(draft.upper)
    if not (draft.transforms or draft.effects or draft.data_limits):
        return _remembered_space(tuple(draft.lower), tuple(draft.upper)), lower, upper
    effects = np.concatenate([np.empty(0, int), *(each.ravel() for each in draft.effects.values())])
    fixed, is_effect = ~draft.joint, np.zeros(len(lower), bool)
    fixed[effects], is_effect[effects] = False, True
    boxes = box_transforms(fixed, lower, upper) + box_transforms(is_effect, lower, upper)
    for slot in draft.slots:
        if slot.shape in ("simplex", "correlation"):
            lower[slot.positions], upper[slot.positions] = -(slot.shape == "correlation"), 1
    return Space(len(lower), draft.transforms + boxes, effects), lower, upper


@remembered(64)
def _remembered_space(lower: tuple[float, ...], upper: tuple[float, ...]) -> Space:
    boxes = box_transforms(np.ones(len(lower), bool), np.array(lower), np.array(upper))
    return Space(len(lower), boxes, np.empty(0, int))


@np.errstate(all="ignore")
def choose_start(
    draft: Draft, priors: Priors, space: Space, lower: Array, upper: Array
) -> tuple[Array, Array]:
    """A start strictly inside the ranges, and the user's own values."""
    start, given = np.array(draft.start), _given_start(draft, lower, upper)
    if not draft.spec.start and np.count_nonzero((start > lower) & (start < upper)) == len(start):
        return start, given
    inside = _inside(lower, upper)

    def within(values: Array, otherwise: Array) -> Array:
        return np.where((values > lower) & (values < upper), values, otherwise)

    unset = np.isnan(within(given, within(start, np.full(len(start), np.nan))))
    for positions in priors.missing.values():
        unset[positions] = False
    if unset.any():
        # Off the prior's centre, which is often a saddle of the likelihood, and off each other.
        draws = priors.draw(np.random.default_rng(0), np.tile(inside, (64, 1)))
        low, middle, high = np.sort(draws, axis=0)[[16, 36, 48]]
        # A prior such as gamma(0.001, 0.001) says nothing of the size: its median is 1e-298.
        vague = (low > 0) & (high > _VAGUE * low) | (np.abs(middle) < 1e-290)
        inside = np.where(vague, inside, within(middle, inside))
    start = within(start, inside)
    start = within(given, np.where(np.isnan(given), start, given + 1e-3 * (start - given)))
    if not np.isnan(given[draft.joint]).all():
        _complete_joint(draft, space, start, given)
    return start, given


def _given_start(draft: Draft, lower: Array, upper: Array) -> Array:
    given = np.full(len(lower), np.nan)
    for key, positions, value in draft.resolve("start", draft.spec.start):
        least, most = draft.data_limits.get(int(positions[0]), (-math.inf, math.inf))
        if not least <= value <= most:  # what only the data rule out is a poor start, and no error
            continue
        low, high = lower[positions].max(), upper[positions].min()
        if not low <= value <= high:
            detail = f"'{key}' starts at {value:g}, outside its range from {low:g} to {high:g}."
            raise InputError("bad_start", detail, (*draft.path, "start", key))
        given[positions] = value
    return given


def _inside(lower: Array, upper: Array) -> Array:
    """A value in each range, for want of anything better."""
    edge = np.where(np.isfinite(lower), lower, upper)
    step = np.fmin((upper - lower) / 2, np.where(np.isfinite(edge) & (edge != 0), abs(edge), 1))
    return np.where(np.isfinite(lower), lower + step, np.where(np.isfinite(upper), upper - step, 1))


def _complete_joint(draft: Draft, space: Space, start: Array, given: Array) -> None:
    """Shares out what the user left of each simplex, and checks values that must go together."""
    valid = True
    for weights in (slot.positions for slot in draft.slots if slot.shape == "simplex"):
        if (unset := np.isnan(given[weights])).any():
            start[weights[unset]] = (1 - start[weights[~unset]].sum()) / unset.sum()
        valid &= abs(start[weights].sum() - 1) < 0.02  # thirds may be sent as 0.33
        start[weights] /= start[weights].sum()
    if not (valid and np.isfinite(space.unconstrain(start[None])).all()):
        detail = (
            "Weights must start above 0 and add up to 1, cut points must rise, and correlations"
            " must be possible together."
        )
        raise InputError("bad_start", detail, (*draft.path, "start"))
