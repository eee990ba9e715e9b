"""Quantities that the user derives from the parameters, such as an EC90 or a lift."""

import numpy as np

from core.algebra import Expr
from core.errors import InputError, suggest
from core.kernel.rowsum import RowSum
from core.language.parser import parse
from core.language.syntax import Node
from core.language.translate import Translator, Value
from core.model.draft import MOST_SUGGESTIONS, Draft


def build_derived(draft: Draft) -> dict[str, RowSum]:
    translator = _ResultTranslator(draft)
    for name, text in draft.spec.derived.items():
        field = (*draft.path, "derived", name)
        if name in draft.names:
            detail = f"'{name}' is a parameter already. Choose another name."
            raise InputError("name_clash", detail, field)
        translator.derived[name] = translator.expression(parse(text, field))
    return {k: RowSum(expr, draft.inputs, np.ones(1)) for k, expr in translator.derived.items()}


class _ResultTranslator(Translator):
    """Names are earlier quantities, or parameters as results spell them: `a[north]`, `I(x^2)`."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.derived: dict[str, Expr] = {}

    def special(self, node: Node) -> Value | None:
        if node.kind == "name" and node.word in self.derived:
            return self.derived[node.word]
        found = None if node.kind == "number" else self.draft.find(node.text)
        if found and len(found) == 1:
            return self.draft.scalar(found[0])
        if node.kind == "index" or node.is_chain(":", "|") or node.is_call("I", "sd", "cor"):
            raise self.unknown(node)
        return None

    def unknown(self, node: Node) -> Exception:
        hint = suggest(node.text, [*self.derived, *self.draft.names[:MOST_SUGGESTIONS]])
        detail = (
            f"'{node.text}' is not one parameter of the model.{hint} A name with spaces or signs"
            " goes in backticks."
        )
        return node.error("unknown_parameter", detail)
