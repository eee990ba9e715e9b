"""The left-hand side of a model: its values, its levels, and the Jacobian of its transform."""

from dataclasses import dataclass

import numpy as np

from core import limits
from core.algebra import Expr, derivative, symbol
from core.arrays import Array
from core.distributions.links import LINKS
from core.errors import InputError, Notice, TooLargeError, suggest
from core.kernel.linear import Inputs
from core.language.constants import write_number
from core.language.syntax import Node
from core.language.translate import Value
from core.model.draft import Draft
from core.model.frame import ColumnTranslator, Frame, unknown_column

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
        return self.inputs.bind(value) if np.ndim(value) == 1 else super().symbolic(value)  # type: ignore[arg-type]


def response_column(node: Node, table_names: list[str]) -> str | None:
    return next((name for name in node.names() if name in table_names), None)


def read_response(node: Node, family: str, draft: Draft) -> Response:
    frame, node = draft.frame, node.bare
    if node.is_call("cbind"):
        detail = "Write the successes as the response, and give the totals in 'trials'."
        raise node.error("unknown_function", detail)
    column = response_column(node, frame.table.names)
    if column is None:
        raise unknown_column(next((n for n in node.walk() if n.kind == "name"), node), frame.table)
    has_levels = family.startswith(("ordinal", "categorical"))
    if has_levels or (family == "bernoulli" and node.kind == "name" and frame[column].is_text):
        return _levelled(node, family, draft)
    if draft.spec.levels is not None:
        detail = "'levels' applies only to an ordinal, a categorical or a text Bernoulli response."
        raise InputError("model_form", detail, (*draft.path, "levels"))
    values = np.asarray(ColumnTranslator(frame).value(node), float)
    if node.kind == "name":
        return Response(node, column, values)
    given = ~np.isnan(frame[column].values)
    cure = "the response must be a finite number. Correct the row, or choose another transform."
    frame.require(np.isfinite(values) | ~given, values, f"'{node.text}'", cure, node)
    if frame[column].is_text:
        return Response(node, column, np.where(given, values, np.nan))
    translator = _Transformation(frame, column)
    transform = translator.expression(node)
    return Response(
        node, column, np.where(given, values, np.nan), None, transform, translator.inputs
    )


def _levelled(node: Node, family: str, draft: Draft) -> Response:
    frame, field = draft.frame, (*draft.path, "levels")
    if node.kind != "name":
        raise node.error("bad_response", f"The response of '{family}' must be a plain column.")
    column = frame[node.word]
    found, codes = column.levels
    seen = tuple(found[code] for code in np.unique(codes[frame.fitted]))
    if draft.spec.levels is not None:
        levels = tuple(map(_label, draft.spec.levels))
    elif family.startswith("ordinal") and column.is_text:
        detail = f"Give the order of the levels of '{node.word}' in 'levels', lowest first. It has: {', '.join(seen[:20])}."
        raise InputError("levels_needed", detail, field)
    else:
        levels = seen
    if len(levels) > limits.RESPONSE_LEVELS:
        detail = f"'{node.word}' has {len(levels):,} levels; the limit is {limits.RESPONSE_LEVELS}."
        raise node.error("too_many_levels", detail, TooLargeError)
    for code, label in enumerate(found):
        if label not in levels:
            finding, cure = f"'{node.word}' is '{label}'", "that is not one of its levels."
            frame.refuse(
                int((codes == code).argmax()), finding, cure + suggest(label, levels), node
            )
    if (
        len(set(levels)) != len(levels)
        or len(levels) < 2
        or (family == "bernoulli" and len(levels) > 2)
    ):
        wanted = "exactly two" if family == "bernoulli" else "two or more"
        detail = f"'{family}' needs {wanted} distinct levels, but '{node.word}' has: {', '.join(levels[:20])}."
        raise node.error("bad_response", detail)
    first = 0 if family == "bernoulli" else 1
    if family == "bernoulli" and draft.spec.levels is None:
        message = f"'{levels[1]}' counts as 1 and '{levels[0]}' as 0. 'levels' sets the order."
        draft.notices.append(Notice("response_coded", message))
    numbers = np.array([*(first + levels.index(label) for label in found), np.nan])
    return Response(node, node.word, numbers[codes], levels)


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
