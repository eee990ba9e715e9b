"""Bytes become UTF-8."""

import math
import re
from codecs import BOM_UTF8

from charset_normalizer import CharsetMatch, from_bytes

from app.datasets.reading.strings import quoted
from core.errors import InputError, Notice

# Every further candidate makes the guess worse on short files. The rest need `encoding`.
_CANDIDATES = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_CANDIDATES += ["cp1252", "cp932", "euc_jp"]
# On the library's scale of chaos: Cyrillic read as Windows-1252 is garbled, and °C ties with ｰC.
_GARBLED, _TIE = 0.1, 0.02
# A column of été is as chaotic, but other scripts have whole words beyond ASCII.
_NOT_WESTERN = re.compile(rb"[\0-\x08]|[\x80-\xff]{3}")


def as_utf8(content: bytes, encoding: str | None) -> tuple[bytes, str, list[Notice]]:
    """The text without its byte-order mark, the encoding it had, and a notice of a guess."""
    if encoding:
        return _decoded(content, encoding).removeprefix(BOM_UTF8), _spelt(encoding), []
    # Without a threshold, no UTF-8 is rejected for being unlike prose.
    readings = from_bytes(
        content, cp_isolation=_CANDIDATES, threshold=math.inf, preemptive_behaviour=False
    )
    # They come best first, but only UTF-16, with its zeros, passes for UTF-8 or ASCII by chance.
    sure = ("utf_8",) if b"\0" in content else ("utf_8", "ascii")
    best = min(readings, key=lambda reading: reading.encoding not in sure, default=None)
    if best and best.encoding in ("ascii", "utf_8"):
        return content.removeprefix(BOM_UTF8), "utf-8", []
    if best and best.bom:
        return str(best).encode().removeprefix(BOM_UTF8), _spelt(best.encoding), []
    if best and best.chaos < _GARBLED:
        tied = [each for each in readings if each.chaos <= best.chaos + _TIE]
        if len(content) - len(str(best)) > 1:  # Western text seldom makes two wide characters
            tied = [each for each in tied if each.encoding != "cp1252"]
    elif _NOT_WESTERN.search(content):
        tied = []
    else:
        tied = [each for each in readings if each.encoding == "cp1252"]
    if not tied:
        detail = (
            "The file is not CSV, Excel, OpenDocument or Parquet, or its encoding is not"
            " recognised. Save it as UTF-8, or name its encoding, as in encoding=cp1251."
        )
        raise InputError("unreadable_file", detail)
    if len(tied) > 1:
        choices = ", or ".join(
            f"encoding={_spelt(each.encoding)} to read {_sample(each)}" for each in tied
        )
        detail = f"The file reads as well in several encodings. Set {choices}."
        raise InputError("ambiguous_encoding", detail, ("encoding",))
    (best,) = tied
    name = _spelt(best.encoding)
    message = (
        f"The text was read as {name}, giving {_sample(best)}. If that is wrong, set `encoding`."
    )
    return str(best).encode(), name, [Notice("encoding_guessed", message)]


def _decoded(content: bytes, encoding: str) -> bytes:
    if encoding.lower() in ("punycode", "idna"):  # for host names, and quadratic in time
        raise InputError("bad_option", f"No file is in {encoding}.", ("encoding",))
    try:
        return content.decode(encoding).encode()
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        detail = f"Line {line} is not in the encoding {quoted(encoding)}. Name another one."
    except (LookupError, ValueError):
        detail = f"{quoted(encoding)} is not an encoding. Try utf-8, cp1252 or shift_jis."
    raise InputError("bad_option", detail, ("encoding",))


def _spelt(encoding: str) -> str:
    return encoding.replace("_", "-")


def _sample(reading: CharsetMatch) -> str:
    """The part of a line around the first character beyond ASCII."""
    text = str(reading)
    at = found.start() if (found := re.search(r"[^\0-\x7f]", text)) else 0
    before, after = text[max(at - 20, 0) : at], text[at : at + 30]
    return quoted(re.split(r"[\r\n]", before)[-1] + re.split(r"[\r\n]", after)[0])
