"""Credence as its users meet it: over HTTP, and called from Python."""

import math
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.cases import Case
from benchmarks.measure import TARGET_ESS, Result, Run, summarise
from core.model import ModelSpec, build_model
from core.posterior import sample_posterior
from core.sample import SamplerOptions
from core.table import Table

START_SECONDS = 60
REQUEST_SECONDS = 300


@dataclass(frozen=True)
class Evaluation:
    """What /v1/evaluate gave with default settings: median time, and the worst error of WBIC."""

    seconds: float
    wbic_mcse: float


@contextmanager
def serve() -> Iterator[httpx.Client]:
    """Run `credence serve` on a free loopback port, and yield a client for it."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "app.cli", "serve", "--port", str(port)]
    command += ["--job-workers", "0", "--data-dir"]
    url = f"http://127.0.0.1:{port}"
    with (
        httpx.Client(base_url=url, timeout=REQUEST_SECONDS, trust_env=False) as client,
        TemporaryDirectory() as data,
        subprocess.Popen([*command, data], stdout=subprocess.DEVNULL) as server,
    ):
        try:
            _await_health(client, server)
            yield client
        finally:
            server.terminate()


def measure(client: httpx.Client, case: Case, seeds: range) -> Result:
    request = _request(case) | {"sampler": {"min_ess": TARGET_ESS}}
    post(client, "/v1/posterior", request | {"seed": seeds.stop})
    _sample_in_process(case, seeds.stop)
    runs, doubts = [], []
    for seed in seeds:
        seeded = request | {"seed": seed}
        answer, http_seconds = post(client, "/v1/posterior", seeded)
        python_means, python_seconds = _sample_in_process(case, seed)
        repeat, _ = post(client, "/v1/posterior", seeded | {"return_draws": True})
        draws = {name: np.array(repeat["draws"][name], float) for name in answer["parameters"]}
        runs.append(Run(summarise(draws), {"http": http_seconds, "python": python_seconds}))
        # The untimed repeat's ESS stands for a timed call only if both made the same draws.
        for call, means in [("HTTP", _means(answer)), ("Python", python_means)]:
            if not all(math.isclose(means[name], mean) for name, mean in _means(repeat).items()):
                doubts.append(
                    f"seed {seed}: the timed {call} call made other draws than were scored"
                )
        if not answer["converged"]:
            doubts.append(f"seed {seed}: Credence says that it did not converge")
    return Result(runs, doubts)


def evaluate(client: httpx.Client, case: Case, seeds: range) -> Evaluation:
    request = _request(case)
    timed = [post(client, "/v1/evaluate", request | {"seed": seed}) for seed in seeds]
    errors = np.array([answer["criteria"]["wbic"]["mcse"] for answer, _ in timed], float)
    return Evaluation(median(seconds for _, seconds in timed), float(errors.max()))


def _await_health(client: httpx.Client, server: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.ConnectError):
            if client.get("/health").is_success:
                return
        time.sleep(0.1)
    raise RuntimeError(f"`credence serve` exited, or was not healthy within {START_SECONDS} s")


def _request(case: Case) -> dict[str, Any]:
    return {"model": case.model, "data": {name: v.tolist() for name, v in case.data.items()}}


def post(client: httpx.Client, path: str, body: dict[str, Any]) -> tuple[Any, float]:
    """The answer, and the seconds from sending the serialised body to the answer's last byte."""
    request = client.build_request("POST", path, json=body)
    start = time.perf_counter()
    response = client.send(request)
    seconds = time.perf_counter() - start
    if not response.is_success:
        raise RuntimeError(f"{path} answered {response.status_code}: {response.text}")
    return response.json(), seconds


def _means(answer: dict[str, Any]) -> dict[str, float]:
    return {name: parameter["mean"] for name, parameter in answer["parameters"].items()}


def _sample_in_process(case: Case, seed: int) -> tuple[dict[str, float], float]:
    """Posterior means, and the seconds that they took from arrays and model text."""
    with threadpool_limits(1, user_api="blas"):
        start = time.perf_counter()
        model = build_model(ModelSpec(**case.model), Table(case.data))
        posterior = sample_posterior(model, SamplerOptions(min_ess=TARGET_ESS), seed=seed)
        seconds = time.perf_counter() - start
    return {name: parameter.mean for name, parameter in posterior.parameters.items()}, seconds
