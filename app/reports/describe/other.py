"""The report of an endpoint that has none of its own: the answer's fields, as a table."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

from app.reports.content import Finding, Report, Section
from app.reports.describe.wording import MOST_ROWS, Json, cautions, clipped, listed, table

# For each, its title and the fields that hold its conclusion.
_ENDPOINTS = {
    "/v1/bayes/elicit": ("Elicited belief", ("prior", "probability")),
    "/v1/probability/query": ("Probability query", ("marginals",)),
    "/v1/likelihood": ("Likelihood", ("log_likelihood",)),
    "/v1/roots": ("Root", ("root",)),
}
_MOST_SAID = 6


def listing(path: str, answer: Json) -> Report:
    title, keys = _ENDPOINTS.get(path, (path, ()))
    fields = {name: value for name, value in answer.items() if name != "warnings"}
    rows = list(islice(_leaves(fields, ""), MOST_ROWS + 1))
    note = "The JSON answer has further fields." if len(rows) > MOST_ROWS else ""
    tables = table("Answer", ["Field", "Value"], rows[:MOST_ROWS], list, text=(0, 1), note=note)
    said = [
        clipped(f"{name} is {value}", 200)
        for name, value in islice(_leaves({key: answer[key] for key in keys}, ""), _MOST_SAID)
    ]
    finding = (
        Finding(f"Result: {listed(said)}.") if said else Finding("No value was found.", sure=False)
    )
    warnings = cautions(answer.get("warnings", []))
    return Report(title, [finding], warnings, sections=[Section("Answer", tables)])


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
