"""Jobs end exactly once, with the right result, while everything around them is killed.

python -m benchmarks.service.crashes [--jobs 200] [--sqlite]
"""

import random
import time
from argparse import ArgumentParser
from collections import Counter
from contextlib import nullcontext
from typing import Any

import httpx
import psutil

from benchmarks.service.cluster import AS_JOB, Cluster, Node, Postgres, eventually, postgres
from benchmarks.service.work import csv_file, ended, logistic, upload


def run(count: int, database: Postgres | None, seed: int = 0) -> dict[str, Any]:
    shared = {"database_url": database.url} if database else {}
    with Cluster(workers=1, job_workers=1, node_timeout=2.5, **shared) as cluster:
        doomed = cluster.work()
        server, client = cluster.serve()
        dataset = upload(client, csv_file(2000, seed))
        requests = [logistic(dataset, seed=n, sampler={"min_ess": 15_000}) for n in range(count)]
        eventually(lambda: client.get("/ready").json()["nodes"] == 2)

        def restart_server() -> None:
            server.kill()
            server.start()

        def restart_database() -> None:
            assert database
            database.crash()
            time.sleep(1)
            database.start()

        faults = [
            (doomed, lambda: _busiest_worker(doomed).kill()),
            (server, restart_server),
            (doomed, doomed.kill),
            *([(server, restart_database)] if database else []),
        ]
        ids: list[str] = []
        for position, (victim, fault) in enumerate(faults):  # each strikes a batch in mid-run
            before = len(victim.events("job started"))
            batch = requests[len(ids) : count * (position + 1) // len(faults)]
            ids += [_submit(client, request) for request in batch]
            eventually(lambda v=victim, n=before: len(v.events("job started")) > n or _idle(client))  # type: ignore[misc]
            time.sleep(random.Random(seed + position).uniform(0.02, 0.1))
            fault()

        assert [_submit(client, request) for request in requests] == ids, "A key made a second job."
        jobs = [ended(client, id, 300) for id in ids]
        for job, request in zip(jobs, requests, strict=True):
            assert job["status"] == "succeeded", job
            assert job["result"] == client.post("/v1/posterior", json=request).json(), job["id"]
        assert [ended(client, id) for id in ids] == jobs, "A job changed after it had ended."
        assert len(client.get("/v1/jobs?limit=1000").json()["jobs"]) == count
        endings = Counter(e["job"] for node in cluster.nodes for e in node.events("job succeeded"))
        assert max(endings.values()) == 1, "A job ended twice."
        return {
            "jobs": count,
            "faults": len(faults),
            "attempts": Counter(j["attempts"] for j in jobs),
        }


def _submit(client: httpx.Client, request: dict[str, Any]) -> str:
    """As a careful client does: the same key, until the job is accepted."""
    headers = AS_JOB | {"Idempotency-Key": f"job-{request['seed']}"}
    return eventually(
        lambda: client.post("/v1/posterior", json=request, headers=headers).json().get("id")
    )


def _idle(client: httpx.Client) -> bool:
    return client.get("/v1/jobs?status=queued&limit=1").json().get("jobs") == []


def _busiest_worker(node: Node) -> psutil.Process:
    """Workers are the children of the process that did their imports."""
    workers = [worker for child in node.process.children() for worker in child.children()]
    return max(workers, key=lambda worker: worker.cpu_times().user)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=200, choices=range(8, 1001), metavar="8-1000")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sqlite", action="store_true", help="in place of PostgreSQL")
    options = parser.parse_args()
    with nullcontext() if options.sqlite else postgres() as started:
        print(run(options.jobs, started, options.seed))
