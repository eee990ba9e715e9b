"""Sweeps some of a model's rows, at its draws or at points of its fixed coordinates."""

from collections.abc import Callable
from functools import partial

import numpy as np

from core.arrays import Array
from core.criteria.sweep import SLIGHT_VARIANCE, Averaged, ByDraw, ByRow, Loo, Sweep, sweep
from core.groups.leverage import over_effects
from core.groups.nodes import NODES, Nodes, guided_density
from core.kernel.pointwise import pointwise_blocks
from core.kernel.tiles import cut
from core.model import Model
from core.sample.chains import Chains

Read = Callable[[Array, Loo | None], Sweep]  # of some rows

_CELLS = 500_000  # points × rows, whose averages are held at once


def at_points(chains: Chains, points: Array, sets: int = 0) -> Read:
    """Any group effects are averaged out, which needs their closed form or nodes for them.
    `Nodes` uses the number of `sets` that the points are in."""
    model, joint = chains.model, chains.sampler.integrated.joint
    if not joint:
        return partial(_plain, model, model.space.constrain(points))
    if density := guided_density(chains.draws):
        nodes = Nodes(density, points, sets)
        return partial(_averaged, model, nodes.over_effects, len(points), _CELLS // len(points))
    over = partial(over_effects, joint, parameters=joint.space.constrain(points))
    # Each part solves for all the effects, so it has about as many rows as there are of those.
    rows = max(4 * _CELLS // len(points), joint.size // 2)
    return partial(_averaged, model, over, len(points), rows)


def at_draws(chains: Chains) -> Read:
    """Nodes would cost too much here, so their effects are taken as drawn."""
    if guided_density(chains.draws):
        return partial(_plain, chains.model, chains.flat)
    return at_points(chains, chains.fixed_points)


def reread(chains: Chains, light: Array, variances: Array, chosen: Array, loo: Loo) -> Sweep:
    """At the draws. The `light` rows need only a Pareto k, and averaging effects out at every draw
    would cost far more than all the rest. So theirs are taken as drawn or, where the rows'
    `variances` would make those ratios uneven, averaged out at a share of the draws."""
    among = light[chosen] & bool(chains.model.effects)
    found = at_draws(chains)(chosen[~among], loo)
    if not among.any():
        return found
    chosen = chosen[among]
    uneven = variances[chosen] > SLIGHT_VARIANCE
    others = _plain(chains.model, chains.flat, chosen[~uneven], loo)
    if uneven.any():
        by_row, by_draw, _ = at_points(chains, chains.fixed_points[::NODES])(chosen[uneven], loo)
        by_draw = ByDraw(*by_draw.stacked.repeat(NODES, axis=1)[:, : len(chains.flat)])
        others = others.joined(Sweep(by_row, by_draw), uneven)
    return found.joined(others, among)


def _plain(model: Model, theta: Array, chosen: Array, loo: Loo | None) -> Sweep:
    if not len(chosen):
        return Sweep.of_no_rows(len(theta))
    weights, whole = model.rows.weights[chosen], np.array_equal(chosen, np.arange(model.rows.rows))
    rows = model.rows if whole else model.rows.take(chosen, weights)
    return sweep(pointwise_blocks(rows, theta), len(theta), weights, loo)


def _averaged(
    model: Model,
    over: Callable[[Array], Averaged],
    points: int,
    most: int,
    chosen: Array,
    loo: Loo | None,
) -> Sweep:
    """The `most` rows at a time."""
    if not len(chosen):
        return Sweep.of_no_rows(points)

    def read(part: slice) -> Sweep:
        held, weights = over(chosen[part]), model.rows.weights[chosen[part]]
        return sweep(lambda some: Averaged(*(a[:, some] for a in held)), points, weights, loo)

    parts = [*map(read, cut(len(chosen), most))]
    by_row = np.hstack([each.by_row.stacked for each in parts])
    return Sweep(ByRow(*by_row), ByDraw(*np.sum([each.by_draw.stacked for each in parts], axis=0)))
