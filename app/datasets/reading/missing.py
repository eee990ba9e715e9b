"""The spellings of a missing value."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.datasets.reading.strings import blanked

_ANYWHERE = [
    "na",
    "n/a",
    "n.a.",
    "nan",
    "null",
    "<na>",
    "(null)",
    "\\n",
    ".",
    "?",
    "#n/a",
    "#na",
    "#nv",
]
SHEET_ERRORS = ["#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"]
# In a column of labels, each of these may well be one.
_AMONG_VALUES = [
    *[
        "-",
        "--",
        "---",
        "–",
        "—",
        "－",
        "..",
        "...",
        "…",
        "none",
        "nil",
        "nat",
        "missing",
        "n.a",
        "k.a.",
    ],
    "not available",
]
_WORDS = pa.array(["Na", "Nan"])  # sodium, and a name

SPELLINGS = frozenset(["", *_ANYWHERE, *SHEET_ERRORS, *_AMONG_VALUES])
_OF_VALUES, _OF_LABELS = pa.array(SPELLINGS), pa.array(["", *_ANYWHERE, *SHEET_ERRORS])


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
