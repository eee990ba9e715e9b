"""Bytes become UTF-8."""

from codecs import BOM_UTF8

import chardet
import numpy as np

from app.datasets.reading.strings import quoted
from core.errors import InputError, Notice

# Every further candidate makes the guess worse on short files. The rest need `encoding`.
_CANDIDATES = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp874"]
_CANDIDATES += [f"cp{page}" for page in range(1250, 1257)]
_CANDIDATES += ["cp932", "euc_jp", "cp949", "gb18030", "big5hkscs"]
# chardet's models are of prose, and a table's figures would drown its few words.
_FIGURES_AS_TABS = bytes.maketrans(bytes(range(1, 64)), b"\t" * 63)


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
    # chardet weighs only the first 16 kB. The start is even, for UTF-16.
    start = max(_first_beyond_ascii(content) // 2 * 2 - 32, 0)
    found = chardet.detect(
        content[start:].translate(_FIGURES_AS_TABS),
        include_encodings=_CANDIDATES,
        no_match_encoding=None,
        max_bytes=len(content) + 1,  # so that UTF-8 is checked to the end
        prefer_superset=False,
        compat_names=False,
    )["encoding"]
    if found is None:
        detail = (
            "The file is not CSV, Excel, OpenDocument or Parquet, or its encoding is not"
            " recognised. Save it as UTF-8, or name its encoding, as in encoding=cp1251."
        )
        raise InputError("unreadable_file", detail)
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
