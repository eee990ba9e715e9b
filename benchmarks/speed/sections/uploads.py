"""Uploading a table in each format, small and large."""

import gzip
import io
import zipfile
from collections.abc import Callable
from functools import partial

import openpyxl
import pyarrow as pa
from pyarrow import csv

from benchmarks.speed import cases
from benchmarks.speed.cases import Columns
from benchmarks.speed.credence import parquet, send
from benchmarks.speed.section import Bench, Row, Section, figure, ms, warm

SMALL_ROWS = 100
ODS_TYPE = "application/vnd.oasis.opendocument.spreadsheet"


def delimited(data: Columns, separator: str = ",") -> bytes:
    csv.write_csv(pa.table(data), file := io.BytesIO(), csv.WriteOptions(delimiter=separator))
    return file.getvalue()


def _zipped(files: dict[str, bytes | str]) -> bytes:
    with zipfile.ZipFile(
        file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as zipped:
        for name, content in files.items():
            zipped.writestr(name, content)
    return file.getvalue()


def _lines(data: Columns) -> list[tuple]:
    return [tuple(data), *zip(*(column.tolist() for column in data.values()), strict=True)]


def _xlsx(data: Columns) -> bytes:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for line in _lines(data):
        sheet.append(line)
    book.save(file := io.BytesIO())
    return file.getvalue()


def _ods(data: Columns) -> bytes:
    def cell(value: object) -> str:
        typed = "string" if isinstance(value, str) else "float"
        held = "office:string-value" if typed == "string" else "office:value"
        return f'<table:table-cell office:value-type="{typed}" {held}="{value}"/>'

    rows = (f"<table:table-row>{''.join(map(cell, r))}</table:table-row>" for r in _lines(data))
    spaces = (
        f'xmlns:{s}="urn:oasis:names:tc:opendocument:xmlns:{s}:1.0"' for s in ("office", "table")
    )
    content = (
        f"<office:document-content {' '.join(spaces)}><office:body><office:spreadsheet>"
        f'<table:table table:name="data">{"".join(rows)}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>"
    )
    return _zipped({"mimetype": ODS_TYPE, "META-INF/manifest.xml": "<a/>", "content.xml": content})


# How to write each format, and the rows of its large file.
FORMATS: dict[str, tuple[Callable[[Columns], bytes], int]] = {
    "csv": (delimited, 300_000),
    "csv-decimal-comma": (lambda data: delimited(data, ";").replace(b".", b","), 300_000),
    "tsv-utf-16": (lambda data: delimited(data, "\t").decode().encode("utf-16"), 300_000),
    "gzip": (lambda data: gzip.compress(delimited(data), 1), 300_000),
    "zip": (lambda data: _zipped({"data.csv": delimited(data)}), 300_000),
    "parquet": (parquet, 300_000),
    "xlsx": (_xlsx, 30_000),
    "ods": (_ods, 30_000),
}


def measure(name: str, bench: Bench) -> Row:
    write, large = FORMATS[name]
    row, seconds = Row({}), {}
    for rows in (SMALL_ROWS, large):
        data = cases.intercepts(bench.rng("upload"), "normal", rows, 20).data
        request = bench.client.build_request("POST", "/v1/datasets", content=write(data))
        response, seconds[rows] = warm(send, bench.client, request)
        types = [column["type"] for column in response.json()["columns"]]
        if response.json()["rows"] != rows or types != ["number", "text", "number", "number"]:
            row.doubts.append(f"{rows:,} rows were read as {response.json()['rows']:,} of {types}")
    row.cells = {
        f"{SMALL_ROWS} rows": ms(seconds[SMALL_ROWS]),
        "large file": f"{large:,} rows, {figure(len(request.content) / 1e6, ' MB')}",
        "its time": ms(seconds[large]),
    }
    return row


SECTION = Section({name: partial(measure, name) for name in FORMATS})
