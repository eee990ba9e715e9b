"""Bytes become UTF-8."""

import math

from charset_normalizer import from_bytes

from app.datasets.reading.strings import quoted
from core.errors import InputError, Notice

# Every further candidate makes the guess worse on short files. The rest need `encoding`.
_CANDIDATES = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_CANDIDATES += ["cp1252", "cp932", "euc_jp"]


def as_utf8(content: bytes, encoding: str | None) -> tuple[bytes, str, list[Notice]]:
    """The text without its byte-order mark, the encoding it had, and a notice of a guess."""
    notices = []
    if encoding:
        text = _decoded(content, encoding)
    else:
        # Data is mostly digits and signs, which the library's threshold for prose would reject.
        possible = from_bytes(
            content, cp_isolation=_CANDIDATES, threshold=math.inf, preemptive_behaviour=False
        )
        # They come best first, but hardly any text is valid UTF-8 by chance.
        guess = min(possible, key=lambda match: match.encoding != "utf_8", default=None)
        if guess is None:
            detail = (
                "The file is not CSV, Excel, OpenDocument or Parquet, or its encoding is not"
                " recognised. Save it as UTF-8, or name its encoding, as in encoding=cp1251."
            )
            raise InputError("unreadable_file", detail)
        encoding = guess.encoding
        if encoding in ("ascii", "utf_8"):
            return content.removeprefix(b"\xef\xbb\xbf"), "utf-8", []
        text = str(guess).encode()
        if not guess.bom:
            notices.append(_guessed(str(guess), encoding))
    return text.removeprefix(b"\xef\xbb\xbf"), encoding.replace("_", "-"), notices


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


def _guessed(text: str, encoding: str) -> Notice:
    lines = text[:1_000_000].splitlines()
    example = next((f", giving {quoted(line)}" for line in lines if not line.isascii()), "")
    message = f"The text was read as {encoding}{example}. If that is wrong, set `encoding`."
    return Notice("encoding_guessed", message)
