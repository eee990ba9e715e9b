"""Schemathesis against the OpenAPI schema, under a memory cap: no 500, hang or crash (Linux).

python -m benchmarks.service.schema_fuzz [--seconds 600]
"""

import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path

from benchmarks.service.cluster import Cluster

_MEMORY_BYTES = 4 * 2**30  # for each process
_CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_schema_conformance"
)


def fuzz(url: str, seed: int, examples: int, phases: str) -> subprocess.CompletedProcess[str]:
    command = [
        *(str(Path(sys.executable).with_name("schemathesis")), "run", f"{url}/openapi.json"),
        *(f"--seed={seed}", f"--max-examples={examples}", f"--phases={phases}"),
        *(f"--checks={_CHECKS}", "--request-timeout=30", "--suppress-health-check=all"),
    ]
    with tempfile.TemporaryDirectory() as folder:  # for its caches
        return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def run(seconds: float, examples: int) -> bool:
    """Rounds with one seed after another, until the time is up or one fails."""
    with Cluster(workers=2, job_workers=1, time_limit=20) as cluster:
        server, client = cluster.serve(under=["prlimit", f"--data={_MEMORY_BYTES}"])
        end, seed = time.monotonic() + seconds, 0
        while True:
            phases = "fuzzing,stateful" if seed else "examples,coverage,fuzzing"
            result = fuzz(str(client.base_url).rstrip("/"), seed, examples, phases)
            seed += 1
            if result.returncode or time.monotonic() > end:
                break
        statuses = Counter(each["status"] for each in server.events("request"))
        print(f"{result.stdout}{result.stderr}\nRounds: {seed}. Statuses: {dict(statuses)}")
        for bug in server.events("A computation failed.") + server.events("A request failed."):
            print(bug["exception"], *bug["traceback"][-4:], sep="\n  ")
        return not result.returncode and client.get("/health").is_success


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--examples", type=int, default=50, help="for each operation and round")
    raise SystemExit(not run(**vars(parser.parse_args())))
