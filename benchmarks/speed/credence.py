"""Credence as its users meet it: over HTTP, and called from Python."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

import httpx
import pyarrow as pa
import pyarrow.parquet as pq
from threadpoolctl import threadpool_limits

from benchmarks.speed.cases import Case, Columns
from benchmarks.speed.section import warm
from core.model import ModelSpec, build_model
from core.table import Table

T = TypeVar("T")
Clock = Callable[..., tuple[Any, float]]


class _Pieces(httpx.SyncByteStream):
    """Given a body whole, httpx copies its unsent rest at every write, and we would time that."""

    def __init__(self, body: bytes) -> None:
        self._body = body

    def __iter__(self) -> Iterator[bytes]:
        return iter(partial(io.BytesIO(self._body).read, 2**19), b"")


def send(client: httpx.Client, request: httpx.Request) -> httpx.Response:
    request.stream = _Pieces(request.content)
    response = client.send(request)
    if not response.is_success:
        raise RuntimeError(f"{request.url.path} answered {response.status_code}: {response.text}")
    return response


def over_http(
    client: httpx.Client, endpoint: str, body: dict[str, Any], clock: Clock = warm
) -> tuple[Any, float]:
    """The answer, and the seconds from sending the serialised body to the answer's last byte."""
    request = client.build_request("POST", f"/v1/{endpoint}", json=body)
    response, seconds = clock(send, client, request)
    return response.json(), seconds


def from_python(
    ask: Callable[..., T], case: Case, *arguments: Any, clock: Clock = warm, **keywords: Any
) -> tuple[T, float]:
    """The answer, and the seconds that it took from arrays and model text."""

    def call() -> T:
        return ask(build_model(ModelSpec(**case.model), Table(case.data)), *arguments, **keywords)

    with threadpool_limits(1, user_api="blas"):  # as in the workers: `core` has threads of its own
        return clock(call)


def parquet(data: Columns) -> bytes:
    pq.write_table(pa.table(data), file := io.BytesIO(), use_dictionary=False, compression="none")
    return file.getvalue()


def stored(client: httpx.Client, case: Case) -> dict[str, Any]:
    """A request that names the data, which is uploaded now."""
    upload = client.build_request("POST", "/v1/datasets", content=parquet(case.data))
    return {"model": case.model, "dataset": send(client, upload).json()["id"]}
