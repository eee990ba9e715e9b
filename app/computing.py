"""Turns a plain function from request schema to response schema into an endpoint.

FastAPI reads the function's signature and docstring for OpenAPI, but never calls it or parses its
body. The bytes go to a worker, which parses, computes and returns the answer's bytes.
"""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from functools import cache
from typing import Any, TypeVar, get_type_hints

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.requests import ClientDisconnect

from app.errors import BUG, Problem, ServiceError, problem_responses
from app.validation import parse
from core.errors import InputError, TooLargeError

Computation = Callable[[Any], BaseModel]
Reader = Callable[[bytes], BaseModel]
C = TypeVar("C", bound=Computation)

JSON = "application/json"
INLINE_BYTES = 4096
PROBLEMS = {
    413: "The request is past a stated limit.",
    415: "The body is not of a media type that the endpoint takes.",
    422: "The request cannot be used, or ran past the time limit.",
    503: "The service is busy, or lost a worker. Try again after `Retry-After` seconds.",
}
logger = logging.getLogger(__name__)


def computing_router(tag: str) -> APIRouter:
    """A router under /v1 for functions of the form `def name(request: In) -> Out`."""
    return APIRouter(
        prefix="/v1", tags=[tag], route_class=ComputingRoute, responses=problem_responses(PROBLEMS)
    )


def inline_when_small(computation: C) -> C:
    """Spare small bodies the trip to a worker.

    Nothing can interrupt the event loop, so this is only for a computation that takes about a
    millisecond at most on any body of up to `INLINE_BYTES`.
    """
    vars(computation)["inline_bytes"] = INLINE_BYTES
    return computation


def also_reads(media_type: str, reader: Reader) -> Callable[[C], C]:
    """Take binary bodies of this type too. `reader` makes the request from one, in the worker."""

    def mark(computation: C) -> C:
        vars(computation)["readers"] = _readers(computation) | {media_type: reader}
        return computation

    return mark


class ComputingRoute(APIRoute):
    def __init__(self, path: str, endpoint: Computation, **options: Any) -> None:
        # Pydantic sorts the keys of a schema's examples; this copy, shown in /docs, keeps them.
        extra: Any = _request_schema(endpoint).model_config.get("json_schema_extra", {})
        if examples := extra.get("examples"):
            binary = {"schema": {"type": "string", "format": "binary"}}
            content = {JSON: {"example": examples[0]}} | dict.fromkeys(_readers(endpoint), binary)
            body = {"requestBody": {"content": content}}
            options["openapi_extra"] = body | (options.get("openapi_extra") or {})
        super().__init__(path, endpoint, **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        computation = self.endpoint
        inline_bytes = getattr(computation, "inline_bytes", 0)

        async def handle(request: Request) -> Response:
            try:
                media_type = _media_type(request, computation)
                body = await _read_body(request)
                if len(body) <= inline_bytes:
                    outcome = answer(computation, body, media_type)
                else:
                    work = request.app.state.workers.run(answer, computation, body, media_type)
                    outcome = await _while_connected(request, work)
            except ClientDisconnect:
                return Response(status_code=499)  # nobody is left to read it
            if isinstance(outcome, Problem):
                return outcome.response()
            return Response(outcome, media_type=JSON)

        return handle


def answer(computation: Computation, body: bytes, media_type: str = JSON) -> bytes | Problem:
    """Parse, compute and serialise. Failures are returned, as values cross processes whole."""
    try:
        reader = _readers(computation).get(media_type)
        response = computation(
            reader(body) if reader else parse(_request_schema(computation), body)
        )
        return response.model_dump_json(by_alias=True).encode()
    except InputError as error:
        return Problem.of_input(error)
    except MemoryError:
        return Problem.of(
            413, "out_of_memory", "The server has too little memory for this. Ask for less."
        )
    except Exception:
        logger.exception("%s failed.", computation.__name__)
        return BUG


@cache
def _request_schema(computation: Computation) -> type[BaseModel]:
    (schema,) = (hint for name, hint in get_type_hints(computation).items() if name != "return")
    return schema


def _readers(computation: Computation) -> dict[str, Reader]:
    return getattr(computation, "readers", {})


def _media_type(request: Request, computation: Computation) -> str:
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type != JSON and media_type not in _readers(computation):
        others = "".join(f", or as {other}" for other in _readers(computation))
        raise ServiceError(
            415,
            "unsupported_media_type",
            f"Send the body as JSON, with the header 'Content-Type: {JSON}'{others}.",
        )
    return media_type


async def _read_body(request: Request) -> bytes:
    limit = request.app.state.settings.max_body_bytes
    _check_size(int(request.headers.get("content-length", 0)), limit)
    chunks, size = [], 0
    async for chunk in request.stream():
        size += len(chunk)
        _check_size(size, limit)
        chunks.append(chunk)
    return b"".join(chunks)


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLargeError(
            "body_too_large",
            f"The body is over the limit of {limit:,} bytes. "
            "Leave out unused columns, or raise CREDENCE_MAX_BODY_BYTES.",
        )


async def _while_connected(
    request: Request, work: Coroutine[Any, Any, bytes | Problem]
) -> bytes | Problem:
    working = asyncio.create_task(work)
    leaving = asyncio.ensure_future(request.receive())  # after the body comes only a disconnect
    try:
        await asyncio.wait((working, leaving), return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()
