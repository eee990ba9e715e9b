"""A likelihood statement, or a row's log density, made into the law of a response."""

import math
from collections.abc import Iterator

import numpy as np

from core import limits
from core.algebra import Expr
from core.arrays import Array
from core.distributions import family_of
from core.distributions.family import Argument
from core.distributions.law import Law, Mixture, Single
from core.errors import InputError, Path, TooLargeError, suggest
from core.kernel.predictor import Lookup, Predictor
from core.kernel.whitening import design_root
from core.language.constants import parse_call, write_call
from core.language.parser import parse, parse_relation
from core.language.syntax import Node
from core.language.translate import Value
from core.model.defaults import WIDTH, Guess, guess, normal_prior
from core.model.design import Factor, require_seen
from core.model.draft import Draft, Shape, Slot
from core.model.frame import ColumnTranslator, unknown_column
from core.model.response import Response, add_cuts, read_response
from core.model.spec import ModelSpec
from core.model.symmetry import exchangeable_units
from core.table import Table


class Statement:
    """Reads the text at once, so that `columns` is known before any row is chosen."""

    def __init__(self, spec: ModelSpec, table: Table, path: Path) -> None:
        self.spec, self.table, self.path = spec, table, path
        self.response: Node | None = None
        if spec.likelihood is None:
            self.body = parse(spec.log_likelihood or "", (*path, "log_likelihood"))
        else:
            example = "y ~ normal(mu, sigma)"
            self.response, body = parse_relation(spec.likelihood, (*path, "likelihood"), example)
            self.body = body.bare
        self.priors = {k: parse_call(text, (*path, "priors", k)) for k, text in spec.priors.items()}
        self.trees = [self.body, *self.priors.values()]
        self.columns = [name for tree in self.trees for name in tree.names() if name in table]

        self.declared: dict[str, Path] = {}
        for option in ("parameters", "priors", "start", "bounds"):
            for key in getattr(spec, option):
                self.declared.setdefault(key.partition("[")[0], (*path, option))
        for name, field in self.declared.items():
            if name in table:
                detail = f"'{name}' is a column, so it cannot be a parameter too. Rename one."
                raise InputError("name_clash", detail, field)

    def build(self, draft: Draft) -> tuple[Response | None, Law | Expr]:
        response = None
        if self.response is not None:
            first = next(_singles(self.body))[0]
            response = read_response(self.response, family_of(first).name, draft)
        builder = _Builder(self, draft, response)
        law = builder.law(self.body) if response else builder.argument(self.body)
        builder.finish()
        return response, law


def _singles(call: Node, place: tuple[int, int] = (0, 1)) -> Iterator[tuple[Node, tuple[int, int]]]:
    """The plain distributions in a statement, each with its place k of K in a mixture."""
    if not call.is_call("mixture"):
        yield call, place
        return
    components = call.children[1:]
    if len(components) < 2:
        detail = "Write mixture(w, A, B, ...): a weight, then two or more distributions."
        raise call.error("wrong_argument_count", detail)
    if len(components) > limits.COMPONENTS:
        detail = f"A mixture may have at most {limits.COMPONENTS} components."
        raise call.error("too_many_components", detail, TooLargeError)
    for k, component in enumerate(components):
        yield from _singles(component.bare, (k, len(components)))


