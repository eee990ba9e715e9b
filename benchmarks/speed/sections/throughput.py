"""Requests per second of the cheapest endpoints, beside an empty one."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median
from typing import Any

import httpx
from numpy.random import Generator

from benchmarks.service.cluster import ROOT, eventually, free_port
from benchmarks.speed.credence import over_http
from benchmarks.speed.section import Bench, Row, Section, Target, each, figure, once

BODIES = 1000  # all different, so that no cache of answers can help
CONNECTIONS = 32
SCRIPT = """
local requests, at = {}, 0
function init(args)
  for body in io.lines(args[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
  end
end
function request()
  at = at % #requests + 1
  return requests[at]
end
"""

Load = tuple[str, list[dict[str, Any]]]  # an endpoint, and the bodies to send it in turn


def updates(rng: Generator) -> Load:
    return "bayes/update", [
        {
            "prior": {"ill": p, "healthy": 1 - p},
            "evidence": [{"likelihood": {"ill": hit, "healthy": alarm}}],
        }
        for p, hit, alarm in rng.uniform(0.01, 0.99, (BODIES, 3)).round(3).tolist()
    ]


def conjugates(rng: Generator) -> Load:
    return "bayes/conjugate", [
        {"prior": "beta(1, 1)", "family": "binomial", "successes": won, "trials": won + lost}
        for won, lost in rng.integers(1, 1000, (BODIES, 2)).tolist()
    ]


def measure(bench: Bench, load: Load) -> Row:
    endpoint, bodies = load
    over_http(bench.client, endpoint, bodies[0], once)
    script, lines = bench.cluster.folder / "load.lua", bench.cluster.folder / "bodies"
    script.write_text(SCRIPT)
    lines.write_text("\n".join(map(json.dumps, bodies)))

    def rate(url: object) -> float:
        command = ["wrk", "-t1", f"-c{CONNECTIONS}", "-d1s", "-s", script, str(url), "--", lines]
        report = subprocess.check_output(command, text=True)
        if "Non-2xx" in report or "Socket errors" in report:
            raise RuntimeError(f"Some requests failed: {report}")
        return float(re.findall(r"Requests/sec:\s*(\S+)", report)[0])

    url = bench.client.base_url.join(f"/v1/{endpoint}")
    row = Row({"endpoint": f"`{endpoint}`"})
    if not bench.peers:
        row.cells["Credence"] = figure(median(rate(url) for _ in bench.seeds))
        return row
    with _empty_server() as empty_url:
        turns = [(rate(url), rate(empty_url)) for _ in bench.seeds]
    ours, empty = map(median, zip(*turns, strict=True))
    row.figure = 100 * ours / empty
    row.cells |= {
        "Credence": figure(ours),
        "empty": figure(empty),
        "share": figure(row.figure, "%"),
    }
    return row


@contextmanager
def _empty_server() -> Iterator[str]:
    port = free_port()
    url = f"http://127.0.0.1:{port}/"
    command = [sys.executable, "-m", "uvicorn", "benchmarks.speed.peers.empty:app"]
    command += [f"--port={port}", "--no-access-log", "--log-level=warning"]
    with subprocess.Popen(command, cwd=ROOT) as server:
        try:
            eventually(lambda: httpx.post(url, trust_env=False).is_success)
            yield url
        finally:
            server.terminate()


SECTION = Section(
    each(measure, {"update": updates, "conjugate": conjugates}),
    [Target("Requests per second, as a share of an empty endpoint's", min, 60, "%")],
)
