"""What a cell looks like, before its column has a type."""

import re
from collections.abc import Sequence

from app.datasets.reading.missing import SPELLINGS

VALUE = re.compile(r"[-−+($€£¥]*[.,]?\d[-+\d.,:/'eETZ\s]*[%)€]?|true|false", re.IGNORECASE)
NOTE = re.compile(r"(?i)#(?!\w)|[*※©]|```|(notes?|sources?|quelle|注|出典|資料) ?\d*[:：)]")
Row = tuple[str, ...]


def is_word(cell: str) -> bool:
    return cell.lower() not in SPELLINGS and not VALUE.fullmatch(cell)


def value_columns(rows: Sequence[Row]) -> list[int]:
    """The positions at which these rows mostly have numbers, dates or booleans."""
    found = []
    for position, column in enumerate(zip(*rows, strict=True)):
        filled = [cell for cell in column if cell.lower() not in SPELLINGS]
        if 2 * sum(bool(VALUE.fullmatch(cell)) for cell in filled) > len(filled):
            found.append(position)
    return found
