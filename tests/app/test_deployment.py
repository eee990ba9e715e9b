"""Short runs of the trials in benchmarks/service, and what else needs the real command."""

import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from app import cli
from benchmarks.service import crashes, full_disk, schema_fuzz
from benchmarks.service.cluster import AS_JOB, Cluster, eventually, postgres, postgres_programs
from benchmarks.service.work import csv_file, logistic, upload

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Uses Linux's signals and limits.")


@pytest.mark.skipif(not (postgres_programs() or "CI" in os.environ), reason="Needs PostgreSQL.")
def test_jobs_outlive_workers_servers_nodes_and_postgresql():
    with postgres() as database:
        assert max(crashes.run(12, database)["attempts"]) > 1, "No fault struck a running job."


def test_a_full_disk_damages_nothing():
    full_disk.run()


def test_schemathesis_finds_no_fault(client):
    result = schema_fuzz.fuzz(client, "--seed=0", "--max-examples=3", "--phases=fuzzing")
    assert result.returncode == 0, result.stdout


def test_a_proxied_server_shows_its_key_once_and_drains(capsys):
    with Cluster(
        workers=1, job_workers=1, allowed_hosts="stats.example", drain_seconds=2
    ) as cluster:
        server, client = cluster.serve()
        assert client.get("/v1/jobs").status_code == 401
        (key,) = re.findall(r"cr_[\w-]+", server.log.read_text())
        client.headers["Authorization"] = f"Bearer {key}"
        endless = logistic(upload(client, csv_file(20_000)), sampler={"min_ess": 10**7})
        job = client.post("/v1/posterior", json=endless, headers=AS_JOB).headers["location"]
        eventually(lambda: 0 < client.get(job).json()["progress"] < 1)

        brief = endless | {"sampler": {"min_ess": 10**7, "max_seconds": 0.5}}
        with ThreadPoolExecutor() as threads:
            in_flight = threads.submit(client.post, "/v1/posterior", json=brief)
            eventually(lambda: "credence_computations 1" in client.get("/metrics").text)
            server.process.terminate()
            assert in_flight.result().status_code == 200
        server.process.wait(60)

        again, visitor = cluster.serve(job_workers=0)
        waiting = visitor.get(job, headers={"X-API-Key": key}).json()
        assert (waiting["status"], waiting["attempts"]) == ("queued", 0)
        assert (server.log.read_text() + again.log.read_text()).count(key) == 1
        data = cluster.folder / "data"
        assert not any(key.encode() in file.read_bytes() for file in data.iterdir())
        cli.main(["new-key", "--data-dir", str(data)])
        assert capsys.readouterr().out.strip() not in ("", key)
