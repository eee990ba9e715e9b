"""From a `ModelSpec` and a `Table` to a `Model`."""

import numpy as np

from core import limits
from core.algebra import Expr, add
from core.algebra.functions import barrier
from core.arrays import Array
from core.errors import InputError, Notice, Path, TooLargeError, suggest
from core.kernel.rowsum import RowSum
from core.kernel.whitening import whiten
from core.language.parser import parse
from core.language.syntax import Node
from core.language.translate import Translator, Value
from core.model.draft import Draft
from core.model.formula import Formula
from core.model.frame import Frame, complete_rows, require_column
from core.model.gaps import close_gaps
from core.model.likelihood import CENSORING, check_arguments, read_censoring, row_log_likelihood
from core.model.model import Model
from core.model.priors import build_priors
from core.model.ranges import apply_bounds, build_space, choose_start
from core.model.space import Space
from core.model.spec import ModelSpec
from core.model.statement import Statement
from core.table import Table


def _read(spec: ModelSpec, table: Table, path: Path) -> tuple[Formula | Statement, list[str]]:
    """The parsed model, and the columns that only fitting needs."""
    spec.check(path)
    reading = (Statement if spec.formula is None else Formula)(spec, table, path)
    outcomes = (
        [name for name in reading.response.names() if name in table] if reading.response else []
    )
    reading.columns += outcomes[1:]
    options = [
        require_column(table, name, (*path, option))
        for option, name in (("weights", spec.weights), ("censored", spec.censored))
        if name is not None
    ]
    return reading, outcomes[:1] + options


def usable_rows(spec: ModelSpec, table: Table, path: Path = ("model",)) -> Array:
    """Which rows have no null in a column that the model uses."""
    reading, outcomes = _read(spec, table, path)
    return complete_rows(table, reading.columns + outcomes)


def build_model(
    spec: ModelSpec,
    table: Table,
    path: Path = ("model",),
    rows: Array | None = None,
    held_out: Array | None = None,
) -> Model:
    """`rows` marks the rows that may be fitted, and `held_out` those to predict instead."""
    reading, outcomes = _read(spec, table, path)
    predictable = complete_rows(table, reading.columns)
    kept = predictable & complete_rows(table, outcomes) & (True if rows is None else rows)
    if held_out is not None:
        kept, held_out = kept & ~held_out, held_out & predictable
    frame = Frame(table, spec, kept, held_out)
    draft = Draft(spec, frame, path)
    if frame.rows_dropped:
        message = f"{frame.rows_dropped:,} of {table.rows:,} rows have a null in a used column, and are left out."
        draft.notices.append(Notice("rows_dropped", message))

    response, law = reading.build(draft)
    _require_size(draft)
    apply_bounds(draft)
    censoring = read_censoring(draft)
    if isinstance(law, Expr):
        if spec.censored is not None:
            detail = "'censored' needs a distribution. Write the tail into 'log_likelihood'."
            raise InputError("model_form", detail, (*path, "censored"))
        y, expression, log_jacobian, arguments = None, law, np.zeros(frame.rows), [law]
    else:
        assert response
        y = draft.inputs.bind(response.values)
        guards = check_arguments(law, draft, response.node)
        expression, log_jacobian = row_log_likelihood(law, response, y, censoring, draft)
        expression = add(
            draft.inputs.collect(expression) if response.levels else expression,
            *map(barrier, guards),
        )
        arguments = [argument for single in law.singles() for argument in single.arguments]

    priors = build_priors(draft)
    space, lower, upper = build_space(draft)
    start, given_start = choose_start(draft, priors, space, lower, upper)
    if spec.formula is None:
        shifts = np.outer([0, 0.1, -0.1], np.cos(np.arange(space.dimension)))
        close_gaps(
            arguments, draft.inputs, space.constrain(space.unconstrain(start[None]) + shifts)
        )
    basis, aliased = _whiten(draft, space, np.isinf(lower) & np.isinf(upper))
    counts = np.bincount(censoring.astype(int), frame.weights, len(CENSORING))
    return Model(
        spec=spec,
        path=path,
        frame=frame,
        notices=draft.notices,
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
        derived={name: _derive(name, text, draft) for name, text in spec.derived.items()},
        priors=priors,
        inputs=draft.inputs,
        response=response,
        law=None if isinstance(law, Expr) else law,
        y=y,
        expression=expression,
        weights=frame.weights,
        log_jacobian=float(log_jacobian @ frame.weights),
        censored=None
        if spec.censored is None
        else dict(zip(CENSORING, map(int, counts), strict=True)),
    )


def _require_size(draft: Draft) -> None:
    count = len(draft.names) - sum(effects.size for effects in draft.effects.values())
    if count > limits.PARAMETERS:
        detail = (
            f"The model has {count:,} parameters apart from group effects; the limit is"
            f" {limits.PARAMETERS:,}."
        )
        raise TooLargeError("too_many_parameters", detail, draft.path)


def _whiten(draft: Draft, space: Space, unbounded: Array) -> tuple[Array, Array]:
    basis = np.eye(space.dimension - sum(effects.size for effects in draft.effects.values()))
    aliased, available = [], unbounded.copy()
    for transform in draft.transforms:
        available[transform.positions] = False
    for positions, root in draft.roots:
        block, determined = whiten(root)
        aliased += positions[determined].tolist()
        if not (usable := available[positions]).all():
            block = whiten(root[:, usable])[0]
        own = space.coordinate[positions[usable]]
        basis[np.ix_(own, own)] = block
        available[positions] = False
    return basis, np.array(aliased, int)


class _ParameterTranslator(Translator):
    """Names are parameters, as results spell them: `rate`, `a[north]`, `I(x^2)`."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft

    def special(self, node: Node) -> Value | None:
        found = None if node.kind == "number" else self.draft.find(node.text)
        if found and len(found) == 1:
            return self.draft.scalar(found[0])
        if node.kind == "index":
            raise self.unknown(node)
        return None

    def unknown(self, node: Node) -> Exception:
        hint = suggest(node.text, self.draft.names[:5000])
        return node.error(
            "unknown_parameter", f"'{node.text}' is not one parameter of the model.{hint}"
        )


def _derive(name: str, text: str, draft: Draft) -> RowSum:
    field = (*draft.path, "derived", name)
    if name in draft.names:
        raise InputError(
            "name_clash", f"'{name}' is a parameter already. Choose another name.", field
        )
    return RowSum(
        _ParameterTranslator(draft).expression(parse(text, field)), draft.inputs, np.ones(1)
    )
