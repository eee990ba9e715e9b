"""The coefficients of one linear predictor of a formula, with their default priors."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np

from core.arrays import Array
from core.distributions.family import REAL
from core.kernel.columns import stack
from core.kernel.levels import MANY_LEVELS
from core.kernel.predictor import Lookup, Predictor
from core.model.defaults import WIDTH, normal_prior, spans
from core.model.design import Design
from core.model.draft import Draft, Slot
from core.model.terms import spellings

CENTRED = "_centered"


@dataclass(frozen=True)
class Naming:
    """What sets one predictor's names apart: `sigma:` before them, or a component's `[2]` after."""

    prefix: str = ""
    suffix: str = ""
    prefix_optional: bool = False  # whether a key without it stands for every such predictor

    def __call__(self, name: str) -> str:
        return f"{self.prefix}{name}{self.suffix}"

    def keys(self, *names: str) -> list[str]:
        """The keys that may give a prior, from the particular to the general."""
        own = [key for name in names for key in (self(name), f"{self.prefix}{name}")]
        return list(dict.fromkeys([*own, *(names if self.prefix_optional else ())]))


@dataclass(frozen=True)
class Scale:
    """Where a linear predictor lies and how far it spreads, judging by the response alone."""

    centre: float
    spread: float
    start: float


def add_coefficients(
    draft: Draft,
    design: Design,
    naming: Naming,
    scale: Scale,
    first: int = 0,
    grouped: bool = False,
) -> Predictor:
    """`first` is 1 where cut points stand in for the intercept. In a `grouped` model, the lookups
    are kept for the group effects."""
    columns = range(first, len(design.names))
    if not columns:
        return Predictor(draft.frame.rows, offset=design.offset)
    all_keys = [naming.keys(design.names[j], *spellings(design.terms[j])) for j in columns]
    start = _start(design, scale.start - design.mean_offset)
    positions = draft.add([keys[0] for keys in all_keys], start=start[first:].tolist())
    for own, keys in zip(positions[:, None], all_keys, strict=True):
        draft.alias(own, keys[1:])
    for j, own, keys in zip(columns, positions[:, None], all_keys, strict=True):
        bounded = draft.has_bounds(*keys)
        if given := draft.given_prior(*keys):
            slot = Slot(given[0], own, given[1], harmless=not bounded and spans(given[1], REAL))
        elif not (j in design.baseline or np.count_nonzero(design.lower_order[j])):
            slot = Slot(keys[0], own, _default(design, scale, j), harmless=not bounded)
        elif bounded:  # the bounds hold for the coefficient itself, so its prior must
            slot = Slot(keys[0], own, _uncentred_default(design, scale, j))
        else:
            centred = naming.keys(design.names[j] + CENTRED)
            subject = partial(_centred, design, j, positions)
            if given := draft.given_prior(*centred):
                slot = Slot(given[0], own, given[1], subject=subject())
            else:
                text = _default(design, scale, j)
                slot = Slot(centred[0], own, text, harmless=True, deferred=subject)
        draft.slots.append(slot)
    draft.roots.append((positions, design.root[first:, first:]))
    if not grouped and (looked_up := _with_lookups(design, positions, first)):
        return looked_up
    if first:
        return Predictor(draft.frame.rows, positions, design.matrix[first:], (), design.offset)
    return Predictor(draft.frame.rows, positions, design.dense, (), design.offset, design.summary)


def _with_lookups(design: Design, positions: Array, first: int) -> Predictor | None:
    """With each term of many levels, of which a row has one at most, as a lookup."""
    if len(positions) < MANY_LEVELS:
        return None
    columns, rows = list(design.dense)[first:], design.frame.rows
    lookups, dense = [], list[int]()
    for _, term in groupby(range(len(columns)), lambda j: design.terms[first + j]):
        own = list(term)
        filled = [columns[j].nonzero()[0] for j in own] if len(own) >= MANY_LEVELS else []
        if not filled or np.bincount(np.concatenate(filled), minlength=1).max() > 1:
            dense += own
            continue
        index, factor = np.full(rows, positions[own[0]]), np.zeros(rows)
        for j, some in zip(own, filled, strict=True):
            index[some], factor[some] = positions[j], columns[j][some]
        lookups.append(Lookup(index, factor))
    if not lookups:
        return None
    rest = stack([columns[j] for j in dense], rows) if dense else None
    return Predictor(rows, positions[dense], rest, tuple(lookups), design.offset)


def _start(design: Design, level: float) -> Array:
    """Coefficients that hold the predictor as near to one level as they can."""
    if design.baseline:
        start = np.zeros(len(design.names))
        start.put(design.baseline, level)
        return start
    means = design.matrix @ design.frame.weights / design.frame.n
    return np.linalg.lstsq(design.root.T @ design.root, means * level)[0]


def _moments(design: Design, scale: Scale, j: int) -> tuple[float, float]:
    """The default mean and sd of centred coefficient j."""
    if j in design.baseline:
        return scale.centre, WIDTH * scale.spread
    gap = 0 if design.baseline else scale.centre - design.mean_offset
    return 0, WIDTH * math.hypot(scale.spread, gap) / float(design.sizes[j])


def _default(design: Design, scale: Scale, j: int) -> str:
    return normal_prior(*_moments(design, scale, j))


def _uncentred_default(design: Design, scale: Scale, j: int) -> str:
    """What the defaults of the centred coefficients imply for coefficient j by itself."""
    means, sds = np.array([_moments(design, scale, k) for k in range(len(design.names))]).T
    means[design.baseline] -= design.mean_offset
    recipe = design.uncentring[j]
    return normal_prior(recipe @ means, float(np.linalg.norm(recipe * sds)))


def _centred(design: Design, j: int, positions: Array) -> Predictor:
    """Coefficient j at the means of the predictors. `positions` are those of the last columns."""
    mixed = design.lower_order[j].copy()
    mixed[j] = True
    shift = np.array([design.mean_offset if j in design.baseline else 0.0])
    weights = design.centring[j, mixed, None]
    return Predictor(1, positions[mixed[-len(positions) :]], weights, offset=shift)
