import io

import pyarrow as pa
import pytest
from pyarrow import parquet

from app.main import create_app
from app.settings import Settings
from benchmarks.service.work import csv_file, logistic, upload

ROWS = range(24)
DATA = {
    "y": [None if i == 3 else i % 7 + i / 10 for i in ROWS],
    "count": [None if i == 5 else i * i % 11 for i in ROWS],
    "flag": [None if i == 7 else i % 2 == 0 for i in ROWS],
    "都市": [None if i == 9 else ["東京", "b", "a"][i % 3] for i in ROWS],
    "long_id": [None if i == 11 else 2**60 + i % 5 for i in ROWS],
}


@pytest.fixture(scope="module")
def dataset(client):
    parquet.write_table(pa.table(DATA), file := io.BytesIO())
    return client.post("/v1/datasets", files={"file": ("d.parquet", file.getvalue())}).json()


def test_an_upload_is_described(client, dataset):
    types = ["number", "integer", "boolean", "text", "integer"]
    columns = [{"name": n, "type": t, "missing": 1} for n, t in zip(DATA, types, strict=True)]
    assert (dataset["rows"], dataset["columns"]) == (24, columns)
    assert client.get(f"/v1/datasets/{dataset['id']}").json() == dataset
    assert dataset in client.get("/v1/datasets").json()["datasets"]


@pytest.mark.parametrize("formula", ["y ~ count + flag + 都市", "y ~ C(long_id)"])
def test_a_dataset_fits_as_its_data_does(client, dataset, formula):
    stored, inline = (
        client.post("/v1/mle", json={"model": {"formula": formula}} | source).raise_for_status()
        for source in ({"dataset": dataset["id"]}, {"data": DATA})
    )
    assert stored.json() == inline.json()


STUDY = {
    "truth": {
        "model": {"formula": "z ~ count"},
        "values": {"Intercept": 0, "count": 1, "sigma": 1},
    },
    "models": [{"formula": "z ~ count"}],
    "sizes": [20],
    "replications": 2,
    "criteria": ["aic"],
}


@pytest.mark.parametrize(
    ("path", "body", "fields"),
    [
        ("predict", {"model": {"formula": "y ~ flag + (1 | long_id)"}}, ["data", "new_data"]),
        ("studies", STUDY, ["data"]),
    ],
)
def test_every_table_of_a_request_can_be_a_dataset(client, dataset, path, body, fields):
    inline = client.post(f"/v1/{path}", json=body | dict.fromkeys(fields, DATA))
    stored = client.post(f"/v1/{path}", json=body | {f"{f}set": dataset["id"] for f in fields})
    assert stored.raise_for_status().json() == inline.json()


def test_a_request_needs_one_source_that_exists(client):
    id = upload(client, csv_file(30))
    assert (
        client.post("/v1/mle", json=logistic(id, data=DATA)).json()["code"] == "conflicting_fields"
    )
    assert client.post("/v1/mle", json=logistic(None)).json()["code"] == "missing_field"
    assert [client.delete(f"/v1/datasets/{id}").status_code for _ in range(2)] == [204, 404]
    for absent in (id, "\0"):
        problem = client.post("/v1/mle", json=logistic(absent)).json()
        assert (problem["code"], problem["field"]) == ("unknown_dataset", ["dataset"])


PART = b'--b\r\nContent-Disposition: form-data; name="%b"; filename="f"\r\n\r\nx\n1\n2\r\n'
END = b"--b--\r\n"


@pytest.mark.parametrize(
    "body", [b"", b"x\n1", PART % b"file", PART % b"other" + END, PART % b"file" * 2 + END]
)
def test_a_faulty_form_is_refused(client, body):
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    assert (
        client.post("/v1/datasets", content=body, headers=headers).json()["code"]
        == "malformed_upload"
    )


def test_an_upload_past_a_limit_stores_nothing(serve, tmp_path):
    with serve(create_app(Settings(workers=1, max_rows=10, data_dir=tmp_path))) as client:
        refused = client.post("/v1/datasets", content=csv_file(11))
        assert refused.status_code == 413
        assert "CREDENCE_MAX_ROWS" in refused.json()["detail"]
        assert client.get("/v1/datasets").json()["datasets"] == []
        assert upload(client, csv_file(10))


@pytest.mark.parametrize(
    ("encoding", "charset", "query"),
    [
        ("cp1251", "windows-1251", ""),
        ("cp1251", "koi8-r", "?encoding=cp1251"),
        ("utf-8", "ISO-8859-1", ""),
    ],
)
def test_a_stated_charset_is_heeded_unless_it_is_a_default(client, encoding, charset, query):
    content = "y,город\n1,Омск\n2,Тула\n".encode(encoding)
    headers = {"Content-Type": f"text/csv; charset={charset}"}
    stored = client.post(f"/v1/datasets{query}", content=content, headers=headers).json()
    assert ([column["name"] for column in stored["columns"]], stored["warnings"]) == (
        ["y", "город"],
        [],
    )
