"""From a `ModelSpec` and a `Table` to a `Model`."""

import copyreg
from typing import Any

import numpy as np

from core import limits
from core.algebra import Expr
from core.algebra.expression import forget_if_crowded
from core.arrays import Array
from core.errors import Notice, Path, TooLargeError
from core.kernel.blas import one_blas_thread
from core.kernel.matrices import triangle_of
from core.kernel.whitening import whiten
from core.model.derived import build_derived
from core.model.draft import Draft
from core.model.formula import Formula
from core.model.frame import Frame, complete_rows, require_column
from core.model.likelihood import build_likelihood
from core.model.model import Model
from core.model.prior import read_priors
from core.model.priors import Priors
from core.model.ranges import apply_bounds, build_space, choose_start
from core.model.space import Space
from core.model.spec import ModelSpec
from core.model.statement import Statement
from core.table import Table


def usable_rows(spec: ModelSpec, table: Table, path: Path = ("model",)) -> Array:
    """Which rows have no null in a column that the model uses."""
    reading, outcomes = _read(spec, table, path)
    return complete_rows(table, reading.columns + outcomes)


@one_blas_thread
def build_model(
    spec: ModelSpec,
    table: Table,
    path: Path = ("model",),
    rows: Array | None = None,
    held_out: Array | None = None,
) -> Model:
    """`rows` marks the rows that may be fitted, and `held_out` those to predict instead."""
    forget_if_crowded()
    reading, outcomes = _read(spec, table, path)
    if isinstance(reading, Formula) and rows is None and held_out is None:
        reading.look_ahead(table)
    kept = complete_rows(table, reading.columns + outcomes)
    kept = kept if rows is None else kept & rows
    if held_out is not None:
        kept, held_out = kept & ~held_out, held_out & complete_rows(table, reading.columns)
    frame = Frame(table, spec, kept, held_out)
    draft = Draft(spec, frame, path)
    if dropped := frame.rows_dropped:
        message = f"Left out for a null in a used column: {dropped:,} of {table.rows:,} rows."
        draft.notices.append(Notice("rows_dropped", message))

    response, law = reading.build(draft)
    _require_size(draft)
    # Each of these three may narrow a parameter's range, and the later ones need the earlier.
    apply_bounds(draft)
    read = read_priors(draft)
    likelihood = build_likelihood(law, response, draft)

    priors = Priors(read, draft)
    space, lower, upper = build_space(draft)
    start, given_start = choose_start(draft, priors, space, lower, upper)
    basis, aliased = _whiten(draft, space)
    return Model(
        spec=spec,
        path=path,
        frame=frame,
        notices=list(dict.fromkeys(draft.notices)),
        names=draft.names,
        lower=lower,
        upper=upper,
        space=space,
        start=start,
        given_start=given_start,
        basis=basis,
        aliased=aliased if spec.formula is not None else aliased[:0],
        effects=draft.effects,
        exchangeable=draft.exchangeable,
        derived=build_derived(draft),
        priors=priors,
        inputs=draft.inputs,
        response=response,
        law=None if isinstance(law, Expr) else law,
        weights=frame.weights,
        **vars(likelihood),
    )


def reading_of(spec: ModelSpec, table: Table, path: Path) -> Formula | Statement:
    return (Statement if spec.formula is None else Formula)(spec, table, path)


def _read(spec: ModelSpec, table: Table, path: Path) -> tuple[Formula | Statement, list[str]]:
    """The parsed model, and the columns that only fitting needs."""
    spec.check(path)
    reading = reading_of(spec, table, path)
    outcomes = [reading.outcome] if reading.outcome is not None else []
    for option, name in (("weights", spec.weights), ("censored", spec.censored)):
        if name is not None:
            outcomes.append(require_column(table, name, (*path, option)))
    return reading, outcomes


def _require_size(draft: Draft) -> None:
    count = len(draft.names) - sum(effects.size for effects in draft.effects.values())
    if count > limits.PARAMETERS:
        detail = (
            f"The model has {count:,} parameters apart from group effects; the limit is"
            f" {limits.PARAMETERS:,}."
        )
        raise TooLargeError("too_many_parameters", detail, draft.path)


def _whiten(draft: Draft, space: Space) -> tuple[Array, Array]:
    """The model's `basis`, and the parameters whose columns earlier ones determine."""
    basis, aliased, taken = np.eye(space.fixed), [], space.is_transformed.copy()
    for positions, root in draft.roots:
        block, determined = whiten(root)
        aliased += positions[determined].tolist()
        own = space.coordinate[positions]
        if np.count_nonzero(barred := taken[positions]):
            block, own = whiten(triangle_of(root[:, ~barred]))[0], own[~barred]
        basis[own[:, None], own], taken[positions] = block, True
    return basis, np.array(aliased, int)


def _recipe(model: Model) -> tuple[Any, ...]:
    """A copy or a pickle of a model is built anew, since a model holds closures and locks."""
    frame = model.frame
    changed = {} if model.weights is frame.weights else {"weights": model.weights}
    arguments = model.spec, frame.table, model.path, frame.kept, frame.held_out
    return build_model, arguments, {"notices": model.notices, **changed}


copyreg.pickle(Model, _recipe)
