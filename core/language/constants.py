"""Distributions with numeric arguments as text, such as `beta(1, 1/2)`."""

import math
from collections.abc import Iterable

from core.errors import Path
from core.language.parser import parse, parse_kept
from core.language.syntax import Node
from core.language.translate import Translator


def read_number(node: Node) -> float:
    """The value of an expression without names."""
    value = float(node.word if node.kind == "number" else Translator().value(node))  # type: ignore[arg-type]
    if not math.isfinite(value):
        raise node.error("not_finite", f"'{node.text}' is not a finite number.")
    return value


def parse_call(text: str, field: Path, keep: bool = False) -> Node:
    """`keep` is for text that the user wrote, and that no data went into."""
    node = (parse_kept if keep else parse)(text, field).bare
    if node.kind != "call":
        detail = "Expected a distribution with its arguments, such as 'normal(0, 1)'."
        raise node.error("syntax_error", detail)
    return node


def read_call(text: str, field: Path) -> tuple[str, tuple[float, ...]]:
    node = parse_call(text, field)
    return node.word, tuple(map(read_number, node.children))


def write_number(value: float) -> str:
    """The shortest text that reads back as exactly this number."""
    return repr(float(value) + 0.0).removesuffix(".0")


def write_call(name: str, arguments: Iterable[float]) -> str:
    return f"{name}({', '.join(map(write_number, arguments))})"


def read_written(text: str) -> tuple[str, list[float]]:
    """What `write_call` wrote, at a tenth of the parser's cost."""
    name, _, arguments = text[:-1].partition("(")
    return name, [float(each) for each in arguments.split(",")]
