"""The coefficients of one linear predictor of a formula, with their default priors."""

from dataclasses import dataclass, replace

import numpy as np

from core.kernel.predictor import Predictor
from core.model.defaults import WIDTH, normal_prior
from core.model.design import Design
from core.model.draft import Draft, Slot
from core.model.terms import Term

CENTRED = "_centered"


@dataclass(frozen=True)
class Naming:
    """What sets one predictor's names apart: `sigma:` before them, or a component's `[2]` after."""

    prefix: str = ""
    suffix: str = ""

    def __call__(self, name: str) -> str:
        return f"{self.prefix}{name}{self.suffix}"

    def keys(self, *names: str) -> list[str]:
        """The keys that may give a prior, from the particular to the general."""
        spellings = [(self(name), f"{self.prefix}{name}") for name in names]
        return list(dict.fromkeys(key for pair in spellings for key in pair))


@dataclass(frozen=True)
class Scale:
    """Where a linear predictor lies and how far it spreads, judging by the response alone."""

    centre: float
    spread: float
    start: float


def term_name(term: Term) -> str:
    names = [
        each.node.children[0].text if each.node.is_call("C", "factor") else each.name
        for each in term
    ]
    return ":".join(names) or "Intercept"


def add_coefficients(
    draft: Draft, design: Design, naming: Naming, scale: Scale, first: int = 0
) -> Predictor:
    """`first` is 1 where cut points stand in for the intercept."""
    frame, columns = draft.frame, range(first, len(design.names))
    offset = 0.0 if design.offset is None else frame.mean(design.offset)
    start = np.zeros(len(design.names))
    if design.baseline:
        start[design.baseline] = scale.start - offset
    elif len(start):
        means = design.matrix @ frame.weights / frame.n
        gram = design.root.T @ design.root
        start = np.linalg.lstsq(gram, means * (scale.start - offset))[0]
    keys = {j: naming.keys(design.names[j], term_name(design.terms[j])) for j in columns}
    positions = np.array(
        [draft.add(keys[j][:1], start=start[j], aliases=keys[j])[0] for j in columns], int
    )
    if not len(positions):
        return Predictor(frame.rows, offset=design.offset)

    centring, sizes = design.centring
    for j, position in zip(columns, positions, strict=True):
        own = np.array([position])
        if given := draft.given_prior(*keys[j]):
            draft.slots.append(Slot(given[0], own, given[1]))
            continue
        if j in design.baseline:
            default = normal_prior(scale.centre, WIDTH * scale.spread)
        else:
            reach = (
                scale.spread if design.baseline else np.hypot(scale.spread, scale.centre - offset)
            )
            default = normal_prior(0, WIDTH * reach / sizes[j])
        slot = Slot(keys[j][0], own, default)
        if j in design.baseline or design.lower_order[j].any():
            centred_keys = naming.keys(design.names[j] + CENTRED)
            key, text = draft.given_prior(*centred_keys) or (centred_keys[0], default)
            shift = np.array([offset if j in design.baseline else 0.0])
            mixed = design.lower_order[j, first:] | (positions == position)
            subject = Predictor(1, positions[mixed], centring[j, first:][mixed, None], offset=shift)
            slot = replace(slot, key=key, text=text, subject=subject)
        draft.slots.append(slot)
    draft.roots.append((positions, design.root[first:, first:]))
    return Predictor(frame.rows, positions, design.matrix[first:], offset=design.offset)
