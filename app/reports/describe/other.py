"""The report of an endpoint that has none of its own: the answer's fields, as a table."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

from app.reports.content import Finding, Report, Section
from app.reports.describe.wording import ABSENT, MOST_ROWS, Json, cautions, table


def listing(path: str, answer: Json) -> Report:
    fields = {name: value for name, value in answer.items() if name != "warnings"}
    rows = list(islice(_leaves(fields, ""), MOST_ROWS + 1))
    note = "The JSON answer has further fields." if len(rows) > MOST_ROWS else ""
    tables = table("Fields", ["Field", "Value"], rows[:MOST_ROWS], list, text=(0, 1), note=note)
    first = [f"{name} is {value}" for name, value in rows[:1]]
    return Report(
        f"Answer of {path}",
        [Finding(f"{each}.", sure=fields.get("converged", True)) for each in first],
        cautions(answer.get("warnings", [])),
        sections=[Section("Answer", tables)],
    )


def _leaves(value: Any, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _leaves(each, f"{name}.{key}" if name else key)
    elif isinstance(value, list):
        for position, each in enumerate(value):
            yield from _leaves(each, f"{name}[{position}]")
    else:
        yield (
            name,
            value if isinstance(value, str) else ABSENT if value is None else json.dumps(value),
        )
