"""The report of an endpoint that has none of its own: the answer's fields, as a table."""

import json
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from app.reports.content import Finding, Report, Section
from app.reports.describe.warnings import cautions
from app.reports.describe.wording import MOST_ROWS, Json, clipped, listed, table

_MOST_SAID = 6


def _elicited(answer: Json) -> dict[str, Any]:
    return {"the prior": answer["prior"], "the probability": answer["probability"]}


def _marginals(answer: Json) -> dict[str, Any]:
    return {
        f"the probability of {variable} = {state}": value
        for variable, states in answer["marginals"].items()
        for state, value in states.items()
    }


def _root(answer: Json) -> dict[str, Any]:
    return {f"the root in {name}": value for name, value in (answer["root"] or {}).items()}


# For each, its title and the values that are its conclusion.
_ENDPOINTS: dict[str, tuple[str, Callable[[Json], dict[str, Any]]]] = {
    "/v1/bayes/elicit": ("Elicited belief", _elicited),
    "/v1/probability/query": ("Probability query", _marginals),
    "/v1/likelihood": ("Likelihood", lambda x: {"the log-likelihood": x["log_likelihood"]}),
    "/v1/roots": ("Root", _root),
}


def listing(path: str, answer: Json) -> Report:
    title, conclusion = _ENDPOINTS[path]
    fields = {name: value for name, value in answer.items() if name != "warnings"}
    rows = list(islice(_leaves(fields, ""), MOST_ROWS + 1))
    note = "The JSON answer has further fields." if len(rows) > MOST_ROWS else ""
    tables = table("Answer", ["Field", "Value"], rows[:MOST_ROWS], list, text=(0, 1), note=note)
    said = [
        f"{clipped(name, 200)} is {clipped(text, 200)}"
        for what, value in conclusion(answer).items()
        for name, text in _leaves(value, what)
    ]
    finding = Finding(listed(said, _MOST_SAID).replace("the", "The", 1) + ".")
    if not said:
        finding = Finding("No value was found.", "The warnings say why.", sure=False)
    return Report(title, [finding], cautions(answer["warnings"]), [], [Section("Answer", tables)])


def _leaves(value: Any, name: str) -> Iterator[tuple[str, str]]:
    """Each value that is not null, with its place."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _leaves(each, f"{name}[{key}]" if name else key.replace("_", " "))
    elif isinstance(value, list):
        for position, each in enumerate(value):
            yield from _leaves(each, f"{name}[{position}]")
    elif isinstance(value, float):
        yield name, f"{value:.10g}"
    elif value is not None:
        yield name, value if isinstance(value, str) else json.dumps(value)
