"""The files and requests that the trials send."""

from typing import Any

import httpx
import numpy as np

from benchmarks.service.cluster import eventually


def csv_file(rows: int, seed: int = 0) -> bytes:
    """A logistic regression of y on a, b and c."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    y = x @ [1, -0.5, 0] + rng.logistic(size=rows) > 0
    lines = (f"{int(won)},{a:.6f},{b:.6f},{c:.6f}" for won, (a, b, c) in zip(y, x, strict=True))
    return "\n".join(["y,a,b,c", *lines]).encode()


def upload(client: httpx.Client, file: bytes) -> str:
    return client.post("/v1/datasets", content=file).raise_for_status().json()["id"]


def logistic(dataset: str, **fields: Any) -> dict[str, Any]:
    return {
        "model": {"formula": "y ~ a + b + c", "family": "bernoulli"},
        "dataset": dataset,
    } | fields


def ended(client: httpx.Client, id: str, seconds: float = 90) -> dict[str, Any]:
    def poll() -> dict[str, Any]:
        job = client.get(f"/v1/jobs/{id}").json()
        return job if job.get("finished_at") else {}

    return eventually(poll, seconds)
