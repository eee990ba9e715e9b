"""The findings as Markdown, and their places on the performance page."""

import re
from collections.abc import Iterable, Sequence

from benchmarks.service.cluster import ROOT
from benchmarks.speed.section import Row, Target, figure

PAGE = ROOT / "docs/performance.md"
ABSENT = "–"


def table(records: Iterable[dict[str, str]]) -> str:
    rows = list(records)
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, ["---"] * len(columns), *([r.get(c, ABSENT) for c in columns] for r in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines) if columns else ""


def findings(rows: dict[str, Row]) -> str:
    """A section's table, and then the checks that failed."""
    cells = ({"case": f"`{name}`"} | row.cells for name, row in rows.items())
    doubts = [f"- `{name}`: {doubt}." for name, row in rows.items() for doubt in row.doubts]
    return table(cells) + ("\n\nFailed checks:\n\n" + "\n".join(doubts) if doubts else "")


def verdict(section: str, target: Target, rows: Iterable[Row]) -> dict[str, str]:
    """A case that gave no figure, or failed a check, keeps a target from being met."""
    judged = [row for row in rows if row.measure == target.measure or not row.cells]
    figures = [row.figure for row in judged if row.figure is not None]
    found = target.statistic(figures) if figures else None
    if found is not None and not target.met(found):
        outcome = "**no**"
    elif len(figures) < len(judged) or any(row.doubts for row in judged) or found is None:
        outcome = "**not shown**"
    else:
        outcome = "yes"
    return {
        "section": f"`{section}`",
        "work": target.work,
        "target": target.wording,
        "measured": ABSENT if found is None else figure(found, target.unit),
        "met": outcome,
    }


def block(page: str, name: str) -> re.Match[str]:
    if found := re.search(rf"(?s)(?<=<!-- {name} -->\n).*?(?=<!-- /{name} -->)", page):
        return found
    raise LookupError(f"The page has no markers for {name}.")


def with_block(page: str, name: str, text: str) -> str:
    start, end = block(page, name).span()
    return f"{page[:start]}\n{text}\n\n{page[end:]}"


def with_verdicts(page: str, verdicts: Sequence[dict[str, str]], order: Sequence[str]) -> str:
    """Replace these sections' lines in the table of targets, and keep the others'."""
    lines = [line[2:-2].split(" | ") for line in block(page, "targets")[0].strip().splitlines()]
    old = [dict(zip(lines[0], cells, strict=True)) for cells in lines[2:]]
    renewed = {each["section"] for each in verdicts}
    merged = [*(each for each in old if each["section"] not in renewed), *verdicts]
    ordered = (each for name in order for each in merged if each["section"] == f"`{name}`")
    return with_block(page, "targets", table(ordered))
