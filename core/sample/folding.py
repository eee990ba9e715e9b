"""Samples one of a posterior's mirror images, which are modes that differ only in their labels
or signs. The others follow by symmetry, so no walker has to cross between them."""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from core.arrays import Array
from core.distributions.law import Mixture
from core.kernel.surface import Surface
from core.model import Model
from core.model.symmetry import COMPLEMENT
from core.sample.labels import Labels, permute, unit_values
from core.sample.target import Target

_MOST_ORDERS = 24
_OVERLAPPING = 0.15  # of a column's variance, within units that are under 5 sds apart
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

    @property
    def components(self) -> Array | None:
        """The set that holds a mixture's components, with their weights last, where nothing else
        is folded and only the last weight follows from the other parameters."""
        model = self.model
        if len(self.sets) != 1 or self.flips or model.effects or not isinstance(model.law, Mixture):
            return None
        units = self.sets[0]
        follows = (units == COMPLEMENT) | (model.space.coordinate[units] < 0)
        return units if follows[-1, -1] and follows.sum() == 1 else None

    def inside(self, points: Array) -> Array:
        signs = np.all(points[:, [flip[0] for flip in self.flips]] >= 0, axis=1)
        return signs & self.labels.in_order(to_theta(self.model, points)) if self.sets else signs

    def confine(self, target: Target) -> Target:
        return replace(target, inside=self.inside if self.log_images else None)

    def fold(self, points: Array) -> Array:
        if self.sets:
            points = to_points(self.model, self.labels.order(to_theta(self.model, points)))
        return self._flipped(points, [points[:, flip[0]] < 0 for flip in self.flips])

    def likenesses(self, point: Array, likelihood: Surface) -> Array:
        """The point with its units in other orders, or with a sign or two changed, where only the
        priors tell these apart. Each may be near a mode."""
        model, images = self.model, [point[None]]
        unlike = len(self.sets) < len(model.exchangeable) and not model.effects
        for units in model.exchangeable if unlike else []:
            others = itertools.islice(itertools.permutations(range(len(units))), 1, _MOST_ORDERS)
            orders = np.array(list(others))
            theta = to_theta(model, np.tile(point, (len(orders), 1)))
            images.append(to_points(model, permute(theta, units, orders)))
        for names in [] if model.effects or model.spec.formula else _sign_candidates(model):
            images.append(_signs(names, 2, model.fixed) * point)
        points = np.vstack(images)
        if len(points := points[np.isfinite(points).all(axis=1)]) < 2:
            return points[:0]
        values = likelihood.value(points)
        return self.fold(points[1:][np.isclose(values[1:], values[0], 1e-9, 1e-6)])

    def unfold_signs(self, points: Array, rng: np.random.Generator) -> Array:
        """Labels stay in order, but signs are part of the posterior as the user wrote it."""
        return self._flipped(points, [rng.random(len(points)) < 0.5 for _ in self.flips])

    def _flipped(self, points: Array, chosen: list[Array]) -> Array:
        points = points.copy() if self.flips else points
        for flip, walkers in zip(self.flips, chosen, strict=True):
            points[np.ix_(walkers, flip)] *= -1
        return points

    def led_by(self, coordinates: Array) -> "Folding":
        """With its walls set by these coordinates, wherever a set or a flip has one of them."""
        positions = self.model.space.free[coordinates]
        keys = [int(np.isin(units[0], positions).argmax()) for units in self.sets]
        flips = [
            flip[np.argsort(~np.isin(flip, coordinates), kind="stable")] for flip in self.flips
        ]
        return Folding(self.model, self.sets, flips, keys)

    @np.errstate(all="ignore")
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
    orders = (values[:, :, [key]].argsort(axis=1) for key in range(units.shape[1]))
    # Keys × columns: the share of each column's variance that is left within the units.
    left = np.array(
        [np.take_along_axis(values, each, 1).var(axis=0).mean(axis=0) for each in orders]
    )
    spreads, own = left.sum(axis=1), np.where(values.std(axis=(0, 1)) > 0, left.diagonal(), 1)
    if spreads[0] >= 1.5 * spreads.min():
        return int(spreads.argmin())
    # Sorting narrows even a column that tells nothing apart, which can hide one that does.
    return int(own.argmin()) if own[0] > _OVERLAPPING and own.min() < own[0] / 5 else 0


def find_folding(model: Model, target: Target, probes: Array) -> Folding:
    """The symmetries that the model's text suggests, where prior and likelihood both have them.

    On a plateau every change looks like a symmetry, so the `probes` should lie far apart.
    """
    is_effect = model.space.coordinate >= model.fixed
    sets = [units[:, ~is_effect[units[0]]] for units in model.exchangeable]
    sets, theta, images = [units for units in sets if units.size], to_theta(model, probes), []
    for units in sets:
        count = len(units)
        for order in np.roll(np.arange(count), 1), [1, 0, *range(2, count)]:  # these generate all
            images.append(to_points(model, permute(theta, units, np.tile(order, (len(theta), 1)))))
    names = [] if model.effects else _sign_candidates(model)
    signs = [row for each in names for row in _signs(each, len(each), model.fixed)]
    holds = _unchanged(target, np.array([probes, *images, *(row * probes for row in signs)]))

    kept, flips = list[Array](), list[Array]()
    for units, both in zip(sets, holds[: len(images)].reshape(-1, 2), strict=True):
        if both.all() and not any(np.isin(units[units != COMPLEMENT], o).any() for o in kept):
            kept.append(units)
    for row in itertools.compress(signs, holds[len(images) :]):
        flip = np.flatnonzero(row < 0)
        if not any(np.isin(flip, other).any() for other in flips):
            flips.append(flip)
    return Folding(model, kept, flips)


def _unchanged(target: Target, images: Array) -> Array:
    """Of some images × probes × coordinates, which of the others are as high as the first."""
    holds, possible = np.ones(len(images), bool), np.ones(images.shape[1], bool)
    alike = np.ones(images.shape[:2], bool)
    for surface in (target.prior, target.likelihood):
        if holds[1:].any():
            values = surface.value(np.concatenate(images[holds])).reshape(holds.sum(), -1)
            possible &= np.isfinite(values[0])
            alike[holds] &= np.isclose(values, values[0], 1e-10, 1e-8)
            holds &= alike[:, possible].all(axis=1) & possible.any()
    return holds[1:]


def _signs(names: list[Array], most: int, size: int) -> Array:
    """A row of factors for each way to change the signs of up to `most` of the names."""
    subsets = [some for count in range(most) for some in itertools.combinations(names, count + 1)]
    signs = np.ones((len(subsets), size))
    for row, subset in zip(signs, subsets, strict=True):
        row[np.concatenate(subset)] = -1
    return signs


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
