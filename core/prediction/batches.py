"""New rows as the model reads them, in batches whose new group effects fit in memory."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from core import limits
from core.algebra import Expr
from core.arrays import Array
from core.distributions.law import Law
from core.errors import InputError
from core.kernel.predictor import Input
from core.kernel.rowsum import take_rows
from core.kernel.tiles import cut
from core.model import Model, build_model
from core.model.build import reading_of
from core.model.frame import Frame
from core.prediction.groups import NewGroups, new_groups
from core.prediction.joined import Joined
from core.prediction.scale import Scale, scale_of
from core.table import Table

_EFFECT_CELLS = 2**23  # draws × new effects, where each level needs draws of its own
_FEWEST_ROWS = 1024


@dataclass(frozen=True)
class Batch:
    """All is over `positions`, the rows of the new data, and of the theta that `groups` gives."""

    positions: Array
    inputs: Mapping[str, Input]
    law: Law | None
    log_density: Expr
    scale: Scale
    groups: NewGroups
    is_new: Array  # whether a row has a group that the data does not


@dataclass(frozen=True)
class NewRows:
    batches: list[Batch]
    missing: dict[int, str]  # the rows with a null predictor, and its name
    observed: Array  # which rows have all that a density needs
    weights: Array


def read_new_rows(model: Model, new: Table, draws: int) -> NewRows:
    """Refuses what the model cannot predict, before any sampling."""
    spec, data = model.spec, model.frame.table
    reading = reading_of(spec, data, model.path)
    outcomes = []
    if reading.outcome is not None and reading.outcome in new:
        given = not np.isnan(new[reading.outcome].values).all()
        outcomes = [name for name in (reading.outcome, spec.censored) if name and given]
    table = Joined(new, data, [*reading.columns, *outcomes])

    missing: dict[int, str] = {}
    for name in reversed(reading.columns):
        missing |= dict.fromkeys(np.flatnonzero(np.isnan(new[name].values)).tolist(), name)
    usable = np.ones(new.rows, bool)
    usable[list(missing)] = False
    observed = usable & (bool(outcomes) or model.law is None)
    for name in outcomes:
        observed &= ~np.isnan(new[name].values)

    fitted = np.zeros(table.rows, bool)
    fitted[new.rows + model.frame.positions] = True
    rows, batches = np.flatnonzero(usable), []
    for some in cut(len(rows), _batch_rows(model, draws)) if rows.size else ():
        held_out = np.zeros(table.rows, bool)
        held_out[rows[some]] = True
        with _blaming(new):
            joint = build_model(spec, table, model.path, fitted, held_out)
        batches.append(_batch(model, joint))
    return NewRows(batches, missing, observed, _weights(model, new, observed))


def _batch_rows(model: Model, draws: int) -> int:
    most = limits.DESIGN_CELLS // max(model.fixed, 1) - model.frame.rows
    if per_row := sum(effects.shape[1] for effects in model.effects.values()):
        room = limits.GROUP_EFFECTS - len(model.names)
        most = min(most, (room if model.spec.formula else _EFFECT_CELLS // draws) // per_row)
    return max(most, _FEWEST_ROWS)


def _batch(model: Model, joint: Model) -> Batch:
    own = np.flatnonzero(~joint.frame.fitted)
    groups = new_groups(model, joint)
    inputs = take_rows(joint.inputs, own)
    return Batch(
        positions=joint.frame.positions[own],
        inputs=groups.redirect(inputs),
        law=joint.law,
        log_density=joint.expression,
        scale=scale_of(joint).take(own),
        groups=groups,
        is_new=groups.read_by(inputs, len(own)),
    )


def _weights(model: Model, new: Table, observed: Array) -> Array:
    """How often each row counts in the loss. Without the model's column of weights, once."""
    name = model.spec.weights
    if name is None or name not in new:
        return 1.0 * observed
    weights, counted = np.zeros(new.rows), observed & ~np.isnan(new[name].values)
    if new[name].as_numbers[counted].any() or (new[name].is_text and counted.any()):
        frame = Frame(new, model.spec, counted)
        weights[frame.positions] = frame.weights
    return weights


@contextmanager
def _blaming(new: Table) -> Iterator[None]:
    """The model was built on the data alone, so whatever fails now is in the new rows."""
    try:
        yield
    except InputError as error:
        if (error.row or math.inf) > new.rows:
            detail = f"With the new data: {error.detail}"
            raise replace(error, detail=detail, field=new.field, row=None) from None
        field = error.field if error.field[: len(new.field)] == new.field else new.field
        detail = error.detail.replace(f"row {error.row}", f"row {error.row} of the new data", 1)
        raise replace(error, detail=detail, field=field) from None
