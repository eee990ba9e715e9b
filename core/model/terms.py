"""R's algebra of formula terms: from the right-hand side of a formula to a list of terms."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from operator import attrgetter

from core import limits
from core.errors import TooLargeError
from core.language.constants import read_number
from core.language.parser import COMPARISONS, LONGEST_KEPT
from core.language.syntax import Node
from core.model.columns import unknown_column
from core.table import Table

FACTOR_CALLS = ("C", "factor", "as.factor")
_ORDER = attrgetter("order")
_GROUP_FORM = "Write a group term in its own parentheses, such as (1 | g) or (1 + x | g/h)."


def squeeze(text: str) -> str:
    """Text without the differences of spelling that do not matter in a name."""
    return "".join(text.replace("**", "^").replace("`", "").split())


@dataclass(frozen=True, eq=False)
class Variable:
    """One factor of a term. It is one object wherever it appears on one side of a formula."""

    order: int  # of its first appearance
    name: str
    node: Node

    @cached_property
    def spellings(self) -> tuple[str, str]:
        node = self.node
        return node.children[0].text if node.is_call(*FACTOR_CALLS) else self.name, node.text


Term = tuple[Variable, ...]


@dataclass(frozen=True)
class GroupTerm:
    effects: "Terms"
    by: Term
    correlated: bool
    node: Node


@dataclass(frozen=True)
class Terms:
    terms: tuple[Term, ...] = ()
    intercept: bool | None = None  # None until the formula says, which means yes
    offsets: tuple[Node, ...] = ()
    groups: tuple[GroupTerm, ...] = ()

    @cached_property
    def variables(self) -> tuple[Variable, ...]:
        return tuple(dict.fromkeys(variable for term in self.terms for variable in term))

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        found = [*(variable.node for variable in self.variables), *self.offsets]
        for group in self.groups:
            found += [*group.effects.nodes, *(variable.node for variable in group.by)]
        return tuple(found)


def spellings(term: Term) -> Iterable[str]:
    """As results spell it, and as the formula does."""
    each = [variable.spellings for variable in term] or [("Intercept", "(Intercept)")]
    return map(":".join, zip(*each, strict=True))


def expand(node: Node, table: Table, reserved: Sequence[str]) -> Terms:
    """`reserved` are the columns that '.' leaves out."""
    if node.is_chain("|", "||"):  # y ~ x + 1 | g would silently have no fixed slope
        raise node.error("bad_term", _GROUP_FORM)
    kept = len(node.source.text) <= LONGEST_KEPT and all(name in table for name in node.names())
    return (kept and _expand_alone(node)) or _Expansion(table, reserved).sorted(node)


@lru_cache(maxsize=64)
def _expand_alone(node: Node) -> Terms | None:
    """The terms on any table that has the names. None if they depend on more: '.' does on the other
    columns, and x^2 on whether x is a factor."""
    if any(each.kind == "dot" or each.is_chain("^") for each in node.walk()):
        return None
    return _Expansion(Table({name: [0] for name in ["", *node.names()]}), ()).sorted(node)


class _Expansion:
    def __init__(self, table: Table, reserved: Sequence[str]) -> None:
        self.table, self.reserved = table, reserved
        self.variables: dict[str, Variable] = {}

    def sorted(self, node: Node) -> Terms:
        found = self.visit(node)
        return replace(found, terms=tuple(sorted(found.terms, key=len)))

    def visit(self, node: Node) -> Terms:
        node = node.bare
        if node.kind == "number" and float(node.word) in (0, 1):
            return Terms(intercept=float(node.word) == 1)
        if node.kind == "sign":
            return self.join(Terms(), node.word, self.visit(node.children[0]), node)
        if node.kind == "dot":
            names = [name for name in self.table.names if name not in self.reserved]
            return self.single(*(replace(node, kind="name", word=name) for name in names))
        if node.is_call(*FACTOR_CALLS) and len(node.children) not in (1, 2):
            raise node.error("wrong_argument_count", "Write C(column) or C(column, 'baseline').")
        if node.is_call("offset"):
            if len(node.children) != 1:
                raise node.error("wrong_argument_count", "offset() takes one argument.")
            return Terms(offsets=node.children)
        if node.is_chain("|", "||"):
            return self.group(node)
        if node.is_chain("^"):
            return self.power(node)
        if node.is_chain("+", "-") and "-" not in node.operators:
            return self.total([self.visit(child) for child in node.children], node)
        if node.is_chain("+", "-", "*", "/", ":"):
            found = self.visit(node.children[0])
            for operator, child in zip(node.operators, node.children[1:], strict=True):
                found = self.join(found, operator, self.visit(child), child)
            return found
        if node.kind in ("name", "call") or node.is_chain(*COMPARISONS):
            return self.single(node)
        detail = f"'{node.text}' is not a term. Arithmetic goes inside I(), as in I(2 * x)."
        raise node.error("bad_term", detail)

    def single(self, *nodes: Node, name: str | None = None) -> Terms:
        terms = []
        for node in nodes:
            if node.kind == "name" and node.word not in self.table:
                raise unknown_column(node, self.table)
            label = name or node.text
            key = label if node.kind == "name" else f"`{squeeze(label)}"
            variable = Variable(len(self.variables), label, node)
            terms.append((self.variables.setdefault(key, variable),))
        return Terms(tuple(terms))

    def total(self, parts: list[Terms], node: Node) -> Terms:
        intercepts = [part.intercept for part in parts if part.intercept is not None]
        return Terms(
            self.distinct((term for part in parts for term in part.terms), node),
            intercepts[-1] if intercepts else None,
            tuple({squeeze(each.text): each for part in parts for each in part.offsets}.values()),
            tuple(group for part in parts for group in part.groups),
        )

    def join(self, left: Terms, operator: str, right: Terms, node: Node) -> Terms:
        if operator == "+":
            return self.total([left, right], node)
        sides = (right,) if operator == "-" else (left, right)
        if any(side.offsets or side.groups for side in sides):
            detail = "An offset or a group term can only be added, with '+'."
            raise node.error("bad_term", detail + " For a negative offset, write offset(-x).")
        if operator == "-":
            intercept = left.intercept if right.intercept is None else not right.intercept
            removed = set(right.terms)
            kept = tuple(term for term in left.terms if term not in removed)
            return replace(left, terms=kept, intercept=intercept)
        if not left.terms or not right.terms:
            detail = f"'{operator}' needs a term on each side. Arithmetic goes inside I()."
            raise node.error("bad_term", detail)
        outer = [sum(left.terms, ())] if operator == "/" else left.terms
        products = (tuple(sorted({*a, *b}, key=_ORDER)) for a in outer for b in right.terms)
        mains = {":": (), "/": left.terms, "*": left.terms + right.terms}[operator]
        return Terms(self.distinct([*mains, *self.distinct(products, node)], node), left.intercept)

    def distinct(self, terms: Iterable[Term], node: Node) -> tuple[Term, ...]:
        found: dict[Term, None] = {}
        for term in terms:
            found[term] = None
            if len(found) > limits.TERMS:
                detail = f"The formula expands to more than {limits.TERMS:,} terms, the limit."
                raise node.error("too_many_terms", detail, TooLargeError)
        return tuple(found)

    def power(self, node: Node) -> Terms:
        base, exponent = node.children
        if self.is_numeric(base.bare):  # R would silently read x^2 as x
            return self.single(node, name=f"I({node.text.replace('**', '^')})")
        found, degree = self.visit(base), read_number(exponent)
        if degree < 1 or not degree.is_integer():
            detail = "A power of terms must be a whole number, 1 or more. Arithmetic goes in I()."
            raise exponent.error("bad_term", detail)
        result = found
        for _ in range(min(int(degree), len(found.terms)) - 1):
            result = self.join(result, "*", found, node)
        return result

    def is_numeric(self, node: Node) -> bool:
        if node.kind == "name":
            return node.word in self.table and not self.table[node.word].is_factor
        return node.kind == "call" and not node.is_call(*FACTOR_CALLS, "poly", "offset")

    def group(self, node: Node) -> Terms:
        effects, by = (expand(side, self.table, self.reserved) for side in node.children)
        nested = any(side.groups or side.offsets for side in (effects, by))
        if nested or not by.terms or (effects.intercept is False and not effects.terms):
            raise node.error("bad_term", _GROUP_FORM)
        correlated = node.is_chain("|")
        return Terms(groups=tuple(GroupTerm(effects, term, correlated, node) for term in by.terms))
