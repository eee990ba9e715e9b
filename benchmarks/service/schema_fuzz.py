"""Schemathesis against the OpenAPI schema, under a memory cap: no 500, hang or crash (Linux).

python -m benchmarks.service.schema_fuzz [--seconds 600]
"""

import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path

import httpx

from benchmarks.service.cluster import Cluster

_MEMORY_BYTES = 4 * 2**30  # for each process
_TIME_LIMIT = 5
_CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_schema_conformance"
)


def fuzz(client: httpx.Client, *options: str) -> subprocess.CompletedProcess[str]:
    command = [
        str(Path(sys.executable).with_name("schemathesis")),
        *("run", str(client.base_url.join("/openapi.json")), f"--checks={_CHECKS}"),
        *("--request-timeout=30", "--suppress-health-check=all", *options),
    ]
    with tempfile.TemporaryDirectory() as folder:  # for its caches
        return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def run(seconds: int, seed: int) -> bool:
    # The time limit is short, or a few valid requests for long work would use up the run.
    with Cluster(workers=2, job_workers=1, time_limit=_TIME_LIMIT) as cluster:
        server, client = cluster.serve(under=["prlimit", f"--data={_MEMORY_BYTES}"])
        result = fuzz(client, f"--max-time={seconds}", f"--seed={seed}")
        requests = server.events("request")
        stopped = Counter(each["route"] for each in requests if each["seconds"] >= _TIME_LIMIT)
        print(result.stdout, result.stderr)
        print("Statuses:", dict(Counter(each["status"] for each in requests)))
        print("Stopped at the time limit:", dict(stopped))
        for bug in (
            bugs := server.events("A computation failed.") + server.events("A request failed.")
        ):
            print(bug["exception"], *bug["traceback"][-4:], sep="\n  ")
        return not (result.returncode or bugs) and client.get("/health").is_success


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--seed", type=int, default=0)
    raise SystemExit(not run(**vars(parser.parse_args())))
