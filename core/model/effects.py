"""Which of a statement's indexed parameters are group effects, to be integrated out."""

from core.errors import InputError, suggest
from core.language.syntax import Node
from core.model.design import require_seen
from core.model.parameters import Parameters

_NOT_A_POPULATION = ("dirichlet", "flat", "half_flat")


def choose_effects(body: Node, parameters: Parameters) -> None:
    draft, priors = parameters.draft, parameters.priors
    eligible = [
        name
        for name in parameters.indexed_by
        if name in priors and priors[name].word not in _NOT_A_POPULATION
    ]
    chosen = draft.spec.group_effects
    if chosen is None:
        scaled = _scaled(body, parameters) if eligible else set()
        chosen = [name for name in eligible if name in scaled or _used(priors[name], parameters)]
    for name in chosen:
        if name not in eligible:
            detail = (
                "A group effect is an indexed parameter whose levels share a prior such as"
                f" normal(mu, tau); '{name}' is not.{suggest(name, eligible)}"
            )
            raise InputError("unknown_parameter", detail, (*draft.path, "group_effects"))
    for name, factor in parameters.indexed_by.items():
        if name in chosen:
            draft.effects[name] = parameters.positions[name][:, None]
        else:
            require_seen(factor, draft.frame, parameters.first_use[name])


def _used(node: Node, parameters: Parameters) -> set[str]:
    names = {each.word for each in node.walk() if each.kind in ("name", "index")}
    return names & parameters.meanings.keys()


def _scaled(body: Node, parameters: Parameters) -> set[str]:
    """The indexed parameters multiplied by a scale: parameters alone, with no column or index."""

    def is_scale(node: Node) -> bool:
        has_column = any(name in parameters.frame.table for name in node.names())
        return not has_column and bool(_used(node, parameters))

    scaled = set()
    for node in body.walk():
        factors = _factors(node)
        if len(factors) > 1 and any(map(is_scale, factors)):
            scaled |= {factor.word for factor in factors if factor.kind == "index"}
    return scaled


def _factors(node: Node) -> list[Node]:
    if node.kind in ("group", "sign") or node.is_chain("*", "/"):
        return [factor for child in node.children for factor in _factors(child)]
    return [node]
