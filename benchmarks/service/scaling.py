"""How much faster two one-core nodes finish a queue than one does (Linux).

python -m benchmarks.service.scaling [--jobs 60]
"""

import os
from argparse import ArgumentParser
from datetime import datetime

from benchmarks.service.cluster import AS_JOB, Cluster, eventually, postgres
from benchmarks.service.work import csv_file, ended, logistic, upload

_TARGET = 1.7


def seconds_for(count: int, cores: list[int]) -> float:
    """From the first job's submission to the last one's end."""
    with postgres() as database, Cluster(database_url=database.url, job_workers=1) as cluster:
        _, client = cluster.serve(workers=1, job_workers=0)
        for core in cores:
            cluster.work(under=["taskset", "--cpu-list", str(core)])
        dataset = upload(client, csv_file(5000))
        eventually(lambda: client.get("/ready").json()["nodes"] == len(cores))
        requests = [logistic(dataset, seed=n, sampler={"min_ess": 20_000}) for n in range(count)]
        ids = [client.post("/v1/posterior", json=r, headers=AS_JOB).json()["id"] for r in requests]
        jobs = [ended(client, id) for id in ids]
    assert all(job["status"] == "succeeded" for job in jobs)
    last = max(datetime.fromisoformat(job["finished_at"]) for job in jobs)
    return (last - datetime.fromisoformat(jobs[0]["created_at"])).total_seconds()


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=60)
    jobs, (first, second, *_) = parser.parse_args().jobs, sorted(os.sched_getaffinity(0))
    one, two = seconds_for(jobs, [first]), seconds_for(jobs, [first, second])
    print(
        f"{jobs} jobs: one node {one:.1f} s, two nodes {two:.1f} s, {one / two:.2f} times as fast"
    )
    raise SystemExit(one / two < _TARGET)
