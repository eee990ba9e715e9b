"""From terms to the columns of a design matrix, coded as R codes them."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from core import limits
from core.arrays import Array
from core.errors import Notice, TooLargeError, suggest
from core.kernel.whitening import design_root
from core.language.constants import read_number, write_number
from core.language.syntax import Node
from core.model.frame import ColumnTranslator, Frame, unknown_column
from core.model.terms import FACTOR_CALLS, Term, Terms, Variable
from core.table import Column, looks_numeric


class Factor(NamedTuple):
    name: str
    levels: tuple[str, ...]
    codes: Array


# Named columns. An indicator stays a pair of codes and a level until it is needed.
Block = list[tuple[str, Array | tuple[Array, int]]]


@dataclass(frozen=True)
class Design:
    names: list[str]
    terms: list[Term]  # of each column; the intercept's is empty
    matrix: Array  # columns × rows
    offset: Array | None
    weights: Array
    # The columns that add up to 1 in every row: the intercept, or else a factor's indicators.
    baseline: list[int]

    @cached_property
    def mean_offset(self) -> float:
        return 0.0 if self.offset is None else float(np.average(self.offset, weights=self.weights))

    @cached_property
    def root(self) -> Array:
        return design_root(self.matrix, self.weights)

    @cached_property
    def lower_order(self) -> Array:
        """Whether column i is of lower order than column j, as the intercept and x are than x²."""
        distinct = {term: k for k, term in enumerate(dict.fromkeys(self.terms))}
        sources, degrees = list(map(_sources, distinct)), np.array(list(map(_degree, distinct)))
        below = degrees[:, None] < degrees
        for i, j in np.argwhere(below).tolist():
            below[i, j] = sources[i] <= sources[j]
        owners = [distinct[term] for term in self.terms]
        lower = below[np.ix_(owners, owners)]
        lower[self.baseline] = True
        lower[:, self.baseline] = False
        return lower

    @cached_property
    def uncentring(self) -> Array:
        """The matrix that makes X into C: each column less its regression on those of lower order.

        C stays the same when a variable's origin moves, and so do its coefficients.
        """
        lengths = np.linalg.norm(self.root, axis=0)
        recipe = np.eye(len(self.names))
        alike: dict[bytes, list[int]] = {}
        for j, pattern in enumerate(self.lower_order.T):
            alike.setdefault(pattern.tobytes(), []).append(j)
        for own in alike.values():
            lower = self.lower_order[:, own[0]] & (lengths > 0)
            unit = self.root[:, lower] / lengths[lower]
            slopes = np.linalg.lstsq(unit, self.root[:, own], rcond=1e-12)[0]
            recipe[np.ix_(lower, own)] = -slopes / lengths[lower, None]
        return recipe

    @cached_property
    def centring(self) -> tuple[Array, Array]:
        """A with X β = C (A β), and the root-mean-square of each column of C."""
        lengths = np.linalg.norm(self.root, axis=0)
        sizes = np.linalg.norm(self.root @ self.uncentring, axis=0)
        sizes = np.where(sizes > 1e-11 * lengths, sizes, np.where(lengths > 0, lengths, 1))
        return np.linalg.inv(self.uncentring), sizes


def _sources(term: Term) -> set[str]:
    return {name for variable in term for name in variable.node.names()}


def _degree(term: Term) -> float:
    def of(node: Node) -> float:
        if node.is_chain("^") and node.children[1].kind == "number":
            return of(node.children[0]) * max(float(node.children[1].word), 1)
        degrees = map(of, node.children)
        return sum(degrees) if node.is_chain("*") else max(degrees, default=node.kind == "name")

    return sum(of(variable.node) for variable in term)


def factor_of(variable: Variable, frame: Frame) -> Factor:
    """Any variable as a factor. `C(x, base)` names the level that comes first."""
    node, base = variable.node, None
    if node.is_call(*FACTOR_CALLS):
        node, base = node.children[0].bare, node.children[1:]
    if node.kind == "name" and node.word not in frame.table:
        raise unknown_column(node, frame.table)
    column = (
        frame[node.word] if node.kind == "name" else Column(ColumnTranslator(frame).finite(node))
    )
    levels, codes = column.levels
    if base:
        label = base[0].word if base[0].kind == "string" else write_number(read_number(base[0]))
        if label not in levels:
            hint = suggest(label, levels)
            raise base[0].error("unknown_level", f"'{node.text}' is never '{label}'.{hint}")
        first = levels.index(label)
        levels = (label, *levels[:first], *levels[first + 1 :])
        codes = np.where(codes == first, 0, codes + (codes < first))
    return Factor(node.text, levels, codes)


def require_seen(factor: Factor, frame: Frame, node: Node) -> None:
    seen = np.bincount(factor.codes, frame.weights) > 0
    if not seen.all():
        row = int(seen[factor.codes].argmin())
        finding = f"'{factor.name}' is '{factor.levels[factor.codes[row]]}'"
        frame.refuse(row, finding, "the data to fit has no row with that level.", node)


def build_design(terms: Terms, frame: Frame, node: Node, notices: list[Notice]) -> Design:
    variables = dict.fromkeys(itertools.chain(*terms.terms))
    plan, baseline_term = _code(terms, {v: _evaluate(v, frame, notices) for v in variables})
    width = sum(math.prod(map(len, blocks)) for blocks in plan.values())
    if width > limits.PARAMETERS or width * frame.rows > limits.DESIGN_CELLS:
        detail = (
            f"The formula needs {width:,} coefficients on {frame.rows:,} rows; the limits are"
            f" {limits.PARAMETERS:,} coefficients and {limits.DESIGN_CELLS:,} cells. A factor with"
            " many levels can be a group term, such as (1 | g)."
        )
        raise node.error("design_too_large", detail, TooLargeError)

    names, owners, matrix = list[str](), list[Term](), np.ones((width, frame.rows))
    for term, blocks in plan.items():
        for backwards in itertools.product(*blocks[::-1]):  # the first variable varies fastest
            column = matrix[len(names)]
            names.append(":".join(name for name, _ in backwards[::-1]))
            owners.append(term)
            for count, (_, part) in enumerate(backwards):
                column *= part[0] == part[1] if isinstance(part, tuple) else part
                if count:
                    frame.require_size(column, f"'{names[-1]}'", node)
    offsets = [ColumnTranslator(frame).finite(offset) for offset in terms.offsets]
    baseline = [j for j, term in enumerate(owners) if term == baseline_term]
    offset = np.sum(offsets, axis=0) if offsets else None
    return Design(names, owners, matrix, offset, frame.weights, baseline)


def _code(
    terms: Terms, values: dict[Variable, Factor | Block]
) -> tuple[dict[Term, list[Block]], Term | None]:
    """Each term's blocks, and the term whose columns add up to 1, if there is one.

    A factor drops its first level where an earlier term contains the rest of its own term. With no
    intercept, the first factor keeps every level.
    """
    has_baseline = terms.intercept is not False
    plan: dict[Term, list[Block]] = {(): [[("Intercept", np.ones(1))]]} if has_baseline else {}
    baseline: Term | None = () if has_baseline else None
    earlier: list[set[Variable]] = [set()]
    for term in terms.terms:
        plan[term] = []
        for variable in term:
            value = values[variable]
            if isinstance(value, Factor):
                margin = set(term) - {variable}
                value = _indicators(value, has_baseline and any(margin <= t for t in earlier))
                if not has_baseline:
                    has_baseline, baseline = True, term if len(term) == 1 else None
            plan[term].append(value)
        earlier.append(set(term))
    return plan, baseline


def _indicators(factor: Factor, contrasts: bool) -> Block:
    mark = "T." if contrasts else ""
    levels = list(enumerate(factor.levels))[contrasts:]
    return [(f"{factor.name}[{mark}{level}]", (factor.codes, code)) for code, level in levels]


def _evaluate(variable: Variable, frame: Frame, notices: list[Notice]) -> Factor | Block:
    node = variable.node
    if node.is_call("poly"):
        return _orthogonal_polynomials(variable, frame)
    if not (node.is_call(*FACTOR_CALLS) or (node.kind == "name" and frame[node.word].is_factor)):
        return [(variable.name, ColumnTranslator(frame).finite(node))]
    factor = factor_of(variable, frame)
    require_seen(factor, frame, node)
    if len(factor.levels) < 2:
        detail = f"'{factor.name}' is '{factor.levels[0]}' in every row used. Leave the term out."
        raise node.error("constant_column", detail)
    if node.kind == "name" and looks_numeric(factor.levels):
        message = (
            f"Column '{node.word}' holds numbers in quotes, so it is a factor with"
            f" {len(factor.levels)} levels. For a slope, send them without quotes."
        )
        notices.append(Notice("numbers_as_text", message))
    return factor


def _orthogonal_polynomials(variable: Variable, frame: Frame) -> Block:
    """R's basis: orthonormal over the fitted rows, by the three-term recurrence."""
    node = variable.node
    if len(node.children) != 2:
        raise node.error("wrong_argument_count", "Write poly(column, degree).")
    x, degree = ColumnTranslator(frame).finite(node.children[0]), read_number(node.children[1])
    most = min(len(np.unique(x[frame.fitted])) - 1, 50)
    if not (degree.is_integer() and 1 <= degree <= most):
        detail = f"The degree must be a whole number from 1 to {most}, the most these values allow."
        raise node.children[1].error("bad_degree", detail)
    x = (x - frame.mean(x)) / frame.spread(x)
    basis = [np.full(frame.rows, frame.n**-0.5)]
    for _ in range(int(degree)):
        column = x * basis[-1]
        for earlier in basis[::-1]:
            column -= (column * frame.weights) @ earlier * earlier
        basis.append(column / np.sqrt(column**2 @ frame.weights))
    return [(f"{variable.name}[{power}]", basis[power]) for power in range(1, len(basis))]
