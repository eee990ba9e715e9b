"""The columns that a model names, and expressions of them."""

import numpy as np

from core import limits
from core.arrays import Array
from core.errors import InputError, listed, suggest
from core.language.syntax import Node
from core.language.translate import Translator, Value
from core.model.frame import Frame
from core.table import Column, Table


class ColumnTranslator(Translator):
    """Names are columns."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame

    def name(self, node: Node) -> Value:
        if node.word not in self.frame.table:
            return super().name(node)
        column = self.frame[node.word]
        if column.is_text:
            example = f"({node.word} == '{column.levels[0][0]}')"
            detail = (
                f"Column '{node.word}' holds text, so it cannot be used as a number. Send numbers"
                f" without quotes, or compare it with a level, as in {example}."
            )
            raise node.error("text_as_number", detail)
        return column.as_numbers

    def unknown(self, node: Node) -> Exception:
        return unknown_column(node, self.frame.table)

    def special(self, node: Node) -> Value | None:
        if node.is_call("I") and len(node.children) == 1:
            return self.value(node.children[0])
        if node.is_call("scale") and len(node.children) == 1:
            return self._standardised(node)
        if node.is_chain("==", "!=") and any(child.kind == "string" for child in node.children):
            return self._has_level(node)
        return None

    def finite(self, node: Node, rows: Array | None = None) -> Array:
        """The value in each row, refused where it is not a number in one of `rows`."""
        frame, most = self.frame, limits.LARGEST_VALUE
        column = frame[node.word] if node.kind == "name" and node.word in frame.table else None
        if column is None or column.labels is not None:
            values = np.asarray(self.value(node), float)
            column = Column(values if values.ndim else np.full(frame.rows, values))
        values = column.values
        if len(values) / most**2 < column.squares < most**2:
            return values
        holds = np.isfinite(values) if rows is None else np.isfinite(values) | ~rows
        cure = "it must be a finite number. Correct the row or leave it out."
        frame.require(holds, values, f"'{node.text}'", cure, node)
        frame.require_size(values, f"'{node.text}'", node)
        return values

    def _standardised(self, node: Node) -> Value:
        frame, inner = self.frame, node.children[0]
        values = ColumnTranslator(frame).finite(inner, frame.fitted)
        if not (spread := frame.spread(values)) > 0:
            raise node.error("constant_column", f"'{inner.text}' is constant: it has no scale.")
        sd = spread * np.sqrt(frame.n / (frame.n - 1))
        return (self.value(inner) - frame.mean(values)) / sd

    def _has_level(self, node: Node) -> Array:
        name, level = sorted(node.children, key=lambda child: child.kind == "string")
        if name.kind != "name":
            raise name.error("syntax_error", "Text can only be compared with a plain column.")
        if name.word not in self.frame.table:
            raise unknown_column(name, self.frame.table)
        labels, codes = self.frame[name.word].levels
        if level.word not in labels:
            hint = suggest(level.word, labels)
            raise level.error("unknown_level", f"'{name.word}' is never '{level.word}'.{hint}")
        return 1.0 * ((codes == labels.index(level.word)) == node.is_chain("=="))


def unknown_column(node: Node, table: Table) -> InputError:
    if node.text.lower() in ("true", "false"):
        return node.error("unknown_column", "Write 1 for true and 0 for false.")
    hint = suggest(node.text, table.names) or f" It has: {listed(table.names, 20)}."
    return node.error("unknown_column", f"The data has no column '{node.text}'.{hint}")
