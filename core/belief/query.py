"""Marginal, joint and conditional probabilities, and independence."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, product

import numpy as np

from core.belief.factors import Factor, multiply
from core.belief.tables import Joint, Network, Outcome, check_variable, describe, index_states
from core.errors import InputError, Notice, TooLargeError

MAX_JOINT_ENTRIES = 250_000  # rows × variables
INDEPENDENCE_TOLERANCE = 1e-9  # relative, so that rare events can be dependent too


@dataclass(frozen=True)
class Answer:
    marginals: dict[str, dict[str, float]]
    joint: list[Outcome] | None
    independent: bool | None
    evidence_probability: float
    log_evidence_probability: float
    warnings: list[Notice]


def ask(model: Joint | Network, query: Sequence[str], given: Mapping[str, str]) -> Answer:
    """The distribution of the `query` variables, given the states of some others."""
    states = model.states
    if not query:
        raise InputError("invalid_query", "`query` needs at least one variable.", ("query",))
    for index, name in enumerate(query):
        check_variable(name, states, ("query", index))
    query = list(dict.fromkeys(query))
    observed = index_states(given, states, ("given",))
    unknown = [name for name in query if name not in observed and len(states[name]) > 1]
    log_evidence, tables = model.marginals(unknown, observed)
    if log_evidence == -math.inf:
        raise _impossible(model, given, observed)
    log_evidence = min(log_evidence, 0) if given else 0
    tables = {name: table.normalised() for name, table in tables.items()}

    marginals = {}
    for name in query:
        certain = np.arange(len(states[name])) == observed.get(name, 0)
        probabilities = np.exp(tables[name].log_values) if name in tables else 1.0 * certain
        marginals[name] = dict(zip(states[name], probabilities.tolist(), strict=True))

    joint, independent, warnings = None, None, []
    try:
        joint, independent = _joint(model, query, given, observed, tables)
    except TooLargeError as error:
        message = f"`joint` and `independent` are left out; the marginals are exact. {error}"
        warnings.append(Notice("joint_too_large", message))
    if math.exp(log_evidence) == 0:
        message = "`evidence_probability` is positive but rounds to 0; use its logarithm."
        warnings.append(Notice("underflow", message))
    return Answer(marginals, joint, independent, math.exp(log_evidence), log_evidence, warnings)


def _joint(
    model: Joint | Network,
    query: list[str],
    given: Mapping[str, str],
    observed: Mapping[str, int],
    marginals: dict[str, Factor],
) -> tuple[list[Outcome], bool]:
    """The rows of the joint table, and whether it is the product of its marginals."""
    choices = [[given[name]] if name in given else list(model.states[name]) for name in query]
    if len(query) * math.prod(map(len, choices)) > MAX_JOINT_ENTRIES:
        detail = f"The table would pass {MAX_JOINT_ENTRIES:,} entries. Ask about fewer variables."
        raise TooLargeError("joint_too_large", detail, ("query",))
    unknown = list(marginals)
    table = separate = multiply(list(marginals.values())).log_values
    if len(unknown) > 1:
        table = model.joint(unknown, observed).normalised().along(unknown)
    rows = [
        Outcome(dict(zip(query, values, strict=True)), probability)
        for values, probability in zip(
            product(*choices), np.exp(table).ravel().tolist(), strict=True
        )
    ]
    return rows, np.allclose(table, separate, rtol=0, atol=INDEPENDENCE_TOLERANCE)


def _impossible(
    model: Joint | Network, given: Mapping[str, str], observed: Mapping[str, int]
) -> InputError:
    """Name the first condition that the ones before it rule out."""

    def is_impossible(conditions: Mapping[str, int]) -> bool:
        try:
            return model.marginals([], conditions)[0] == -math.inf
        except TooLargeError:  # fewer conditions can leave larger tables
            return False

    last = bisect_left(
        range(len(given)), True, key=lambda k: is_impossible(dict(islice(observed.items(), k + 1)))
    )
    name = list(given)[min(last, len(given) - 1)]
    alone = is_impossible({name: observed[name]})
    context = "" if alone else f" together with {describe(dict(islice(given.items(), last)))}"
    return InputError(
        "impossible_evidence",
        f"{name} = {given[name]} has probability 0{context}, so nothing follows from it. "
        "Check `given`, or soften a probability of 0.",
        ("given", name),
    )
