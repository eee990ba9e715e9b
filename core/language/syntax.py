"""The syntax tree. Every node remembers its place, so that any later stage can point at it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from core.errors import InputError, Path

Kind = Literal["number", "string", "name", "dot", "index", "call", "group", "sign", "chain"]


@dataclass(frozen=True)
class Source:
    """A piece of model text, and the request field that held it."""

    text: str
    field: Path

    def error(
        self, code: str, detail: str, position: int, kind: type[InputError] = InputError
    ) -> InputError:
        return kind(code, detail, self.field, text=self.text, character=position + 1)


@dataclass(frozen=True, eq=False)
class Node:
    """One construct.

    `word` is the literal, name, function or sign. A chain holds operands of one precedence side by
    side, with `operators` between them, so that a long sum is wide and not deep.
    """

    kind: Kind
    source: Source
    start: int
    end: int
    word: str = ""
    children: tuple["Node", ...] = ()
    operators: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        """As written, or for a name in backticks, without them."""
        return self.word if self.kind == "name" else self.source.text[self.start : self.end]

    @property
    def bare(self) -> "Node":
        """Without enclosing parentheses."""
        return self.children[0].bare if self.kind == "group" else self

    def is_chain(self, *operators: str) -> bool:
        return self.kind == "chain" and self.operators[0] in operators

    def is_call(self, *functions: str) -> bool:
        return self.kind == "call" and self.word in functions

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def names(self) -> list[str]:
        """The plain names in this node, in the order of their first use."""
        return list(self._names)

    @cached_property
    def _names(self) -> dict[str, None]:
        return dict.fromkeys(node.word for node in self.walk() if node.kind == "name")

    def error(self, code: str, detail: str, kind: type[InputError] = InputError) -> InputError:
        return self.source.error(code, detail, self.start, kind)
