"""Every distribution, defined once, for likelihoods and priors alike."""

from core.distributions.continuous import CONTINUOUS
from core.distributions.discrete import DISCRETE
from core.distributions.family import Family
from core.errors import suggest
from core.language.syntax import Node

FAMILIES: dict[str, Family] = {family.name: family for family in (*CONTINUOUS, *DISCRETE)}


def family_of(call: Node) -> Family:
    """The family that a call such as `normal(mu, 1)` names, its arguments counted."""
    if call.kind != "call":
        detail = f"Expected a distribution such as 'normal(mu, sigma)', but found '{call.text}'."
        raise call.error("syntax_error", detail)
    family = FAMILIES.get("normal" if call.word == "gaussian" else call.word)
    if family is None:
        hint = suggest(call.word, [*FAMILIES, "mixture", "dirichlet"])
        detail = f"'{call.word}' is not a distribution that can stand here.{hint}"
        raise call.error("unknown_distribution", detail)
    wanted, given = len(family.arguments), len(call.children)
    if given < wanted or (given > wanted and not family.variadic):
        detail = f"{family.signature} takes {wanted} argument(s), but '{call.text}' has {given}."
        raise call.error("wrong_argument_count", detail)
    return family
