"""A likelihood statement, or a row's log density, read and made into the law of a response."""

from collections.abc import Iterator

from core import limits
from core.algebra import Expr
from core.distributions import family_of
from core.distributions.family import Family
from core.distributions.law import Law, Mixture, Single
from core.errors import InputError, Notice, Path, TooLargeError, suggest
from core.language.constants import parse_call
from core.language.parser import parse_kept, parse_relation
from core.language.syntax import Node
from core.model.defaults import guess
from core.model.draft import Draft
from core.model.effects import choose_effects
from core.model.gaps import close_gaps
from core.model.parameters import Parameters
from core.model.response import Response, read_response, response_column
from core.model.spec import ModelSpec
from core.model.symmetry import exchangeable_units
from core.table import Table

Place = tuple[int, int]  # k of K


class Statement:
    """Reads the text at once, so that `columns` is known before any row is chosen."""

    def __init__(self, spec: ModelSpec, table: Table, path: Path) -> None:
        self.response: Node | None = None
        if spec.likelihood is None:
            self.body = parse_kept(spec.log_likelihood or "", (*path, "log_likelihood"))
        else:
            example = "y ~ normal(mu, sigma)"
            self.response, body = parse_relation(spec.likelihood, (*path, "likelihood"), example)
            self.body = body.bare
        self.priors = {
            key: parse_call(text, (*path, "priors", key), keep=True)
            for key, text in spec.priors.items()
        }
        self.declared = _declared(spec, table, path)

        trees = [self.body, *self.priors.values()]
        self.outcome = response_column(self.response, trees, table) if self.response else None
        names = [name for tree in [*trees, self.response] if tree for name in tree.names()]
        self.columns = [name for name in names if name in table and name != self.outcome]

    def build(self, draft: Draft) -> tuple[Response | None, Law | Expr]:
        parameters, response = Parameters(draft, self.declared, self.priors), None
        if self.response and self.outcome is not None:
            family = family_of(next(_calls(self.body, plain=True))[0])
            response = read_response(self.response, self.outcome, family.name, draft)
            self._find_bare(parameters, response)

        def translate() -> Law | Expr:
            parameters.forget_arguments()
            if response is None:
                return parameters.argument(self.body)
            return _law(self.body, parameters, response)

        law = translate()
        if close_gaps(parameters):
            law = translate()
        parameters.finish()
        for name in draft.spec.parameters:
            if name not in parameters.positions:
                detail = f"'{name}' is not used in the model.{suggest(name, parameters.positions)}"
                raise InputError("unknown_parameter", detail, (*draft.path, "parameters"))
        choose_effects(self.body, parameters)
        draft.exchangeable += exchangeable_units(self.body, parameters.positions)
        return response, law

    def _find_bare(self, parameters: Parameters, response: Response) -> None:
        """A name that is a whole argument is a parameter, with a default prior and a start."""
        frame = parameters.frame
        columns = {name.casefold(): name for name in frame.table.names}
        for call, place in _calls(self.body):
            is_mixture = call.is_call("mixture")
            for position, child in enumerate(call.children[:1] if is_mixture else call.children):
                node = child.bare
                role = "probability" if is_mixture else family_of(call).argument(position).role
                declared = node.word in self.declared
                if not parameters.is_free(node) or (role == "trials" and not declared):
                    continue  # an unknown count of trials is a misspelt column
                at = (position - 1, len(call.children) - 1) if role == "cut" else place
                parameters.guesses.setdefault(node.word, guess(role, response.values, frame, at))
                if not declared and (column := columns.get(node.word.casefold())):
                    message = f"'{node.word}' is taken as a parameter, not as column '{column}'."
                    parameters.draft.notices.append(Notice("parameter_like_column", message))


def _declared(spec: ModelSpec, table: Table, path: Path) -> set[str]:
    declared = set()
    for option in ("parameters", "priors", "start", "bounds"):
        for key in getattr(spec, option):
            declared.add(name := key.partition("[")[0])
            if name in table:
                detail = f"'{name}' is a column, so it cannot be a parameter too. Rename one."
                raise InputError("name_clash", detail, (*path, option))
    return declared


def _calls(call: Node, place: Place = (0, 1), plain: bool = False) -> Iterator[tuple[Node, Place]]:
    """The distributions in a statement, each with its place; with `plain`, without the mixtures."""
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
    if not plain:
        yield call, (0, 1)
    for k, component in enumerate(components):
        yield from _calls(component.bare, (k, len(components)), plain)


def _law(call: Node, parameters: Parameters, response: Response) -> Law:
    if call.is_call("mixture"):
        weights = _weights(call.children[0].bare, len(call.children) - 1, parameters)
        components = tuple(_law(child.bare, parameters, response) for child in call.children[1:])
        if len({component.discrete for component in components}) > 1:
            detail = "A mixture cannot add counts to densities. Use components of one kind."
            raise call.error("bad_mixture", detail)
        return Mixture(weights, components)
    family = family_of(call)
    if not family.proper:
        raise call.error("improper_likelihood", f"{family.signature} can only be a prior.")
    if family.variadic:
        return Single(family, _by_level(call, family, parameters, response))
    return Single(family, tuple(map(parameters.argument, call.children)))


def _by_level(
    call: Node, family: Family, parameters: Parameters, response: Response
) -> tuple[Expr, ...]:
    """The arguments of an ordinal or a categorical. One name may stand for all cut points."""
    if response.levels is None:
        detail = f"'{family.name}' can be mixed only with other distributions of levels."
        raise call.error("bad_mixture", detail)
    first, last, count = call.children[0], call.children[-1].bare, len(response.levels)
    one_name = len(call.children) == 2 and last.kind == "name" and parameters.is_free(last)
    if family.name != "categorical" and one_name:
        link = family.name.partition("_")[2] or "logit"
        return parameters.argument(first), *parameters.cuts(last, response, link)
    if len(call.children) != count:
        detail = f"The response has {count} levels, so {family.signature} needs {count} arguments."
        raise call.error("wrong_argument_count", detail)
    return tuple(map(parameters.argument, call.children))


def _weights(node: Node, count: int, parameters: Parameters) -> tuple[Expr, ...]:
    if count == 2 and not parameters.is_simplex(node.word):
        weight = parameters.argument(node)
        return weight, 1 - weight
    if node.kind != "name" or not parameters.is_free(node):
        detail = f"The weights of {count} components are one name, which stands for a simplex."
        raise node.error("bad_mixture", detail)
    return parameters.weights(node, count)
