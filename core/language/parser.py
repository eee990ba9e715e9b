"""A precedence parser, with R's order of operators. Model text is never run as code."""

import re
from functools import lru_cache
from typing import NamedTuple

from core import limits
from core.errors import InputError, Path, TooLargeError
from core.language.syntax import Kind, Node, Source

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_LEVELS = (("~",), ("|", "||"), COMPARISONS, ("+", "-"), ("*", "/"), (":",))  # loosest first
_LEVEL_OF = {operator: level for level, group in enumerate(_LEVELS) for operator in group}
_UNCHAINED = ("~", "|", "||", *COMPARISONS)
LONGEST_KEPT = 2_000  # characters of a model whose tree is kept for its next use

# Any non-ASCII character may be in a name: \w alone leaves out the vowel signs of many scripts.
_TOKEN = re.compile(
    r"""\s*(?:
      (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    | (?P<name>(?:[A-Za-z_]|[^\x00-\x7f\s])(?:[\w.]|[^\x00-\x7f\s])*)
    | (?P<quoted>`(?:[^`]|``)+`)
    | (?P<string>"[^"]*"|'[^']*')
    | (?P<symbol>\*\*|\|\||[<>=!]=|[-+*/^:~|<>()\[\],.])
    | (?P<end>\Z)
    | (?P<stray>.)
    )""",
    re.VERBOSE | re.DOTALL,
)


class _Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


def parse(text: str, field: Path = (), one_sided: bool = False) -> Node:
    """The syntax tree of `text`. `field` says where the text came from, for errors.

    With `one_sided`, a leading '~' is skipped.
    """
    if len(text) > limits.TEXT_LENGTH:
        detail = f"The text has {len(text):,} characters; the limit is {limits.TEXT_LENGTH:,}."
        raise TooLargeError("text_too_long", detail, field)
    parser = _Parser(Source(text, field))
    if one_sided and parser.token.text == "~":
        parser.advance()
    node = parser.expression()
    if parser.token.kind != "end":
        raise parser.unexpected("an operator or the end of the text")
    return node


_parse_once = lru_cache(maxsize=256)(parse)


def parse_kept(text: str, field: Path = (), one_sided: bool = False) -> Node:
    """`parse`, for text that the user wrote and may send again with other data."""
    return (_parse_once if len(text) <= LONGEST_KEPT else parse)(text, field, one_sided)


def parse_relation(text: str, field: Path, example: str) -> tuple[Node, Node]:
    """The two sides of `response ~ ...`."""
    node = parse_kept(text, field)
    if not node.is_chain("~"):
        raise node.error("syntax_error", f"Expected a response and '~', as in '{example}'.")
    return node.children[0], node.children[1]


class _Parser:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.depth = 0
        self.token = _Token("", "", 0, 0)
        self.advance()

    def advance(self) -> _Token:
        match = _TOKEN.match(self.source.text, self.token.end)
        assert match  # the last two alternatives match whatever is left
        kind = str(match.lastgroup)
        text = "^" if match[kind] == "**" else match[kind]
        passed, self.token = self.token, _Token(kind, text, *match.span(kind))
        return passed

    def expect(self, symbol: str) -> int:
        if self.token.text != symbol:
            raise self.unexpected(f"'{symbol}'")
        return self.advance().end

    def unexpected(self, wanted: str) -> InputError:
        kind, text, start, _ = self.token
        found = "the text ends" if kind == "end" else f"found '{text}'"
        hint = ""
        if text in ("`", '"', "'"):
            hint = " This quote is never closed."
        elif text == "=":
            hint = " Arguments go by position, without names, and equality is '=='."
        elif text == "%":
            hint = " For b nested in a, write a/b."
        elif text == "&":
            hint = " A comparison is 0 or 1, so 'and' is a product: (x > 0) * (z > 0)."
        elif kind == "name" and self.source.text[start - 1 : start].isdigit():
            hint = " A product needs its '*', and a name that starts with a digit needs backticks."
        elif kind in ("name", "stray"):
            hint = " A column name with spaces or signs goes in backticks: `like this`."
        detail = f"Expected {wanted} at character {start + 1}, but {found}.{hint}"
        return self.source.error("syntax_error", detail, start)

    def expression(self, loosest: int = 0) -> Node:
        node = self.operand()
        while (level := _LEVEL_OF.get(self.token.text, -1)) >= loosest:
            operands, operators = [node], list[str]()
            while self.token.text in _LEVELS[level]:
                if operators and operators[0] in _UNCHAINED:
                    raise self.unexpected(f"parentheses around the earlier '{operators[0]}'")
                operators.append(self.advance().text)
                operands.append(self.expression(level + 1))
            node = self.chain(operands, operators)
        return node

    def chain(self, operands: list[Node], operators: list[str]) -> Node:
        start, end = operands[0].start, operands[-1].end
        return Node("chain", self.source, start, end, "", tuple(operands), tuple(operators))

    def operand(self) -> Node:
        """A signed power. Powers bind tighter than signs, and from the right."""
        self.depth += 1
        if self.depth > limits.NESTING:
            detail = f"The text is nested more than {limits.NESTING} deep, which is the limit."
            raise self.source.error("nested_too_deep", detail, self.token.start, TooLargeError)
        if self.token.text in ("+", "-"):
            sign, inner = self.advance(), self.operand()
            node = Node("sign", self.source, sign.start, inner.end, sign.text, (inner,))
        else:
            node = self.atom()
            if self.token.text == "^":
                self.advance()
                node = self.chain([node, self.operand()], ["^"])
        self.depth -= 1
        return node

    def atom(self) -> Node:
        kind, text, start, end = self.token
        if kind in ("end", "stray") or (kind == "symbol" and text not in "(."):
            raise self.unexpected("a name, a number or '('")
        self.advance()

        def node(kind: Kind, end: int, word: str = "", *children: Node) -> Node:
            return Node(kind, self.source, start, end, word, children)

        if kind == "number":
            return node("number", end, text)
        if kind == "string":
            return node("string", end, text[1:-1])
        if text == ".":
            return node("dot", end)
        if text == "(":
            inner = self.expression()
            return node("group", self.expect(")"), "", inner)
        name = text[1:-1].replace("``", "`") if kind == "quoted" else text
        if self.token.text == "[":
            self.advance()
            inner = self.expression()
            return node("index", self.expect("]"), name, inner)
        if self.token.text == "(":
            self.advance()
            arguments = [] if self.token.text == ")" else [self.expression()]
            while self.token.text == ",":
                self.advance()
                arguments.append(self.expression())
            return node("call", self.expect(")"), name, *arguments)
        return node("name", end, name)
