"""The command that gives a report again."""

import json
from dataclasses import dataclass
from hashlib import sha256
from itertools import islice
from shlex import quote
from typing import TYPE_CHECKING, Any

from app.reports import HTML
from app.reports.content import clipped, printable

if TYPE_CHECKING:
    from app.reports.negotiation import Origin

LARGEST_INLINE = 2**16  # bytes; Linux takes twice as many in one argument
_FILES = {"application/x-npy": "request.npy", "application/x-npz": "request.npz"}
_SHOWN_ITEMS, _SHOWN_NUMBERS, _LONGEST_OUTLINE = 100, 3, 20_000


@dataclass(frozen=True)
class Reproduction:
    command: str  # for a POSIX shell
    note: str = ""
    outline: str = ""  # of a body that is too large for the command


def as_curl(
    origin: "Origin",
    path: str,
    media_type: str,
    body: bytes,
    request: dict[str, Any],
    job: str | None = None,
) -> Reproduction:
    """`request` is the body as parsed, and empty for a binary one."""
    key = ['-H "Authorization: Bearer $CREDENCE_API_KEY"'] if origin.needs_key else []

    def curl(path: str, *options: str) -> str:
        return " \\\n  ".join([f"curl {quote(origin.url + path)}", *key, *options])

    options = [f"-H {quote(f'Content-Type: {media_type}')}", f"-H 'Accept: {HTML}' -o report.html"]
    notes = ["Without the Accept header, the answer is JSON."]
    if key:
        notes.append("Set CREDENCE_API_KEY to your key.")
    if request.get("dataset") or request.get("new_dataset"):
        notes.append("If the dataset is deleted, upload its file again and use the new id.")
    if job:
        notes.append("This ran as a job: if it takes long, send it with 'Prefer: respond-async'.")

    # Indentation may be most of a body, and is dropped.
    text = _json(request) if request and len(body) <= 8 * LARGEST_INLINE else ""
    if 0 < len(text.encode()) <= LARGEST_INLINE:
        return Reproduction(curl(path, *options, f"-d {quote(text)}"), " ".join(notes))

    file = _FILES.get(media_type, "request.json")
    command = curl(path, *options, f"--data-binary @{file}")
    source = f"Save it as {file}."
    if job:
        command = f"{curl(f'/v1/jobs/{job}/request', f'-fo {file}')} &&\n{command}"
        source = "The first command fetches it from the job."
    size = f"It has {len(body):,} bytes and the SHA-256 {sha256(body).hexdigest()}."
    notes.insert(0, f"The body is not in this page. {source} {size}")
    outline = clipped(_json(_abridged(request)), _LONGEST_OUTLINE) if request else ""
    return Reproduction(command, " ".join(notes), outline)


def _json(request: dict[str, Any]) -> str:
    """A line for each field, the data last."""
    fields = sorted(request.items(), key=lambda field: field[0].endswith("data"))
    lines = (printable(json.dumps({name: value}, ensure_ascii=False)) for name, value in fields)
    return "{" + ",\n    ".join(line[1:-1] for line in lines) + "}"


def _abridged(value: Any, bulk: bool = False) -> Any:
    if not isinstance(value, dict | list):
        return value
    most = _SHOWN_NUMBERS if len(value) > _SHOWN_ITEMS or bulk else _SHOWN_ITEMS
    rest = [f"… {len(value) - most:,} more"] if len(value) > most else []
    if isinstance(value, list):
        return [_abridged(each, bulk) for each in value[:most]] + rest
    kept = islice(value.items(), most)
    shown = {name: _abridged(each, name.endswith("log_likelihood")) for name, each in kept}
    return shown | dict.fromkeys(rest, "…")
