import asyncio

import httpx
import pytest

from app.access import is_exposed
from app.main import create_app
from app.settings import Settings
from benchmarks.service.cluster import AS_JOB
from benchmarks.service.work import csv_file, logistic

KEYS = {"ann": "a" * 16, "ann again": "b" * 16, "bob": "c" * 16}
ANN, ANN_AGAIN, BOB = ({"Authorization": f"Bearer {key}"} for key in KEYS.values())


@pytest.fixture(scope="module")
def keyed(serve, tmp_path_factory):
    keys = "ann:{}, ann:{},{}".format(*KEYS.values())
    folder = tmp_path_factory.mktemp("keyed")
    settings = Settings(workers=1, api_keys=keys, allowed_hosts="Stats.example", data_dir=folder)
    with serve(create_app(settings)) as client:
        yield client


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Host": "localhost:1"}, None),
        ({"Host": "[::1]:8000"}, None),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, None),
        ({"Host": "other.example"}, "foreign_host"),
        ({"Host": "localhost.other.example:8000"}, "foreign_host"),
        ({"Host": "127.0.0.1.other.example"}, "foreign_host"),
        ({"Origin": "https://other.example"}, "foreign_origin"),
        ({"Origin": "null"}, "foreign_origin"),
    ],
)
def test_without_keys_only_this_machine_is_served(client, headers, code):
    assert client.get("/v1/datasets", headers=headers).json().get("code") == code


def test_another_asgi_server_cannot_expose_it_without_keys():
    transport = httpx.ASGITransport(create_app(Settings()))  # a function call: it opens no socket
    request = httpx.Request("GET", "http://192.0.2.1/health", headers={"Host": "localhost"})
    assert asyncio.run(transport.handle_async_request(request)).status_code == 403


@pytest.mark.parametrize(
    ("host", "exposed"), [("localhost", False), ("::1", False), ("0.0.0.0", True), ("::", True)]
)
def test_listening_beyond_loopback_needs_a_key(host, exposed):
    assert is_exposed(Settings(host=host)) is exposed


def test_everything_but_probes_and_docs_needs_the_key(keyed):
    for path in keyed.get("/openapi.json").json()["paths"]:
        assert keyed.get(path).status_code == (200 if path in ("/health", "/ready") else 401)
    wrong = keyed.get("/v1/jobs", headers={"Authorization": "Bearer " + "d" * 16})
    assert (wrong.json()["code"], wrong.headers["www-authenticate"]) == ("invalid_key", "Bearer")
    assert keyed.get("/docs", headers={"Host": "stats.example:443"}).is_success
    assert keyed.get("/v1/jobs", headers=ANN | {"Host": "other.example"}).status_code == 403


def test_keys_cannot_see_each_others_datasets_or_jobs(keyed):
    uploaded = keyed.post("/v1/datasets", content=csv_file(50), headers=ANN)
    request, as_job = logistic(uploaded.json()["id"]), AS_JOB | {"Idempotency-Key": "same"}
    job = keyed.post("/v1/mle", json=request, headers=ANN | as_job).headers["location"]
    dataset = uploaded.headers["location"]
    for path in (dataset, job, f"{job}/result"):
        assert keyed.get(path, headers=BOB).status_code == 404
    for path in (dataset, job, f"{job}?forget=true"):
        assert keyed.delete(path, headers=BOB).status_code == 404
    for kind in ("datasets", "jobs"):
        assert keyed.get(f"/v1/{kind}", headers=BOB).json()[kind] == []
    assert keyed.post("/v1/mle", json=request, headers=BOB).json()["code"] == "unknown_dataset"
    assert keyed.post("/v1/mle", json=request, headers=BOB | as_job).headers["location"] != job

    assert keyed.get(job, headers=ANN_AGAIN).json()["status"] == "queued"
    assert keyed.post("/v1/mle", json=request, headers=ANN_AGAIN).is_success
