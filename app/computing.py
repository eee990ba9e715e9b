"""Turns a plain function from request schema to response schema into an endpoint.

FastAPI reads the function's signature and docstring for OpenAPI, but never calls it or parses its
body. The bytes go to a worker, which parses, computes and returns the answer's bytes.
"""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute

from app.answering import COMPUTATIONS, JSON, Computation, answer, readers_of, request_schema
from app.bodies import while_connected
from app.caller import Caller
from app.errors import Problem, ServiceError, problem_responses
from app.jobs.submission import ACCEPTED, PARAMETERS, submit, wants_job
from app.reports.negotiation import REPORTED, VARY, Origin, report_response, wants_report
from app.reports.serving import reported
from app.validation import parse

_COMPRESSIONS = {"gzip", "deflate", "br", "zstd"}
_CHECKED_BYTES = 2**16  # a job this small is refused at once if it does not fit its schema


def computing_router(tag: str) -> APIRouter:
    """A router under /v1 for functions of the form `def name(request: In) -> Out`."""
    responses = REPORTED | ACCEPTED | problem_responses(413, 415, 422, 429, 503, 507)
    return APIRouter(prefix="/v1", tags=[tag], route_class=ComputingRoute, responses=responses)


class ComputingRoute(APIRoute):
    def __init__(self, path: str, endpoint: Computation, **options: Any) -> None:
        COMPUTATIONS[path] = endpoint
        options["openapi_extra"] = {"parameters": PARAMETERS} | (options.get("openapi_extra") or {})
        # Pydantic sorts the keys of a schema's examples; this copy, shown in /docs, keeps them.
        extra: Any = request_schema(endpoint).model_config.get("json_schema_extra", {})
        if examples := extra.get("examples"):
            binary = {"schema": {"type": "string", "format": "binary"}}
            content = {JSON: {"example": examples[0]}} | dict.fromkeys(readers_of(endpoint), binary)
            body = {"requestBody": {"content": content}}
            options["openapi_extra"] = body | options["openapi_extra"]
        super().__init__(path, endpoint, **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        computation = self.endpoint

        async def handle(request: Request) -> Response:
            state, media_type = request.app.state, _media_type(request, computation)
            async with state.bodies.hold(request) as body:
                if wants_job(request):
                    content = await body.joined()
                    if media_type == JSON and body.size <= _CHECKED_BYTES:
                        parse(request_schema(computation), content)
                    return await submit(request, self.path, media_type, content)
                task = (Caller(request.scope["owner"], state.database), self.path, body, media_type)
                if as_report := wants_report(request):
                    work = state.workers.run(reported, Origin.of(request), *task)
                else:
                    work = state.workers.run(answer, *task)
                outcome = await while_connected(request, work)
            if isinstance(outcome, Problem):
                return outcome.response()
            return report_response(outcome) if as_report else Response(outcome, 200, VARY, JSON)

        return handle


def _media_type(request: Request, computation: Computation) -> str:
    if request.headers.get("content-encoding", "").lower() in _COMPRESSIONS:
        detail = (
            "Send the body uncompressed, without Content-Encoding. A large table can be uploaded "
            "to /v1/datasets as gzip."
        )
        raise ServiceError(415, "unsupported_media_type", detail)
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type != JSON and media_type not in readers_of(computation):
        others = "".join(f", or as {other}" for other in readers_of(computation))
        raise ServiceError(
            415,
            "unsupported_media_type",
            f"Send the body as JSON, with the header 'Content-Type: {JSON}'{others}.",
        )
    return media_type
