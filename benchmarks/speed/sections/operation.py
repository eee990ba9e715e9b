"""What surrounds the computing: start-up, the command line, jobs, and the plain GET requests."""

import subprocess
import sys
import time
from functools import partial
from typing import Any

from benchmarks.service.cluster import AS_JOB, ROOT
from benchmarks.speed import cases, credence
from benchmarks.speed.credence import send
from benchmarks.speed.section import Bench, Row, Section, ms, once, warm
from benchmarks.speed.sections.uploads import delimited

SIZES = {"": 100, "-large": 30_000}
POLL_SECONDS = 0.005
JOB_SECONDS = 60
FULL, REDUCED = "y ~ x1 + x2 + x3 + x4", "y ~ x1 + x2"


def _row(work: str, seconds: float) -> Row:
    return Row({"work": work, "time": ms(seconds)})


def _python(*arguments: str) -> float:
    command = [sys.executable, *arguments]
    return warm(subprocess.run, command, cwd=ROOT, capture_output=True, check=True)[1]


def importing(_: Bench) -> Row:
    return _row("Python's start, and `import core.evaluate`", _python("-c", "import core.evaluate"))


def helping(_: Bench) -> Row:
    return _row("`credence --help`", _python("-m", "app.cli", "--help"))


def serving(bench: Bench) -> Row:
    (node, _), seconds = once(bench.cluster.serve)
    node.kill()
    return _row("`credence serve`, until `/health` answers", seconds)


def command(words: list[str], rows: int, report: bool, bench: Bench) -> Row:
    file, (name, *models) = bench.cluster.folder / "data.csv", words
    file.write_bytes(delimited(cases.glm(bench.rng("command"), "bernoulli", rows, 5).data))
    arguments = [name, str(file), *models, "--family", "bernoulli"]
    arguments += ["--report", str(file.with_suffix(".html"))] * report
    work = f"`credence {name}{' --report' * report}` on {rows:,} rows"
    return _row(work, _python("-m", "app.cli", *arguments))


def job(rows: int, bench: Bench) -> Row:
    client, case = bench.client, cases.glm(bench.rng("job"), "bernoulli", rows, 10)
    body = credence.stored(client, case)
    request = client.build_request("POST", "/v1/evaluate", json=body, headers=AS_JOB)

    def submit_and_collect() -> Any:
        location, deadline = send(client, request).headers["Location"], time.time() + JOB_SECONDS
        while not (found := client.get(location).json())["finished_at"] and time.time() < deadline:
            time.sleep(POLL_SECONDS)
        return found["result"]

    submit_and_collect()  # waits for the job workers to start
    result, seconds = warm(submit_and_collect)
    answer, plain = credence.over_http(client, "evaluate", body)
    row = _row(f"A job that evaluates {case.title} (as a request, {ms(plain)})", seconds)
    if result != answer:
        row.doubts.append("the job's result is not the plain request's")
    return row


def getting(path: str, bench: Bench) -> Row:
    return _row(
        f"`GET {path}`", warm(send, bench.client, bench.client.build_request("GET", path))[1]
    )


COMMANDS = (["fit", FULL], ["evaluate", FULL], ["compare", FULL, REDUCED])
PATHS = {
    "page": "/",
    "docs": "/docs",
    "openapi": "/openapi.json",
    "health": "/health",
    "ready": "/ready",
    "metrics": "/metrics",
    "distributions": "/v1/distributions",
    "datasets": "/v1/datasets",
    "jobs": "/v1/jobs",
}
SECTION = Section(
    {"import": importing, "help": helping, "serve": serving}
    | {
        words[0] + suffix: partial(command, words, rows, False)
        for words in COMMANDS
        for suffix, rows in SIZES.items()
    }
    | {"report": partial(command, COMMANDS[-1], SIZES[""], True)}
    | {f"job{suffix}": partial(job, rows) for suffix, rows in SIZES.items()}
    | {name: partial(getting, path) for name, path in PATHS.items()}
)
