"""Many clients send mixed work. All are answered, /health stays quick, and memory levels off.

python -m benchmarks.service.soak [--clients 64] [--seconds 300]
"""

import asyncio
import multiprocessing
import random
import time
from argparse import ArgumentParser
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from typing import Any

import httpx
import numpy as np
import psutil

from app.examples import CARS
from benchmarks.service.cluster import AS_JOB, Cluster, Node
from benchmarks.service.work import csv_file, logistic, upload

_ANSWERS = {200, 201, 202, 204, 422, 429, 503}
_HEALTH_SECONDS = 0.1
_MOST_GROWTH = 1.05  # of memory, from the run's third quarter to its last


async def _act(client: httpx.AsyncClient, rng: random.Random, dataset: str, file: bytes) -> None:
    line = {"model": {"formula": f"dist ~ I(speed / {rng.uniform(1, 2):.4f})"}, "data": CARS}
    fit = logistic(dataset, seed=rng.randrange(2**32))
    match rng.choice(["update", "mle", "posterior", "evaluate", "compare", "upload", "job", "bad"]):
        case "update":
            await client.post("/v1/bayes/update", json={"prior": ["a", "b"], "evidence": []})
        case "compare":
            models = [line["model"], {"formula": "dist ~ 1"}]
            await client.post("/v1/compare", json={"models": models, "data": CARS})
        case "upload":
            if (response := await client.post("/v1/datasets", content=file)).is_success:
                await client.delete(response.headers["location"])
        case "job":
            if (
                response := await client.post("/v1/posterior", json=fit, headers=AS_JOB)
            ).is_success:
                await asyncio.sleep(1)
                await client.get(response.headers["location"])
                if rng.random() < 0.05:
                    await client.delete(response.headers["location"])
        case "bad":
            await client.post("/v1/mle", json=line | {"model": {"formula": "dist ~ ("}})
        case endpoint:
            await client.post(f"/v1/{endpoint}", json=rng.choice([line, fit]))


async def _crowd(url: str, dataset: str, clients: int, seconds: float) -> Counter:
    outcomes: Counter = Counter()
    file, end = csv_file(2000), time.monotonic() + seconds

    async def count(response: httpx.Response) -> None:
        outcomes[response.status_code] += 1

    async def one(seed: int) -> None:
        rng = random.Random(seed)
        # The server closes a connection after 5 idle seconds; reusing one just then would fail.
        options: Any = {
            "limits": httpx.Limits(keepalive_expiry=2),
            "verify": False,
            "trust_env": False,
        }
        async with httpx.AsyncClient(
            base_url=url, timeout=120, event_hooks={"response": [count]}, **options
        ) as client:
            while time.monotonic() < end:
                try:
                    await _act(client, rng, dataset, file)
                except httpx.TransportError as error:
                    outcomes[type(error).__name__] += 1
                await asyncio.sleep(0.01)

    await asyncio.gather(*map(one, range(clients)))
    return outcomes


def _send(*arguments: Any) -> Counter:
    return asyncio.run(_crowd(*arguments))


def _megabytes(server: Node) -> float:
    total = 0
    for process in server.family():
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / 2**20


def run(clients: int, seconds: float) -> bool:
    # The crowd has a process of its own, so that its delays are not counted as the server's.
    with Cluster() as cluster, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        server, client = cluster.serve()
        crowd = pool.submit(
            _send, str(client.base_url), upload(client, csv_file(2000)), clients, seconds
        )
        delays, memory = [], []
        while not crowd.done():
            delays.append(client.get("/health").raise_for_status().elapsed.total_seconds())
            if len(delays) % 10 == 1:
                memory.append(_megabytes(server))
            time.sleep(0.05)
    outcomes, slow = crowd.result(), np.quantile(delays, 0.99)
    quarters = [round(part.mean()) for part in np.array_split(memory, 4)]
    print(f"Outcomes: {dict(outcomes)}")
    print(f"/health: median {np.median(delays) * 1e3:.1f} ms, 99th percentile {slow * 1e3:.1f} ms")
    print(f"Resident memory of all processes, by quarter of the run: {quarters} MiB")
    level = quarters[3] <= _MOST_GROWTH * quarters[2]
    return set(outcomes) <= _ANSWERS and slow < _HEALTH_SECONDS and level


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=300)
    raise SystemExit(not run(**vars(parser.parse_args())))
