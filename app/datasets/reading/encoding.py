"""Bytes become UTF-8."""

import re
from codecs import BOM_UTF8
from contextlib import suppress

import chardet
import numpy as np

from app.datasets.reading.strings import quoted
from core.errors import InputError, Notice

# chardet's models are of prose, and a table's figures would drown its few words.
_FIGURES_AS_TABS = bytes.maketrans(bytes(range(1, 64)), b"\t" * 63)
# On a few words, chardet takes Western text for Baltic or Polish, and Japanese for Chinese.
_WEIGHTS = {"cp1252": 2, "euc_jis_2004": 3}
_NO_FIT = 0.002  # of its confidence
_JAPANESE = re.compile("[ぁ-ヿ一-龥]{2}|[ｦ-ﾟ]{3}")


def as_utf8(content: bytes, encoding: str | None) -> tuple[bytes, str, list[Notice]]:
    """The text without its byte-order mark, the encoding it had, and a notice of a guess."""
    name = (encoding or _detected(content)).replace("_", "-")
    text = _decoded(content, encoding or name).removeprefix(BOM_UTF8)
    if encoding or name.startswith("utf"):
        return text, name, []
    message = (
        f"The text was read as {name}, giving {_sample(text)}. If that is wrong, set `encoding`."
    )
    return text, name, [Notice("encoding_guessed", message)]


def _detected(content: bytes) -> str:
    if b"\0" not in content:  # UTF-16 has zeros, and may pass for UTF-8
        with suppress(UnicodeError):  # which spares chardet loading its models
            content.decode()
            return "utf-8"
    # chardet weighs only the first 16 kB. The start is even, for UTF-16.
    start = max(_first_beyond_ascii(content) // 2 * 2 - 32, 0)
    guesses = chardet.detect_all(
        content[start:].translate(_FIGURES_AS_TABS),
        ignore_threshold=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=["shift_jis_2004"],  # Windows writes cp932, whose signs differ
        max_bytes=len(content) + 1,  # so that UTF-8 is checked to the end
        prefer_superset=False,
        compat_names=False,
    )
    best = max(
        guesses, key=lambda each: each["confidence"] * _WEIGHTS.get(str(each["encoding"]), 1)
    )
    if (found := best["encoding"]) is None:
        detail = (
            "The file is not CSV, Excel, OpenDocument or Parquet, or its encoding is not"
            " recognised. Save it as UTF-8, or name its encoding, as in encoding=cp1251."
        )
        raise InputError("unreadable_file", detail)
    if best["confidence"] < _NO_FIT:  # it rules out Japanese of few distinct letters, as あり, なし
        for japanese in ("euc_jp", "cp932"):
            with suppress(UnicodeError):
                if _JAPANESE.search(content.decode(japanese)):
                    return japanese
    return "utf-8" if found in ("ascii", "utf-8-sig") else found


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


def _first_beyond_ascii(content: bytes) -> int:
    """0 if there is none."""
    return int((np.frombuffer(content or b" ", np.uint8) > 127).argmax())


def _sample(text: bytes) -> str:
    """The part of a line around the first character beyond ASCII."""
    at = _first_beyond_ascii(text)
    start = max(at - 20, text.rfind(b"\n", 0, at) + 1, text.rfind(b"\r", 0, at) + 1)
    return quoted(b"".join(text[start : at + 40].splitlines()[:1]).decode(errors="ignore"))
