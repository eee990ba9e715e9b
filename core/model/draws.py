"""Draws from the prior, one slot after another."""

import math
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

import numpy as np

from core.algebra import evaluate, symbol
from core.arrays import Array
from core.errors import InputError
from core.kernel.bound import Kernel
from core.kernel.predictor import Predictor
from core.model.domains import positions_of
from core.model.draft import Draft, Drawer
from core.model.prior import Prior

_REJECTION_ROUNDS = 8
_TINY, _HUGE = 1e-300, 1e300


def drawer_of(prior: Prior) -> Drawer:
    slot = prior.slot

    def draw(rng: np.random.Generator, theta: Array) -> None:
        shape = (len(theta), len(slot.positions))
        if prior.is_fixed:
            arguments = [np.full(shape, each.number) for each in prior.arguments]
        else:
            given = Kernel(prior.arguments, prior.inputs)(theta)
            arguments = [np.broadcast_to(each, shape) for each in given]
        values = _sample(prior, rng, arguments)
        if slot.shape == "ordered":
            values.sort(axis=1)
        if isinstance(slot.subject, Predictor):  # its own parameters have a factor of 1
            theta[:, slot.positions] = 0
            values -= slot.subject.values(theta)
        theta[:, slot.positions] = values

    needs = positions_of(prior.arguments, prior.inputs)
    if isinstance(slot.subject, Predictor):
        needs = np.array(sorted({*slot.subject.columns.tolist()} - {*slot.positions.tolist()}), int)
    return Drawer(slot.positions, needs, draw)


def in_order(drawers: Sequence[Drawer], draft: Draft) -> list[Drawer]:
    """Each after those that it needs."""
    if not any(len(drawer.needs) for drawer in drawers):
        return list(drawers)
    owner = np.full(len(draft.names), -1)
    for k, drawer in enumerate(drawers):
        owner[drawer.positions] = k
    graph = {k: sorted(set(owner[each.needs].tolist()) - {-1}) for k, each in enumerate(drawers)}
    try:
        return [drawers[k] for k in TopologicalSorter(graph).static_order()]
    except CycleError as error:
        cycle = " → ".join(draft.names[drawers[k].positions[0]] for k in error.args[1])
        detail = f"The priors depend on each other in a circle: {cycle}."
        raise InputError("circular_priors", detail, (*draft.path, "priors")) from None


def _sample(prior: Prior, rng: np.random.Generator, arguments: list[Array]) -> Array:
    """Strictly inside the range, though a vague prior's draws underflow to its edge."""
    draw = prior.family.draw if prior.is_fixed else prior.family.sample  # numbers were checked
    assert draw
    values = draw(rng, *arguments)
    for remaining in reversed(range(_REJECTION_ROUNDS if any(prior.cuts) else 0)):
        if not (outside := (values < prior.lower) | (values > prior.upper)).any():
            break
        some = [each[outside] for each in arguments]
        values[outside] = draw(rng, *some) if remaining else _invert(prior, rng, some)
    return values.clip(*_interior(prior))


def _interior(prior: Prior) -> tuple[float, float]:
    lower = math.nextafter(prior.lower, math.inf) if prior.lower else _TINY
    upper = math.nextafter(prior.upper, -math.inf) if prior.upper else -_TINY
    return max(lower, -_HUGE), min(upper, _HUGE)


def _invert(prior: Prior, rng: np.random.Generator, arguments: list[Array]) -> Array:
    """Exact draws however little mass the range holds, by bisection of the smaller tail."""
    known = {f"a{i}": each for i, each in enumerate(arguments)}
    symbols = [symbol(name) for name in ("y", *known)]
    tails = [prior.family.log_cdf(*symbols), prior.family.log_survival(*symbols)]
    low, high = (np.full(len(arguments[0]), end) for end in _interior(prior))
    (below_low, above_low), (below_high, above_high) = (
        evaluate(tails, known | {"y": end}) for end in (low, high)
    )
    share = rng.random(len(low))
    below = np.logaddexp(np.log1p(-share) + below_low, np.log(share) + below_high)
    above = np.logaddexp(np.log1p(-share) + above_low, np.log(share) + above_high)
    low, high = _rank(low), _rank(high)
    for _ in range(64):
        middle = low // 2 + high // 2
        at_below, at_above = evaluate(tails, known | {"y": _unrank(middle)})
        short = np.where(below < above, at_below < below, at_above > above)
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return _unrank(high)


def _rank(values: Array) -> Array:
    """Each float's place among all floats, in which 64 halvings find any of them."""
    return np.abs(values).view(np.int64) * np.where(values < 0, -1, 1)


def _unrank(ranks: Array) -> Array:
    return np.abs(ranks).view(float) * np.where(ranks < 0, -1, 1)
