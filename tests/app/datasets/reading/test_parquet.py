import datetime as dt
from decimal import Decimal

import pyarrow as pa
import pytest

from app.datasets.reading import ReadLimits
from tests.app.datasets.reading.files import TABLE, as_parquet, columns, read, refusal, told


@pytest.mark.parametrize("dictionaries", [True, False])
def test_every_type_gives_the_clean_table(dictionaries):
    table = {
        "city": TABLE["city"].dictionary_encode(),
        "day": TABLE["day"].cast(pa.int32()).cast(pa.date32()),
        "dose": pa.array([1234.5, -2.25, float("nan"), 0.125], pa.float32()),
        "count": TABLE["count"].cast(pa.uint64()),
        "ok": TABLE["ok"],
        "__index_level_0__": [0, 1, 2, 3],
    }
    content = as_parquet(table, row_group_size=3, use_dictionary=dictionaries)
    assert read(content).table.equals(TABLE)


def test_delta_encoded_strings():
    content = as_parquet(
        {"g": ["ab", "ac"]}, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY"
    )
    assert columns(content) == {"g": ["ab", "ac"]}


def test_less_usual_types():
    table = {
        "at": pa.array([dt.datetime(1970, 1, 2, 6, tzinfo=dt.UTC)], pa.timestamp("ns", "UTC")),
        "lasted": [dt.timedelta(minutes=1)],
        "a.price": [Decimal("1.234")],
        "level": pa.array(["1"]).dictionary_encode(),
        "bytes": [b"a"],
        "nothing": [None],
        "list": [[1, 2]],
    }
    parsed = read(as_parquet(table))
    assert list(parsed.table.to_pylist()[0].values()) == [1.25, 60, 1.234, "1", "a", None]
    assert "'list'" in told(parsed, "columns_left_out")


def test_strings_are_read_as_in_any_file():
    content = as_parquet({"x": ["1.5", "oops", "2"], "id": [1, 2, -99]})
    refusal(content, "bad_cell", "row 2", "'oops'")
    assert columns(content, missing=["oops", "-99"]) == {"x": [1.5, None, 2], "id": [1, 2, None]}
    assert columns(content, text=["x", "id"])["id"] == ["1", "2", "-99"]


def test_limits_and_damage():
    content = as_parquet({"g": ["a" * 1000] * 1000})
    assert len(content) < 10_000
    refusal(content, "dataset_too_large", "bytes", limits=ReadLimits(expanded_bytes=500_000))
    refusal(content, "dataset_too_large", "rows", limits=ReadLimits(rows=999))
    refusal(content[:-9], "unreadable_file")
