import io

import numpy as np
import psutil
import pytest

from app.answering import COMPUTATIONS
from app.main import app, create_app
from app.settings import Settings
from benchmarks.service.cluster import AS_JOB, eventually
from benchmarks.service.work import csv_file, ended, logistic, upload
from tests.app import stunts

POSTS = {path: item.get("post") for path, item in app.openapi()["paths"].items()}
UPDATE = {"prior": ["a", "b"], "evidence": []}


@pytest.fixture(scope="module")
def client(serve, tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    settings = Settings(workers=1, job_workers=1, max_jobs=3, data_dir=folder, drain_seconds=0)
    own = create_app(settings, preload=stunts.__name__)
    own.include_router(stunts.router)
    with serve(own) as client:
        yield client


def submit(client, path="/v1/stunt", key=None, **body):
    return client.post(path, json=body, headers=AS_JOB | ({"Idempotency-Key": key} if key else {}))


@pytest.mark.parametrize("path", [path for path in POSTS if path in COMPUTATIONS])
def test_a_job_gives_the_bytes_of_the_plain_request(client, path):
    example = POSTS[path]["requestBody"]["content"]["application/json"]["example"]
    accepted = submit(client, path, **example)
    assert (accepted.status_code, accepted.json()["status"]) == (202, "queued")
    plain, job = client.post(path, json=example), ended(client, accepted.json()["id"])
    assert (job["status"], job["progress"], job["result"]) == ("succeeded", 1, plain.json())
    assert client.get(accepted.headers["location"] + "/result").content == plain.content


def test_a_job_takes_a_binary_body(client):
    np.save(file := io.BytesIO(), np.random.default_rng(0).normal(-1, 0.1, (200, 5)))
    sent = {"content": file.getvalue(), "headers": {"Content-Type": "application/x-npy"}}
    plain = client.post("/v1/criteria", **sent).json()
    sent["headers"] |= {"Prefer": "wait=10, Respond-Async"}
    assert ended(client, client.post("/v1/criteria", **sent).json()["id"])["result"] == plain


def test_a_job_fails_with_the_problem_of_the_plain_request(client):
    request = logistic(upload(client, csv_file(20))) | {"model": {"formula": "y ~ absent"}}
    plain = client.post("/v1/mle", json=request)
    job = ended(client, submit(client, "/v1/mle", **request).json()["id"])
    assert (job["status"], job["attempts"], job["result"]) == ("failed", 1, None)
    response = client.get(f"/v1/jobs/{job['id']}/result")
    assert (response.status_code, response.json()) == (422, plain.json())
    assert submit(client, "/v1/mle", modle={}).json()["code"] == "unknown_field"


def test_a_job_samples_for_longer_by_default(client):
    assert client.post("/v1/stunt", json={}).json()["max_seconds"] == 60
    assert ended(client, submit(client).json()["id"])["result"]["max_seconds"] == 600


def test_progress_the_queue_limit_and_cancelling(client, tmp_path):
    running, waiting, last = (
        submit(client, act=act, note=str(tmp_path)).headers["location"]
        for act in ("hang", "hang", "")
    )
    eventually(lambda: client.get(running).json()["progress"] == 0.25)
    assert client.get(f"{running}/result").json()["code"] == "no_result"
    refused = submit(client)
    assert (refused.status_code, refused.json()["code"]) == (429, "too_many_jobs")
    assert int(refused.headers["retry-after"]) > 0
    assert client.post("/v1/stunt", json={}).is_success, "Jobs must leave requests their workers."
    assert len(client.get("/v1/jobs?status=queued").json()["jobs"]) == 2

    assert [client.delete(job).json()["status"] for job in (waiting, running)] == ["cancelled"] * 2
    assert ended(client, last.rpartition("/")[2])["status"] == "succeeded"
    (mark,) = tmp_path.iterdir()  # the one that waited never ran
    assert not psutil.pid_exists(int(mark.name))
    assert client.delete(last).json()["status"] == "succeeded"
    assert client.delete(f"{last}?forget=true").is_success
    assert client.get(last).json()["code"] == "unknown_job"


def test_an_idempotency_key_makes_one_job(client):
    first = ended(client, submit(client, "/v1/bayes/update", "once", **UPDATE).json()["id"])
    assert submit(client, "/v1/bayes/update", "once", **UPDATE).json() == first
    assert submit(client, key="once").json()["code"] == "idempotency_key_reused"
    assert submit(client, key="k" * 256).status_code == 422


def test_the_listing_pages_from_the_newest(client):
    ids = [ended(client, submit(client).json()["id"])["id"] for _ in range(3)][::-1]
    page = client.get("/v1/jobs", params={"limit": 2, "before": ids[0]}).json()["jobs"]
    assert [job["id"] for job in page] == ids[1:]
    assert client.get("/v1/jobs?limit=0").json()["field"] == ["limit"]


def test_the_last_attempt_can_still_succeed(client, tmp_path):
    id = submit(client, act="hang", note=str(tmp_path)).json()["id"]
    killed = set()
    for attempt in range(4):
        eventually(lambda: set(tmp_path.iterdir()) - killed)
        (mark,) = set(tmp_path.iterdir()) - killed
        if attempt < 3:
            killed.add(mark)
            psutil.Process(int(mark.name)).kill()
    mark.unlink()
    job = ended(client, id)
    assert (job["status"], job["attempts"]) == ("succeeded", 4)


def test_a_job_that_keeps_killing_its_worker_fails(client):
    job = ended(client, submit(client, act="crash").json()["id"])
    assert (job["status"], job["attempts"], job["error"]["code"]) == ("failed", 4, "worker_lost")
