"""Samples one of a posterior's mirror images, which are modes that differ only in their labels
or signs. The others follow by symmetry, so no walker has to cross between them."""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from core.arrays import Array
from core.model import Model
from core.model.symmetry import COMPLEMENT
from core.sample.labels import Labels, permute, unit_values
from core.sample.target import Target

_MOST_ORDERS = 24
_MOST_NAMES = 9  # whose signs are tried in every combination


@dataclass(frozen=True)
class Folding:
    model: Model
    sets: list[Array]  # of units that can trade places
    flips: list[Array]  # of coordinates that can change sign together; the first is kept positive
    keys: list[int] | None = None

    @property
    def log_images(self) -> float:
        orders = sum(math.lgamma(len(units) + 1) for units in self.sets)
        return orders + len(self.flips) * math.log(2)

    @cached_property
    def labels(self) -> Labels:
        flipped = self.model.space.free[np.concatenate([np.empty(0, int), *self.flips])]
        return Labels(self.model, self.sets, self.keys, flipped)

    def inside(self, points: Array) -> Array:
        signs = np.all(points[:, [flip[0] for flip in self.flips]] >= 0, axis=1)
        return signs & self.labels.in_order(to_theta(self.model, points)) if self.sets else signs

    def confine(self, target: Target) -> Target:
        return replace(target, inside=self.inside if self.log_images else None)

    def fold(self, points: Array) -> Array:
        if self.sets:
            points = to_points(self.model, self.labels.order(to_theta(self.model, points)))
        return self._flipped(points, [points[:, flip[0]] < 0 for flip in self.flips])

    def relabellings(self, point: Array) -> Array:
        """The point with its units in other orders, where unlike priors make those no mirror
        images. The likelihood is as high there, so each may be near a mode."""
        model, images = self.model, [np.empty((0, len(point)))]
        unlike = len(self.sets) < len(model.exchangeable) and not model.effects
        for units in model.exchangeable if unlike else []:
            others = itertools.islice(itertools.permutations(range(len(units))), 1, _MOST_ORDERS)
            orders = np.array(list(others))
            theta = to_theta(model, np.tile(point, (len(orders), 1)))
            images.append(self.fold(to_points(model, permute(theta, units, orders))))
        points = np.vstack(images)
        return points[np.isfinite(points).all(axis=1)]

    def unfold_signs(self, points: Array, rng: np.random.Generator) -> Array:
        """Labels stay in order, but signs are part of the posterior as the user wrote it."""
        return self._flipped(points, [rng.random(len(points)) < 0.5 for _ in self.flips])

    def _flipped(self, points: Array, chosen: list[Array]) -> Array:
        points = points.copy() if self.flips else points
        for flip, walkers in zip(self.flips, chosen, strict=True):
            points[np.ix_(walkers, flip)] *= -1
        return points

    def fitted_to(self, points: Array) -> "Folding":
        """With its walls where the posterior is thinnest: by the keys that separate best."""
        theta = to_theta(self.model, points)
        unsigned = self.labels.unsigned
        theta[:, unsigned] = np.abs(theta[:, unsigned])
        folding = Folding(
            self.model, self.sets, self.flips, [_best_key(theta, u) for u in self.sets]
        )
        sizes = np.abs(folding.fold(points))
        clearance = sizes.mean(axis=0) / (sizes.std(axis=0) + 1e-300)
        flips = [flip[np.argsort(-clearance[flip])] for flip in self.flips]
        return Folding(self.model, self.sets, flips, folding.keys)


def to_theta(model: Model, points: Array) -> Array:
    """From the fixed coordinates alone; any group effects get placeholders."""
    effects = np.zeros((len(points), model.space.dimension - points.shape[1]))
    return model.space.constrain(np.hstack([points, effects]))


def to_points(model: Model, theta: Array) -> Array:
    return model.space.unconstrain(theta)[:, : model.fixed]


def _best_key(theta: Array, units: Array) -> int:
    """The first column, unless sorting by another leaves clearly less spread within the units."""
    values = unit_values(theta, units)
    values = values / (values.std(axis=(0, 1)) + 1e-300)
    spreads = [
        np.take_along_axis(values, values[:, :, [key]].argsort(axis=1), axis=1).var(axis=0).sum()
        for key in range(units.shape[1])
    ]
    return 0 if spreads[0] < 1.5 * min(spreads) else int(np.argmin(spreads))


def find_folding(model: Model, target: Target, probes: Array) -> Folding:
    """The symmetries that the model's text suggests, where prior and likelihood both have them.

    On a plateau every change looks like a symmetry, so the `probes` should lie far apart.
    """
    probes = probes[target.log_density(probes) > -np.inf]
    if not len(probes):
        return Folding(model, [], [])

    def unchanged(images: Array) -> Array:
        """For candidates × probes × coordinates."""
        holds = np.ones(len(images), bool)
        for surface in (target.prior, target.likelihood):
            if holds.any():
                values = surface.value(images[holds].reshape(-1, model.fixed)).reshape(
                    -1, len(probes)
                )
                holds[holds] = np.isclose(values, surface.value(probes), 1e-10, 1e-8).all(axis=1)
        return holds

    theta, sets = to_theta(model, probes), list[Array]()
    is_effect = model.space.coordinate >= model.fixed
    for units in model.exchangeable:
        units = units[:, ~is_effect[units[0]]]
        count = len(units)
        orders = [np.roll(np.arange(count), 1), np.array([1, 0, *range(2, count)])]  # generate all
        images = [permute(theta, units, np.tile(order, (len(theta), 1))) for order in orders]
        overlaps = any(np.isin(units[units != COMPLEMENT], other).any() for other in sets)
        if (
            units.size
            and not overlaps
            and unchanged(np.array([to_points(model, i) for i in images])).all()
        ):
            sets.append(units)

    flips: list[Array] = []
    for names in [] if model.effects else _sign_candidates(model):
        subsets = [s for size in range(len(names)) for s in itertools.combinations(names, size + 1)]
        signs = np.ones((len(subsets), 1, model.fixed))
        for row, subset in zip(signs, subsets, strict=True):
            row[0, np.concatenate(subset)] = -1
        for row in signs[unchanged(signs * probes)]:
            flip = np.flatnonzero(row[0] < 0)
            if not any(np.isin(flip, other).any() for other in flips):
                flips.append(flip)
    return Folding(model, sets, flips)


def _sign_candidates(model: Model) -> list[list[Array]]:
    """For each unit, and then for the rest of the model, its unbounded coordinates by name."""
    unbounded = np.isinf(model.lower) & np.isinf(model.upper)
    units = [unit[unit != COMPLEMENT] for units in model.exchangeable for unit in units]
    rest = np.setdiff1d(np.arange(len(model.names)), np.concatenate([np.empty(0, int), *units]))
    candidates = []
    for positions in [*units, rest]:
        by_name: dict[str, list[int]] = {}
        for position in positions[unbounded[positions]]:
            name = model.names[position].partition("[")[0]
            by_name.setdefault(name, []).append(model.space.coordinate[position])
        if 0 < len(by_name) <= _MOST_NAMES:
            candidates.append([np.array(each) for each in by_name.values()])
    return candidates
