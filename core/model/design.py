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
from core.model.terms import Term, Terms, Variable
from core.table import Column, looks_numeric


class Factor(NamedTuple):
    name: str
    levels: tuple[str, ...]
    codes: Array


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
    def root(self) -> Array:
        return design_root(self.matrix, self.weights)

    @cached_property
    def lower_order(self) -> Array:
        """Whether column i is of lower order than column j, as the intercept and x are than x²."""
        distinct = {term: k for k, term in enumerate(dict.fromkeys(self.terms))}
        ranks = [(_sources(term), _degree(term)) for term in distinct]
        below = np.array([[a[1] < b[1] and a[0] <= b[0] for b in ranks] for a in ranks])
        owners = [distinct[term] for term in self.terms]
        lower = below[np.ix_(owners, owners)]
        lower[self.baseline] = True
        lower[:, self.baseline] = False
        return lower

    @cached_property
    def centring(self) -> tuple[Array, Array]:
        """A with X β = C (A β), and the root-mean-square of each column of C.

        C holds each column less its regression on those of lower order. So C, and the coefficients
        A β, stay the same when a variable's origin moves.
        """
        lengths = np.linalg.norm(self.root, axis=0)
        recipe = np.eye(len(self.names))
        patterns, pattern_of = np.unique(self.lower_order, axis=1, return_inverse=True)
        for k, pattern in enumerate(patterns.T):
            lower, own = pattern & (lengths > 0), pattern_of.ravel() == k
            unit = self.root[:, lower] / lengths[lower]
            slopes = np.linalg.lstsq(unit, self.root[:, own], rcond=1e-12)[0]
            recipe[np.ix_(lower, own)] = -slopes / lengths[lower, None]
        sizes = np.linalg.norm(self.root @ recipe, axis=0)
        sizes = np.where(sizes > 1e-11 * lengths, sizes, np.where(lengths > 0, lengths, 1))
        return np.linalg.inv(recipe), sizes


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
    if node.is_call("C", "factor"):
        if len(node.children) not in (1, 2):
            raise node.error("wrong_argument_count", "Write C(column) or C(column, 'baseline').")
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
    values = {
        variable: _evaluate(variable, frame, notices)
        for variable in dict.fromkeys(itertools.chain(*terms.terms))
    }
    has_baseline = terms.intercept is not False
    plan: list[tuple[Term, list[Block]]] = []
    baseline_term: Term | None = () if has_baseline else None
    for position, term in enumerate(terms.terms):
        blocks = []
        for variable in term:
            value = values[variable]
            if not isinstance(value, Factor):
                blocks.append(value)
                continue
            margin = set(term) - {variable}
            contrasts = not margin or any(margin <= set(t) for t in terms.terms[:position])
            if not has_baseline:
                contrasts, has_baseline = False, True
                baseline_term = term if len(term) == 1 else None
            blocks.append(_indicators(value, contrasts))
        plan.append((term, blocks))
    if terms.intercept is not False:
        plan.insert(0, ((), [[("Intercept", np.ones(1))]]))

    width = sum(math.prod(map(len, blocks)) for _, blocks in plan)
    if width > limits.PARAMETERS or width * frame.rows > limits.DESIGN_CELLS:
        detail = (
            f"The formula needs {width:,} coefficients on {frame.rows:,} rows; the limits are"
            f" {limits.PARAMETERS:,} coefficients and {limits.DESIGN_CELLS:,} cells. A factor with"
            " many levels can be a group term, such as (1 | g)."
        )
        raise node.error("design_too_large", detail, TooLargeError)

    names, owners, matrix = list[str](), list[Term](), np.ones((width, frame.rows))
    for term, blocks in plan:
        for backwards in itertools.product(*blocks[::-1]):  # the first variable varies fastest
            for _, part in backwards:
                with np.errstate(all="ignore"):
                    matrix[len(names)] *= part[0] == part[1] if isinstance(part, tuple) else part
            names.append(":".join(name for name, _ in backwards[::-1]))
            owners.append(term)
            size = np.abs(matrix[len(names) - 1])
            cure = "its square must be a finite number too. Rescale it."
            frame.require(size < 1e150, size, f"the size of '{names[-1]}'", cure, node)
    offsets = [ColumnTranslator(frame).finite(offset) for offset in terms.offsets]
    baseline = [j for j, term in enumerate(owners) if term == baseline_term]
    offset = np.sum(offsets, axis=0) if offsets else None
    return Design(names, owners, matrix, offset, frame.weights, baseline)


# Named columns. An indicator stays a pair of codes and a level until it is needed.
Block = list[tuple[str, Array | tuple[Array, int]]]


def _indicators(factor: Factor, contrasts: bool) -> Block:
    mark = "T." if contrasts else ""
    levels = list(enumerate(factor.levels))[contrasts:]
    return [(f"{factor.name}[{mark}{level}]", (factor.codes, code)) for code, level in levels]


def _evaluate(variable: Variable, frame: Frame, notices: list[Notice]) -> Factor | Block:
    node = variable.node
    if node.is_call("poly"):
        return _orthogonal_polynomials(variable, frame)
    if not (node.is_call("C", "factor") or (node.kind == "name" and frame[node.word].is_factor)):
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
        detail = f"The degree must be a whole number from 1 to {most}, below the count of distinct values."
        raise node.children[1].error("bad_degree", detail)
    x = (x - frame.mean(x)) / frame.spread(x)
    basis = [np.full(frame.rows, frame.n**-0.5)]
    for _ in range(int(degree)):
        column = x * basis[-1]
        for earlier in basis[::-1]:
            column -= (column * frame.weights) @ earlier * earlier
        basis.append(column / np.sqrt(column**2 @ frame.weights))
    return [(f"{variable.name}[{power}]", basis[power]) for power in range(1, len(basis))]
