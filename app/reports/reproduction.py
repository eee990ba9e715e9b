"""The command that gives a report again."""

import json
from dataclasses import dataclass
from hashlib import sha256
from itertools import islice
from shlex import quote
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from app.reports import HTML
from app.reports.content import clipped, printable

if TYPE_CHECKING:
    from app.reports.negotiation import Origin

LARGEST_INLINE = 2**16  # bytes; Linux takes twice as many in one argument
_FILES = {"application/x-npy": "request.npy", "application/x-npz": "request.npz"}
_IF_DELETED = "If the dataset is deleted, upload its file again and use the new id."
_ID_IN = r"""sed 's/.*"id":"\([^"]*\)".*/\1/'"""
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
    uploads: dict[str, dict[str, Any]],
    job: str | None = None,
) -> Reproduction:
    """`request` is the body as parsed, and empty for a binary one. `uploads` describes the dataset
    in each field that names one."""
    key = ['-H "Authorization: Bearer $CREDENCE_API_KEY"'] if origin.needs_key else []

    def curl(path: str, *options: str, variable: str = "") -> str:
        url = quote(origin.url + path) + (variable and f'"${variable}"')
        return " \\\n  ".join([f"curl {url}", *key, *options])

    options = [f"-H {quote(f'Content-Type: {media_type}')}", f"-H 'Accept: {HTML}' -o report.html"]
    notes = [_about(field, dataset) for field, dataset in uploads.items()]
    if not uploads and (request.get("dataset") or request.get("new_dataset")):
        notes.append(_IF_DELETED)
    notes.append("Without the Accept header, the answer is JSON.")
    if key:
        notes.append("Set CREDENCE_API_KEY to your key.")
    if job:
        notes.append("This ran as a job: if it takes long, send it with 'Prefer: respond-async'.")

    # Indentation may be most of a body, and is dropped.
    text = _json(request) if request and len(body) <= 8 * LARGEST_INLINE else ""
    if 0 < len(text.encode()) <= LARGEST_INLINE:
        # A dataset may be deleted at any time, so the command uploads its file again.
        before, after, words = [], [], quote(text)
        for field, dataset in uploads.items():
            name, query = _file_of(field, dataset)
            send = curl(f"/v1/datasets{query}", f"-fsS --data-binary @- < {quote(name)}")
            before += [f"upload=$({send})", f'{field}=$(printf %s "$upload" | {_ID_IN})']
            after.append(curl("/v1/datasets/", "-fsS -X DELETE", variable=field))
            words = words.replace(f'"{field}": "{dataset["id"]}"', f'"{field}": "\'"${field}"\'"')
        command = " &&\n".join([*before, curl(path, *options, f"-d {words}"), *after])
        return Reproduction(command, " ".join(notes))

    notes += [_IF_DELETED] * bool(uploads)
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


def _file_of(field: str, dataset: dict[str, Any]) -> tuple[str, str]:
    """The name of its file, and the query with which that was read."""
    source = dataset["source"] or {"name": None, "options": {}}
    query = urlencode(source["options"], doseq=True)
    return source["name"] or f"{field}-file", query and f"?{query}"


def _about(field: str, dataset: dict[str, Any]) -> str:
    source, name = dataset["source"], _file_of(field, dataset)[0]
    digest = f" and the SHA-256 {source['sha256']}" if source else ""
    which = f"'{name}'" if source and source["name"] else f"a file, here called '{name}'"
    return f"The {field.replace('_', ' ')} is {which}, with {dataset['rows']:,} rows{digest}."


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
