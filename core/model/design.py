"""From terms to the columns of a design matrix, coded as R codes them."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from core import limits
from core.arrays import Array
from core.errors import Notice, TooLargeError, suggest
from core.kernel.columns import Columns, Dense, stack
from core.kernel.summary import Summary, design_root, summarise
from core.kernel.tiles import by_column
from core.language.constants import read_number, write_number
from core.language.syntax import Node
from core.model.centring import (
    centred_product,
    highest_degree,
    lower_order,
    orthogonal_powers,
    residual_recipe,
)
from core.model.columns import ColumnTranslator, unknown_column
from core.model.frame import Frame
from core.model.terms import FACTOR_CALLS, Term, Terms, Variable
from core.table import Column, looks_numeric


class Factor(NamedTuple):
    name: str
    levels: tuple[str, ...]
    codes: Array


# One variable's share of a column. An indicator stays a pair of codes and a level until needed.
Part = Array | tuple[Array, int]
Block = list[tuple[str, Part]]  # a variable's parts, by name


@dataclass(frozen=True)
class Design:
    frame: Frame
    names: list[str]
    terms: list[Term]  # of each column; the intercept's is empty
    parts: list[tuple[Part, ...]]  # of each column, one for each variable of its term
    dense: Dense  # columns × rows
    offset: Array | None
    # The columns that add up to 1 in every row: the intercept, or else a factor's indicators.
    baseline: list[int]
    response: Array | None  # summed beside a long design, since a second pass is dear
    ahead: Summary | None = None  # of these very columns, from before they were checked

    @property
    def matrix(self) -> Array:
        return np.asarray(self.dense)

    @cached_property
    def mean_offset(self) -> float:
        return 0.0 if self.offset is None else self.frame.mean(self.offset)

    @cached_property
    def summary(self) -> Summary | None:
        if not self.frame.plain:
            return None
        summary = self.ahead and self.ahead._replace(dense=self.dense)
        if not summary and isinstance(self.dense, Columns) and self.response is not None:
            summary = summarise(self.dense, self.response, self.terms[0] == ())
        return summary or Summary(self.dense, design_root(self.dense, self.frame.weights))

    @cached_property
    def root(self) -> Array:
        return self.summary.root if self.summary else design_root(self.dense, self.frame.weights)

    @cached_property
    def lengths(self) -> Array:
        """Each column's root-mean-square, or 1 for a column of zeros."""
        lengths = np.sqrt(np.square(self.root).sum(axis=0))
        return np.where(lengths > 0, lengths, 1)

    @cached_property
    def lower_order(self) -> Array:
        return lower_order(self.terms, self.baseline)

    @cached_property
    def uncentring(self) -> Array:
        """The matrix that makes X into C, whose columns stay the same when an origin moves."""
        return residual_recipe(self.root, self.lower_order)

    @cached_property
    def centring(self) -> Array:
        """A with X β = C (A β). So A β are the coefficients at the means of the variables."""
        return np.linalg.inv(self.uncentring)

    @cached_property
    def sizes(self) -> Array:
        """Each column's root-mean-square with its variables centred, whatever the other terms."""
        if not self.baseline:
            return self.lengths
        sizes = np.sqrt(np.square(self.root[1:]).sum(axis=0))  # what the first column leaves
        known = (sizes > 1e-3 * self.lengths) & (self.terms[0] == ())
        rest = [j for j in range(len(sizes)) if not (known[j] and self._is_plain(j))]
        sizes[rest] = by_column(self._size, rest, self.frame.rows)
        return np.where(np.isfinite(sizes) & (sizes > 0), sizes, self.lengths)

    def _is_plain(self, j: int) -> bool:
        return len(self.terms[j]) == 1 and _is_whole(self.terms[j][0], self.parts[j][0])

    def _size(self, j: int) -> float:
        frame = self.frame
        factors: list[Any] = [
            frame.centred(_values(part))
            if _is_whole(each, part)
            else centred_product(each.node, frame)
            for each, part in zip(self.terms[j], self.parts[j], strict=False)
        ]
        column: Array = reduce(np.multiply, factors or [1.0])
        return self.frame.size(column) if np.ndim(column) else float(abs(column))


def _is_whole(variable: Variable, part: Part) -> bool:
    """Whether it is centred as it stands, and not factor by factor."""
    return isinstance(part, tuple) or variable.node.kind == "name" or variable.node.is_call("poly")


def _values(part: Part) -> Array:
    return (part[0] == part[1]).view(np.int8) if isinstance(part, tuple) else part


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


def build_design(
    terms: Terms, frame: Frame, node: Node, notices: list[Notice], response: Array | None = None
) -> Design:
    variables = terms.variables
    values = by_column(lambda variable: _evaluate(variable, frame), variables, frame.rows)
    for variable, value in zip(variables, values, strict=True):
        if (
            isinstance(value, Factor)
            and variable.node.kind == "name"
            and looks_numeric(value.levels)
        ):
            message = (
                f"Column '{value.name}' holds numbers in quotes, so it is a factor with"
                f" {len(value.levels)} levels. For a slope, send them without quotes."
            )
            notices.append(Notice("numbers_as_text", message))
    plan, baseline_term = _code(terms, dict(zip(variables, values, strict=True)))
    width = sum(math.prod(map(len, blocks)) for blocks in plan.values())
    if width > limits.PARAMETERS or width * frame.rows > limits.DESIGN_CELLS:
        detail = (
            f"The formula needs {width:,} coefficients on {frame.rows:,} rows; the limits are"
            f" {limits.PARAMETERS:,} coefficients and {limits.DESIGN_CELLS:,} cells. A factor with"
            " many levels can be a group term, such as (1 | g)."
        )
        raise node.error("design_too_large", detail, TooLargeError)

    names, owners, parts = list[str](), list[Term](), list[tuple[Part, ...]]()
    for term, blocks in plan.items():
        for backwards in itertools.product(*blocks[::-1]):  # the first variable varies fastest
            labels, own = zip(*backwards[::-1], strict=True)
            names.append(":".join(labels))
            parts.append(own)
            owners.append(term)

    def column(j: int) -> Array:
        values = _values(parts[j][0])
        for part in parts[j][1:]:
            values = values * _values(part)
            if values.dtype == float:
                frame.require_size(values, f"'{names[j]}'", node)
        return values

    dense = stack(by_column(column, range(width), frame.rows), frame.rows)
    offsets = [ColumnTranslator(frame).finite(offset) for offset in terms.offsets]
    baseline = [j for j, term in enumerate(owners) if term == baseline_term]
    offset = np.sum(offsets, axis=0) if offsets else None
    return Design(frame, names, owners, parts, dense, offset, baseline, response)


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


def _evaluate(variable: Variable, frame: Frame) -> Factor | Block:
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
    return factor


def _orthogonal_polynomials(variable: Variable, frame: Frame) -> Block:
    """R's basis: orthonormal over the fitted rows."""
    node = variable.node
    if len(node.children) != 2:
        raise node.error("wrong_argument_count", "Write poly(column, degree).")
    x, degree = ColumnTranslator(frame).finite(node.children[0]), read_number(node.children[1])
    most = highest_degree(x, frame)
    if not (degree.is_integer() and 1 <= degree <= most):
        detail = f"The degree must be a whole number from 1 to {most}, the most these values allow."
        raise node.children[1].error("bad_degree", detail)
    return [
        (f"{variable.name}[{k}]", power / np.sqrt(power**2 @ frame.weights))
        for k, power in enumerate(orthogonal_powers(x, int(degree), frame), 1)
    ]
