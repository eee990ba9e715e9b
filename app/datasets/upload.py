"""Reads an uploaded file and stores its table. It runs in a worker, which can be killed."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from email.message import Message
from hashlib import sha256
from typing import Any

import pyarrow as pa
from python_multipart.multipart import parse_options_header

from app.answering import outcome_of
from app.caller import Caller
from app.datasets.columns import store_table
from app.datasets.multipart import MULTIPART, only_file
from app.datasets.reading import ReadLimits, ReadOptions, read_table
from app.datasets.schemas import ColumnType, Dataset, DatasetColumn, Source
from app.errors import Problem
from app.reports.content import printable
from app.schemas import Warning
from app.storage.database import connect
from app.storage.tables import new_id

_LONGEST_NAME = 255
# HTTP clients state these of their own accord, whatever the file holds.
_UNINFORMATIVE_CHARSETS = {"", "utf-8", "utf8", "us-ascii", "iso-8859-1", "binary", "unknown-8bit"}
_TYPES: dict[Any, ColumnType] = {
    pa.float64(): "number",
    pa.int64(): "integer",
    pa.bool_(): "boolean",
}


def ingest(
    caller: Caller,
    body: bytes,
    content_type: str,
    disposition: str,
    options: ReadOptions,
    limits: ReadLimits,
) -> bytes | Problem:
    def store() -> Dataset:
        if content_type.lower().startswith(MULTIPART):
            (content, name), how = only_file(body, content_type), options
        else:
            content, name, how = body, _name_in(disposition), _with_charset(options, content_type)
        with ThreadPoolExecutor(1) as beside:
            digest = beside.submit(sha256, content)
            parsed = read_table(content, how, limits)
        table = parsed.table
        dataset = Dataset(
            id=new_id(),
            created_at=datetime.now(UTC),
            rows=table.num_rows,
            columns=[
                DatasetColumn(name=name, type=_TYPES.get(c.type, "text"), missing=c.null_count)
                for name, c in zip(table.column_names, table.columns, strict=True)
            ],
            read_as=parsed.how,
            warnings=[Warning.model_validate(notice) for notice in parsed.notices],
            source=Source(
                name=_base_name(name),
                sha256=digest.result().hexdigest(),
                options=how.model_dump(exclude_defaults=True),
            ),
        )
        store_table(connect(caller.database), caller.owner, dataset, table)
        return dataset

    try:
        return outcome_of(store)
    finally:
        pa.default_memory_pool().release_unused()


def _name_in(disposition: str) -> str:
    headers = Message()
    headers["Content-Disposition"] = disposition
    return headers.get_filename("")


def _base_name(name: str) -> str | None:
    """A report's command reads this file, so it names no folder and hides no character."""
    name = name.rpartition("/")[2]
    return name if name and len(name) <= _LONGEST_NAME and printable(name) == name else None


def _with_charset(options: ReadOptions, content_type: str) -> ReadOptions:
    charset = parse_options_header(content_type)[1].get(b"charset", b"").decode("latin-1").lower()
    if options.encoding or charset in _UNINFORMATIVE_CHARSETS:
        return options
    return options.model_copy(update={"encoding": charset})
