"""Rows whose response is known only to lie beyond a value."""

import numpy as np

from core.algebra import Expr
from core.algebra.functions import where
from core.arrays import Array
from core.distributions.law import Law
from core.errors import InputError
from core.model.draft import Draft
from core.model.response import Response

KINDS = ("none", "right", "left")  # in the order of their codes
_RIGHT = KINDS.index("right")


def read_censoring(draft: Draft) -> Array:
    """Each row's code in `KINDS`."""
    frame, name = draft.frame, draft.spec.censored
    if name is None:
        return np.zeros(frame.rows, np.int8)
    column = frame[name]
    cure = "censoring is 0 or 1 (right-censored), or 'none', 'left' or 'right'."
    if not column.is_text:
        codes = np.nan_to_num(column.as_numbers)
        frame.require((codes == 0) | (codes == 1), codes, f"'{name}'", cure, name)
        return codes.astype(int)
    labels, positions = column.levels
    known = {kind: code for code, kind in enumerate(KINDS)}
    by_label = [known.get(label.strip().lower(), -1) for label in labels]
    codes = np.array([*by_label, 0])[positions]  # a null comes after the labels
    if (codes < 0).any():
        row = int(codes.argmin())
        frame.refuse(row, f"'{name}' is '{labels[positions[row]]}'", cure, name)
    return codes


def count_kinds(codes: Array, weights: Array) -> dict[str, int]:
    return dict(zip(KINDS, map(int, np.bincount(codes, weights, len(KINDS))), strict=True))


def log_tail(law: Law, response: Response, y: Expr, codes: Array, draft: Draft) -> Expr:
    """log P(Y > y) in a right-censored row, and log P(Y ≤ y) in a left-censored one."""
    field = (*draft.path, "censored")
    if not all(single.family.has_tails for single in law.singles()):
        detail = "A Bernoulli or categorical response cannot be censored."
        raise InputError("model_form", detail, field)
    if law.discrete and response.transform is not None:
        detail = "A censored count must be a plain column, not an expression."
        raise InputError("model_form", detail, field)
    falling = (response.slope < 0).any()
    above = (codes > 0) & ((codes == _RIGHT) != falling)
    _require_possible(law, response, above, (codes > 0) & ~above, draft)
    return where(draft.inputs.bind(1.0 * above), law.log_survival(y), law.log_cdf(y))


def _require_possible(
    law: Law, response: Response, above: Array, below: Array, draft: Draft
) -> None:
    values = response.values
    room_above, room_below = np.zeros((2, len(values)), bool)
    for single in law.singles():
        family = single.family
        top = len(response.levels) if response.levels else family.support.upper
        counted = family.argument(0).role == "trials"
        room_above |= ~(values >= (draft.inputs.data(single.arguments[0]) if counted else top))
        room_below |= ~(values <= family.support.lower) | family.discrete
    possible = (room_above | ~above) & (room_below | ~below)
    cure = "it is censored there, and no value lies beyond it."
    draft.frame.require(possible, values, f"'{response.node.text}'", cure, response.node)
