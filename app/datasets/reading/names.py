"""The names of a table's columns."""

import re

import pyarrow as pa

from app.datasets.reading.strings import plain_label, quoted, trimmed
from core.errors import Notice, listed

ROW_NAMES = "row_name"


def name_columns(headings: list[str], notices: list[Notice]) -> list[str]:
    """A distinct name for every column."""
    cleaned = trimmed(pa.array(headings, pa.string())).to_pylist()
    headings = [re.sub(r"\s*\n\s*", " ", plain_label(heading)) for heading in cleaned]
    written, names, changes = set(headings), dict[str, None](), []
    copies: dict[str, int] = {}
    for position, heading in enumerate(headings, 1):
        name = stem = heading or (ROW_NAMES if position == 1 else f"column_{position}")
        while name in names or (name != heading and name in written):
            copies[stem] = copies.get(stem, 1) + 1
            name = f"{stem}_{copies[stem]}"
        names[name] = None
        if name != heading and name != ROW_NAMES:
            changes.append(f"column {position} is {quoted(name)}")
    if changes:
        message = f"Some columns have no name, or the name of an earlier one: {listed(changes)}."
        notices.append(Notice("columns_renamed", message))
    return list(names)
