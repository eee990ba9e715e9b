"""Operations on whole arrays of strings, and how messages quote their cells."""

import unicodedata
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.arrays import Array

_PADDING = " \t\r\n\0\x1a\xa0\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"
_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}


def trimmed(cells: pa.Array) -> pa.Array:
    # Seen as signed, every byte of padding is at most a space. Most arrays have none.
    if np.frombuffer(cells.buffers()[2] or b"", np.int8).min(initial=127) > ord(" "):
        return cells
    return pc.utf8_trim(cells, _PADDING)


def characters(cells: pa.Array) -> bytes:
    """Every byte of the cells, and maybe others: enough to rule a character out at once."""
    return bytes(cells.buffers()[2] or b"")


def matches(cells: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$")


def blanked(cells: pa.Array, where: pa.Array) -> pa.Array:
    if not where.true_count:
        return cells
    return pc.if_else(where, pa.scalar(None, cells.type), cells)


def rewritten(cells: pa.Array, pattern: str, rewrite: Callable[[str], str]) -> pa.Array:
    """Rewrites the cells that contain a pattern beyond ASCII, each distinct one once."""
    if characters(cells).isascii():
        return cells
    old = cells.filter(pc.match_substring_regex(cells, pattern)).unique()
    new = pa.array(map(rewrite, old.to_pylist()), cells.type)
    return pc.coalesce(new.take(pc.index_in(cells, old)), cells)


def narrowed(cells: pa.Array) -> pa.Array:
    """Full-width digits and signs as ASCII. NFKC would also turn 10² into 102."""
    return rewritten(cells, "[！-～]", lambda cell: cell.translate(_NARROW))


def as_numpy(values: pa.Array) -> Array:
    return np.asarray(values.to_numpy(zero_copy_only=False))


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:59] + "…")


def plain_label(text: str) -> str:
    """Labels that look the same are the same: accents composed, and spaces ordinary."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\u202f", " ")
