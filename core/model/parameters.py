"""The names in a statement that are not columns. Each becomes a parameter where first used."""

import math
from collections.abc import Callable, Mapping, Set

import numpy as np

from core.algebra import Expr
from core.arrays import Array
from core.errors import InputError, suggest
from core.kernel.predictor import Lookup, Predictor
from core.kernel.summary import design_root
from core.language.parser import COMPARISONS
from core.language.syntax import Node
from core.language.translate import Value
from core.model.columns import ColumnTranslator, unknown_column
from core.model.defaults import WIDTH, Guess, normal_prior
from core.model.design import Factor
from core.model.draft import Draft, Shape, Slot
from core.model.response import Response, add_cuts


class Parameters(ColumnTranslator):
    """Translates expressions of columns and parameters."""

    def __init__(self, draft: Draft, declared: Set[str], priors: Mapping[str, Node]) -> None:
        super().__init__(draft.frame)
        self.draft, self.declared, self.priors = draft, declared, priors
        self.guesses: dict[str, Guess] = {}  # for the bare arguments
        self.positions: dict[str, Array] = {}
        self.first_use: dict[str, Node] = {}
        self.indexed_by: dict[str, Factor] = {}
        self.meanings: dict[str, Expr] = {}  # of all but weights and cut points
        self.arguments: dict[Node, Expr] = {}
        self.bound: dict[bytes, tuple[Expr, ...]] = {}  # the symbols of data, by its fingerprint
        self.moved: dict[str, Array] = {}  # columns with their zeros moved aside: see `gaps`
        self._undefined: list[tuple[Node, Array]] = []

    def is_free(self, node: Node) -> bool:
        """Whether the node is a name that neither a column nor a constant has."""
        taken = node.word in self.frame.table or (node.word == "pi" and "pi" not in self.declared)
        return node.kind in ("name", "index") and not taken

    def is_simplex(self, name: str) -> bool:
        return name in self.priors and self.priors[name].word == "dirichlet"

    def argument(self, node: Node) -> Expr:
        self.arguments[node] = self.draft.inputs.collect(self.expression(node))
        return self.arguments[node]

    def forget_arguments(self) -> None:
        self.arguments.clear()
        self._undefined.clear()

    def weights(self, node: Node, count: int) -> tuple[Expr, ...]:
        return self._vector(node, count, lambda: self.draft.add_weights(node.word, count))

    def cuts(self, node: Node, response: Response, link: str) -> tuple[Expr, ...]:
        def add() -> Array:
            cuts = add_cuts(self.draft, node.word, response, link)
            key, text = self.draft.given_prior(node.word) or (node.word, normal_prior(0, WIDTH))
            self.draft.slots.append(Slot(key, cuts, text, "ordered"))
            return cuts

        return self._vector(node, len(response.levels or ()) - 1, add)

    def finish(self) -> None:
        """Adds the parameters that only priors use, and gives each its slot."""
        keys_of: dict[str, list[str]] = {}
        for key in self.priors:
            keys_of.setdefault(key.partition("[")[0], []).append(key)
        while pending := [name for name in self.positions if name in keys_of]:
            for key in (key for name in pending for key in keys_of.pop(name)):
                arguments = map(self.expression, self.priors[key].children)
                self.draft.prior_arguments[key] = tuple(arguments)
        for node, values in self._undefined:
            cure = "it must be a number. Correct the row or leave it out."
            self.frame.require(~np.isnan(values), values, f"'{node.text}'", cure, node)
        for name in self.meanings:
            self._add_slots(name)
        for name in sorted({name for each in self.arguments.values() for name in each.symbols}):
            source = self.draft.inputs[name]
            if isinstance(source, Predictor) and source.dense is not None:
                root = design_root(source.dense, self.frame.weights)
                self.draft.roots.append((source.columns, root))

    def value(self, node: Node) -> Value:
        value = super().value(node)
        if node.children and not isinstance(value, Expr) and np.isnan(value).any():
            self._undefined.append((node, np.broadcast_to(value, self.frame.rows)))
        return value

    def name(self, node: Node) -> Value:
        name = node.word
        if name in self.moved:
            return self.moved[name]
        if not self._is_parameter(name):
            return super().name(node)
        if name not in self.positions:
            (position,) = self._register(node, self.draft.add([name], start=self._start(name)))
            self.meanings[name] = self.draft.scalar(position)
        if name in self.indexed_by or name not in self.meanings:
            raise self._used_two_ways(node)
        return self.meanings[name]

    def special(self, node: Node) -> Value | None:
        if node.kind == "index":
            return self._indexed(node)
        if self.moved and node.is_chain(*COMPARISONS):  # (dose == 0) asks about the data as sent
            moved, self.moved = self.moved, {}
            value, self.moved = self.value(node), moved
            return value
        return super().special(node)

    def symbolic(self, value: Value) -> Expr:
        """Equal data gets one symbol, so that the algebra sees the same x twice in x / (k + x)."""
        if not (isinstance(value, np.ndarray) and value.ndim):
            return super().symbolic(value)
        inputs, sample = self.draft.inputs, _fingerprint(value)
        alike = self.bound.get(sample, ())
        for known in alike:
            if inputs[known.name] is value or np.array_equal(inputs.data(known), value, True):
                return known
        self.bound[sample] = (*alike, inputs.bind(value))
        return self.bound[sample][-1]

    def unknown(self, node: Node) -> Exception:
        hint = suggest(node.word, [*self.frame.table.names, *sorted(self.declared), *self.guesses])
        detail = (
            f"'{node.word}' is neither a column nor a declared parameter.{hint} To estimate it,"
            " list it in 'parameters', or give it a prior, a start or bounds."
        )
        return node.error("unknown_name", detail)

    def _is_parameter(self, name: str) -> bool:
        return name in self.declared or name in self.guesses

    def _start(self, name: str) -> float:
        return self.guesses[name].start if name in self.guesses else math.nan

    def _indexed(self, node: Node) -> Expr:
        name, by = node.word, node.children[0].bare
        if by.kind != "name" or name in self.frame.table:
            detail = (
                "An index is a parameter followed by a column, as in a[school], for one parameter"
                " per level. Name single parameters b1, b2, and so on."
            )
            raise node.error("bad_index", detail)
        if not self._is_parameter(name):
            raise self.unknown(node)
        if by.word not in self.frame.table:
            raise unknown_column(by, self.frame.table)
        if name not in self.positions:
            factor = self.indexed_by[name] = Factor(by.word, *self.frame[by.word].levels)
            lookup = Lookup(self._register(node, self._add_levels(node, factor))[factor.codes])
            predictor = Predictor(self.frame.rows, lookups=(lookup,))
            self.meanings[name] = self.draft.inputs.bind(predictor)
        if name not in self.indexed_by or self.indexed_by[name].name != by.word:
            raise self._used_two_ways(node)
        return self.meanings[name]

    def _add_levels(self, node: Node, factor: Factor) -> Array:
        name, count = node.word, len(factor.levels)
        if not self.is_simplex(name):
            names = [f"{name}[{level}]" for level in factor.levels]
            return self.draft.add(names, start=self._start(name), aliases=[name])
        if count < 2:
            raise node.error("bad_prior", f"'{node.text}' has one level, too few for a dirichlet.")
        return self.draft.add_vector(name, factor.levels, "simplex", np.full(count, 1 / count))

    def _vector(self, node: Node, count: int, add: Callable[[], Array]) -> tuple[Expr, ...]:
        if node.word not in self.positions:
            self._register(node, add())
        if node.word in self.meanings or len(self.positions[node.word]) != count:
            raise self._used_two_ways(node)
        return tuple(map(self.draft.scalar, self.positions[node.word]))

    def _register(self, node: Node, positions: Array) -> Array:
        self.positions[node.word], self.first_use[node.word] = positions, node
        return positions

    def _used_two_ways(self, node: Node) -> InputError:
        earlier = self.first_use[node.word].text
        detail = f"'{node.text}' clashes with the earlier '{earlier}'. Use another name."
        return node.error("name_clash", detail)

    def _add_slots(self, name: str) -> None:
        draft, positions = self.draft, self.positions[name]
        default = self.guesses[name].prior if name in self.guesses else None
        if name not in self.indexed_by:
            draft.add_slot(positions[0], default)
            return
        key, text = draft.given_prior(name) or (name, default)
        codes, simplex = self.indexed_by[name].codes, self.is_simplex(name)
        own = np.array([not simplex and draft.names[i] in self.priors for i in positions.tolist()])
        for level in np.flatnonzero(own):
            draft.add_slot(positions[level], None, rows=np.where(codes == level, 0, -1))
        if not own.all():
            shape: Shape = "simplex" if simplex else "free"
            rows = np.where(own[codes], -1, (np.cumsum(~own) - 1)[codes])
            draft.slots.append(Slot(key, positions[~own], text, shape, rows=rows))


def _fingerprint(values: Array) -> bytes:
    """A few rows, and the sum, which tells most indicators of rare levels apart."""
    with np.errstate(all="ignore"):
        return values[:: len(values) // 64 + 1].tobytes() + values.sum().tobytes()