class _Builder(ColumnTranslator):
    """Creates each parameter where the text first uses it."""

    def __init__(self, statement: Statement, draft: Draft, response: Response | None) -> None:
        super().__init__(draft.frame)
        self.statement, self.draft, self.response = statement, draft, response
        self.guesses: dict[str, Guess] = {}
        self.positions: dict[str, Array] = {}
        self.indexed_by: dict[str, Factor] = {}
        self.meanings: dict[str, Expr] = {}
        self.first_use: dict[str, Node] = {}
        self.bare = set(statement.declared)
        for call in statement.body.walk() if response else ():
            if call.is_call("mixture"):
                self.bare |= {each.word for each in call.children[:1] if self._is_bare(each)}
        for call, place in _singles(statement.body) if response else ():
            for position, child in enumerate(call.children):
                self._note_bare(child.bare, family_of(call).argument(position), place)

    def _is_bare(self, node: Node) -> bool:
        return node.kind in ("name", "index") and node.word not in (*self.frame.table.names, "pi")

    def _note_bare(self, node: Node, argument: Argument, place: tuple[int, int]) -> None:
        if argument.role == "trials" and node.word not in self.statement.declared:
            return  # then an unknown name is a misspelt column
        if self._is_bare(node) and self.response:
            self.bare.add(node.word)
            made = guess(argument.role, self.response.values, self.frame, place)
            self.guesses.setdefault(node.word, made)

    def name(self, node: Node) -> Value:
        if node.word not in self.bare:
            return super().name(node)
        if node.word not in self.positions:
            start = self.guesses[node.word].start if node.word in self.guesses else math.nan
            (position,) = self._register(node, self.draft.add([node.word], start=start))
            self.meanings[node.word] = self.draft.scalar(position)
        if node.word in self.indexed_by or node.word not in self.meanings:
            raise self._used_two_ways(node)
        return self.meanings[node.word]

    def special(self, node: Node) -> Value | None:
        if node.kind != "index":
            return super().special(node)
        by = node.children[0]
        if node.word not in self.bare:
            raise self.unknown(node)
        if by.kind != "name" or by.word not in self.frame.table:
            raise unknown_column(by, self.frame.table)
        if node.word not in self.positions:
            factor = self.indexed_by[node.word] = Factor(by.word, *self.frame[by.word].levels)
            names = [f"{node.word}[{level}]" for level in factor.levels]
            prior = self.statement.priors.get(node.word)
            if prior and prior.word == "dirichlet":
                even = np.full(len(names), 1 / len(names))
                positions = self.draft.add_vector(node.word, factor.levels, "simplex", even)
            else:
                start = self.guesses[node.word].start if node.word in self.guesses else math.nan
                positions = self.draft.add(names, start=start, aliases=[node.word])
            lookup = Lookup(self._register(node, positions)[factor.codes])
            predictor = Predictor(self.frame.rows, lookups=(lookup,))
            self.meanings[node.word] = self.draft.inputs.bind(predictor)
        if node.word not in self.indexed_by or self.indexed_by[node.word].name != by.word:
            raise self._used_two_ways(node)
        return self.meanings[node.word]

    def symbolic(self, value: Value) -> Expr:
        if isinstance(value, np.ndarray) and value.ndim:
            return self.draft.inputs.bind(value)
        return super().symbolic(value)

    def unknown(self, node: Node) -> Exception:
        hint = suggest(node.word, [*self.frame.table.names, *self.bare])
        detail = (
            f"'{node.word}' is neither a column nor a declared parameter.{hint} To estimate it,"
            " list it in 'parameters', or give it a prior, a start or bounds."
        )
        return node.error("unknown_name", detail)

    def argument(self, node: Node) -> Expr:
        return self.draft.inputs.collect(self.expression(node))

    def law(self, call: Node) -> Law:
        if call.is_call("mixture"):
            weights = self._weights(call.children[0].bare, len(call.children) - 1)
            components = tuple(self.law(child.bare) for child in call.children[1:])
            if len({component.discrete for component in components}) > 1:
                detail = "A mixture cannot add counts to densities. Use components of one kind."
                raise call.error("bad_mixture", detail)
            return Mixture(weights, components)
        family = family_of(call)
        if not family.proper:
            raise call.error("improper_likelihood", f"{family.signature} can only be a prior.")
        if not family.variadic:
            return Single(family, tuple(map(self.argument, call.children)))
        assert self.response
        levels, last = len(self.response.levels or ()), call.children[-1].bare
        if family.name != "categorical" and len(call.children) == 2 and self._is_bare(last):
            eta = self.argument(call.children[0])
            link = family.name.partition("_")[2] or "logit"
            cuts = self._register(last, add_cuts(self.draft, last.word, self.response, link))
            key, text = self.draft.given_prior(last.word) or (last.word, normal_prior(0, WIDTH))
            self.draft.slots.append(Slot(key, cuts, text, "ordered"))
            return Single(family, (eta, *map(self.draft.scalar, cuts)))
        if len(call.children) != levels:
            detail = (
                f"The response has {levels} levels, so {family.signature} needs {levels} arguments."
            )
            raise call.error("wrong_argument_count", detail)
        return Single(family, tuple(map(self.argument, call.children)))

    def _weights(self, node: Node, count: int) -> tuple[Expr, ...]:
        draft, prior = self.draft, self.statement.priors.get(node.word)
        if count == 2 and not (prior and prior.word == "dirichlet"):
            if self._is_bare(node):
                self.guesses.setdefault(node.word, Guess(0.5, "beta(1, 1)"))
            weight = self.argument(node)
            return weight, 1 - weight
        if node.kind != "name" or not self._is_bare(node):
            detail = f"The weights of {count} components are one name, which stands for a simplex."
            raise node.error("bad_mixture", detail)
        even = np.full(count, 1 / count)
        positions = self._register(
            node, draft.add_vector(node.word, range(1, count + 1), "simplex", even)
        )
        key, text = draft.given_prior(node.word) or (
            node.word,
            write_call("dirichlet", [1] * count),
        )
        draft.slots.append(Slot(key, positions, text, "simplex"))
        return tuple(map(draft.scalar, positions))

    def _register(self, node: Node, positions: Array) -> Array:
        if node.word in self.positions:
            raise self._used_two_ways(node)
        self.positions[node.word], self.first_use[node.word] = positions, node
        return positions

    def _used_two_ways(self, node: Node) -> InputError:
        detail = f"'{node.text}' clashes with the earlier '{self.first_use[node.word].text}'. Use another name."
        return node.error("name_clash", detail)

    def finish(self) -> None:
        """Adds the parameters that only priors use, gives each its slot, and finds the effects."""
        draft, priors = self.draft, self.statement.priors
        pending = list(self.positions)
        while pending:
            name = pending.pop(0)
            known = set(self.positions)
            for key, call in priors.items():
                if key.partition("[")[0] == name:
                    draft.prior_arguments[key] = tuple(map(self.expression, call.children))
            pending += [new for new in self.positions if new not in known]
        for name in self.statement.spec.parameters:
            if name not in self.positions:
                detail = f"'{name}' is not used in the model.{suggest(name, self.positions)}"
                raise InputError("unknown_parameter", detail, (*draft.path, "parameters"))
        for name in self.meanings:
            self._add_slots(name)
        self._choose_effects()
        for predictor in draft.inputs.values():
            if isinstance(predictor, Predictor) and predictor.matrix is not None:
                draft.roots.append(
                    (predictor.columns, design_root(predictor.matrix, self.frame.weights))
                )
        draft.exchangeable += exchangeable_units(self.statement.body, self.positions)

    def _add_slots(self, name: str) -> None:
        draft, positions = self.draft, self.positions[name]
        default = self.guesses[name].prior if name in self.guesses else None
        if name not in self.indexed_by:
            draft.add_slot(positions[0], default)
            return
        key, text = draft.given_prior(name) or (name, default)
        own = np.array([draft.names[position] in draft.spec.priors for position in positions])
        for position in positions[own]:
            draft.add_slot(position, None)
        codes = self.indexed_by[name].codes
        shape: Shape = (
            "simplex"
            if key in self.statement.priors and self.statement.priors[key].word == "dirichlet"
            else "free"
        )
        if not own.all():
            rows = np.where(own[codes], -1, (np.cumsum(~own) - 1)[codes])
            draft.slots.append(Slot(key, positions[~own], text, shape, rows=rows))

    def _choose_effects(self) -> None:
        draft, chosen = self.draft, self.statement.spec.group_effects
        for name in chosen or ():
            if name not in self.indexed_by or name not in self.statement.priors:
                hint = suggest(name, self.indexed_by)
                detail = (
                    f"A group effect is an indexed parameter with a prior; '{name}' is not.{hint}"
                )
                raise InputError("unknown_parameter", detail, (*draft.path, "group_effects"))
        for name, factor in self.indexed_by.items():
            if name in (self._default_effects() if chosen is None else chosen):
                draft.effects[name] = self.positions[name][:, None]
            else:
                require_seen(factor, self.frame, self.first_use[name])

    def _default_effects(self) -> Iterator[str]:
        """Indexed parameters with a hyperprior, or multiplied by a parameter that is not indexed."""

        def parameters(node: Node) -> set[str]:
            return {
                each.word
                for each in node.walk()
                if each.word in self.meanings and each.kind in ("name", "index")
            }

        scaled = set()
        for product in (node for node in self.statement.body.walk() if node.is_chain("*", "/")):
            if any(
                parameters(child) and not parameters(child) & self.indexed_by.keys()
                for child in product.children
            ):
                scaled |= {
                    child.bare.word for child in product.children if child.bare.kind == "index"
                }
        for name in self.indexed_by:
            prior = self.statement.priors.get(name)
            if (
                prior
                and prior.word not in ("dirichlet", "flat", "half_flat")
                and (parameters(prior) or name in scaled)
            ):
                yield name
