"""Small files, and short ways to read them."""

import io

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from app.datasets.reading import ReadLimits, ReadOptions, read_table
from core.errors import InputError

CLEAN = """\
city,day,dose,count,ok
Zürich,2024-01-15,1234.5,3,true
"Köln, Süd",2024-02-03,-2.25,1500,false
Zürich,2023-12-01,,7,true
Genève,1969-12-31,0.125,0,false
"""
TABLE = pa.table(
    {
        "city": ["Zürich", "Köln, Süd", "Zürich", "Genève"],
        "day": [19737, 19756, 19692, -1],
        "dose": [1234.5, -2.25, None, 0.125],
        "count": [3, 1500, 7, 0],
        "ok": [True, False, True, False],
    }
)


def read(content, limits=None, **options):
    content = content.encode() if isinstance(content, str) else content
    return read_table(content, ReadOptions(**options), limits or ReadLimits())


def columns(content, **options):
    return read(content, **options).table.to_pydict()


def told(parsed, code):
    return " ".join(notice.message for notice in parsed.notices if notice.code == code)


def refusal(content, code, *words, **options):
    with pytest.raises(InputError) as caught:
        read(content, **options)
    assert caught.value.code == code
    for word in words:
        assert word in caught.value.detail
    return caught.value


def workbook(edit=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if edit:
        edit(book)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def as_parquet(table, **settings):
    parquet.write_table(pa.table(table), stream := io.BytesIO(), **settings)
    return stream.getvalue()
