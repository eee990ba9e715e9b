"""The left-hand side of a model: its values, its levels, and the Jacobian of its transform."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from core import limits
from core.algebra import Expr, derivative, symbol
from core.arrays import Array
from core.distributions.links import LINKS
from core.errors import InputError, Notice, TooLargeError, listed, suggest
from core.kernel.linear import Inputs
from core.language.constants import write_number
from core.language.syntax import Node
from core.language.translate import Value
from core.model.columns import ColumnTranslator, unknown_column
from core.model.draft import Draft
from core.model.frame import Frame
from core.model.terms import FACTOR_CALLS
from core.table import Table

SENT = symbol("sent")


@dataclass(frozen=True)
class Response:
    node: Node
    column: str
    values: Array  # as the distribution sees them; NaN in a held-out row that has none
    levels: tuple[str, ...] | None = None  # in the order of their codes
    # For a transformed response, the values as an expression of `SENT`, the column as sent.
    transform: Expr | None = None
    inputs: Inputs | None = None

    @property
    def slope(self) -> Array:
        """The derivative of the values by the column, in each row."""
        if self.transform is None or self.inputs is None:
            return np.ones(len(self.values))
        return self.inputs.data(derivative(self.transform, SENT.name))


class _Transformation(ColumnTranslator):
    def __init__(self, frame: Frame, column: str) -> None:
        super().__init__(frame)
        self.column, self.inputs = column, Inputs(frame.rows)

    def name(self, node: Node) -> Value:
        value = super().name(node)
        if node.word != self.column:
            return value
        self.inputs[SENT.name] = np.asarray(value)
        return SENT

    def symbolic(self, value: Value) -> Expr:
        if isinstance(value, np.ndarray) and value.ndim:
            return self.inputs.bind(value)
        return super().symbolic(value)


def response_column(node: Node, predictors: Iterable[Node], table: Table) -> str:
    """The column that the model describes: the first on the left that predicts nothing."""
    columns = [name for name in node.names() if name in table]
    if not columns:
        raise unknown_column(next((n for n in node.walk() if n.kind == "name"), node), table)
    users = {name: each for each in predictors for name in each.names()}
    if all(name in users for name in columns):
        *_, use = (n for n in users[columns[0]].walk() if n.kind == "name" and n.word == columns[0])
        raise use.error("bad_term", f"The response '{columns[0]}' cannot predict itself.")
    return next(name for name in columns if name not in users)


def read_response(node: Node, column: str, family: str, draft: Draft) -> Response:
    frame, node = draft.frame, node.bare
    has_levels = family.startswith(("ordinal", "categorical"))
    if has_levels and node.is_call(*FACTOR_CALLS) and len(node.children) == 1:
        node = node.children[0].bare
    if has_levels or (family == "bernoulli" and node.kind == "name" and frame[column].is_text):
        return _levelled(node, family, draft)
    if draft.spec.levels is not None:
        detail = "'levels' applies only to an ordinal, a categorical or a text Bernoulli response."
        raise InputError("model_form", detail, (*draft.path, "levels"))
    if np.isnan(frame[column].squares):
        given = ~np.isnan(frame[column].values)
        values = np.where(given, ColumnTranslator(frame).finite(node, given), np.nan)
    else:
        values = ColumnTranslator(frame).finite(node)
    if node.kind == "name" or frame[column].is_text:
        return Response(node, column, values)
    translator = _Transformation(frame, column)
    return Response(node, column, values, None, translator.expression(node), translator.inputs)


def _levelled(node: Node, family: str, draft: Draft) -> Response:
    if node.kind != "name":
        raise node.error("bad_response", f"The response of '{family}' must be a plain column.")
    levels = _ordered_levels(node, family, draft)
    first = 0 if family == "bernoulli" else 1
    found, codes = draft.frame[node.word].levels
    for code, label in enumerate(found):
        if label not in levels:
            cure = f"that is not one of its levels.{suggest(label, levels)}"
            row = int((codes == code).argmax())
            draft.frame.refuse(row, f"'{node.word}' is '{label}'", cure, node)
    if family == "bernoulli" and draft.spec.levels is None:
        message = f"'{levels[1]}' counts as 1 and '{levels[0]}' as 0. 'levels' sets the order."
        draft.notices.append(Notice("response_coded", message))
    numbers = np.array([*(first + levels.index(label) for label in found), np.nan])
    return Response(node, node.word, numbers[codes], levels)


def _ordered_levels(node: Node, family: str, draft: Draft) -> tuple[str, ...]:
    column, given = draft.frame[node.word], draft.spec.levels
    found, codes = column.levels
    seen = [found[code] for code in np.unique(codes[draft.frame.fitted])]
    levels = tuple(seen if given is None else map(_label, given))
    listing = f"'{node.word}' has: {listed(levels, 20)}."
    if given is None and family.startswith("ordinal") and column.is_text:
        detail = f"Give the order of the response's levels in 'levels', lowest first. {listing}"
        raise InputError("levels_needed", detail, (*draft.path, "levels"))
    if len(levels) > limits.RESPONSE_LEVELS:
        detail = f"'{node.word}' has {len(levels):,} levels; the limit is {limits.RESPONSE_LEVELS}."
        raise node.error("too_many_levels", detail, TooLargeError)
    most, wanted = (2, "exactly two") if family == "bernoulli" else (len(levels), "two or more")
    if not 2 <= len(set(levels)) == len(levels) <= most:
        raise node.error(
            "bad_response", f"'{family}' needs {wanted} distinct levels, but {listing}"
        )
    return levels


def _label(level: str | float | bool) -> str:
    if isinstance(level, bool):
        return str(level).lower()
    return level if isinstance(level, str) else write_number(level)


def level_counts(response: Response, draft: Draft) -> Array:
    """How often each level occurs, plus a half so that none is 0."""
    frame, count = draft.frame, len(response.levels or ())
    codes = response.values[frame.fitted].astype(int) - 1
    return np.bincount(codes, frame.weights[frame.fitted], count) + 0.5


def add_cuts(draft: Draft, name: str, response: Response, link: str) -> Array:
    """The cut points of an ordinal response, starting where they give the observed shares."""
    counts = level_counts(response, draft)
    start = np.array([LINKS[link].forward(share) for share in counts.cumsum()[:-1] / counts.sum()])
    return draft.add_vector(name, range(1, len(counts)), "ordered", start)
