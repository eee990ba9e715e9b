"""The spellings of a missing value."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.datasets.reading.strings import blanked

_ANYWHERE = ["na", "n/a", "n.a.", "nan", "null", "<na>", "(null)", "\\n", ".", "?"]
_ANYWHERE += ["#n/a", "#na", "#nv"]
_ERRORS = ["#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"]
# In a column of labels, each of these may well be one.
_AMONG_VALUES = ["-", "--", "---", "–", "—", "－", "..", "...", "…"]
_AMONG_VALUES += ["none", "nil", "nat", "missing", "not available", "n.a", "k.a."]
_WORDS = pa.array(["Na", "Nan"])  # sodium, and a name

SPELLINGS = frozenset(["", *_ANYWHERE, *_ERRORS, *_AMONG_VALUES])
_OF_VALUES, _OF_LABELS = pa.array(SPELLINGS), pa.array(["", *_ANYWHERE, *_ERRORS])


def missing_values(cells: pa.Array) -> pa.Array:
    """Large strings, with null for what is missing in a column of numbers, dates or booleans."""
    # No spelling ends in a digit, so few cells need a closer look.
    ends = np.frombuffer(cells.buffers()[1], np.int64)[cells.offset :][: len(cells) + 1]
    last = np.frombuffer(cells.buffers()[2] or b" ", np.uint8)[ends[1:] - 1]
    suspects = cells.filter((last < ord("0")) | (last > ord("9")) | (ends[1:] == ends[:-1]))
    found = suspects.filter(pc.is_in(pc.ascii_lower(suspects), _OF_VALUES)).unique()
    return blanked(cells, pc.is_in(cells, found)) if len(found) else cells


def missing_labels(cells: pa.Array) -> pa.Array:
    spelt = pc.is_in(pc.ascii_lower(cells), _OF_LABELS)
    return blanked(cells, pc.and_not(spelt, pc.is_in(cells, _WORDS)))


def spellings(cells: pa.Array, read: pa.Array) -> list[str]:
    """Those that became null, but for the empty cell."""
    return [cell for cell in cells.filter(read.is_null()).unique().to_pylist() if cell]


def is_usual(spelling: str) -> bool:
    """Whether it can mean nothing else among numbers, as a dash can mean zero."""
    return spelling.lower() in _ANYWHERE
