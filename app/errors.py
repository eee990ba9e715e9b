"""Every failure, as an RFC 9457 problem document."""

from dataclasses import asdict
from http import HTTPStatus
from typing import Any, Self

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from core.errors import InputError, TooLargeError, suggest

MEDIA_TYPE = "application/problem+json"
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "5"},
    503: {"Retry-After": "1"},
}
_MEANINGS = {
    401: "The API key is missing or unknown.",
    403: "The Host or the Origin is foreign.",
    404: "The caller has nothing with this id.",
    409: "The job has no result.",
    413: "The request is past a stated limit.",
    415: "The body is not of a media type that the endpoint takes.",
    422: "The request cannot be used, or ran past the time limit.",
    429: "The caller has too many unfinished jobs. Try again after `Retry-After` seconds.",
    503: "The service is busy, or lost a worker or its database. Try again after `Retry-After`.",
    507: "The disk is full. Nothing was stored.",
}


class Problem(BaseModel):
    """Why a request was not answered (RFC 9457)."""

    title: str = Field(description="The name of the HTTP status.")
    status: int
    code: str = Field(description="A stable name for the cause, for programs to match.")
    detail: str = Field(description="The cause and the cure, for people to read.")
    field: list[str | int] | None = Field(
        default=None, description="Keys and array indices (from 0) leading to the fault."
    )
    row: int | None = Field(default=None, description="The row of data at fault, from 1.")
    text: str | None = Field(default=None, description="The model text at fault.")
    character: int | None = Field(default=None, description="The place in `text`, from 1.")

    @classmethod
    def of(cls, status: int, code: str, detail: str, **place: Any) -> Self:
        title = HTTPStatus(status).phrase
        return cls(title=title, status=status, code=code, detail=detail, **place)

    @classmethod
    def of_input(cls, error: InputError) -> Self:
        status = 413 if isinstance(error, TooLargeError) else 422
        parts = asdict(error)
        parts["field"] = error.field or None
        return cls.of(status, **parts)

    def response(self) -> Response:
        return Response(self.encoded(), self.status, _HEADERS.get(self.status), MEDIA_TYPE)

    def encoded(self) -> bytes:
        return self.model_dump_json(exclude_none=True).encode()


BUG = Problem.of(500, "internal_error", "This is a bug in Credence. The server's log has more.")


class ServiceError(Exception):
    """The service itself, and not `core`, turns a request down."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(detail)
        self.problem = Problem.of(status, code, detail)


async def _on_service_error(request: Request, error: ServiceError) -> Response:
    return error.problem.response()


async def _on_input_error(request: Request, error: InputError) -> Response:
    return Problem.of_input(error).response()


async def _on_http_error(request: Request, error: HTTPException) -> Response:
    status, path, detail = HTTPStatus(error.status_code), request.scope["path"], error.detail
    headers = dict(error.headers or {})
    if status is HTTPStatus.NOT_FOUND:
        nearest = suggest(path[:100], request.app.openapi()["paths"])
        detail = f"Nothing is at this path; /docs lists the endpoints.{nearest}"
    elif "Allow" in headers:  # it names only the first route with this path
        pattern = getattr(request.scope.get("route"), "path", None)
        if methods := request.app.openapi()["paths"].get(pattern):
            headers["Allow"] = ", ".join(sorted(methods)).upper()
        detail = f"This path takes {headers['Allow']}, not {request.method}."
    response = Problem.of(status, status.name.lower(), detail).response()
    response.headers.update(headers)
    return response


async def _on_bad_parameter(request: Request, error: RequestValidationError) -> Response:
    fault = error.errors()[0]
    kind, *place = (str(step)[:100] for step in fault["loc"])
    unknown = fault["type"] == "extra_forbidden"
    complaint = "It is not known" if unknown else fault["msg"].removeprefix("Value error, ")
    name = f"parameter '{place[0]}'" if place else "parameters"
    code = "unknown_field" if unknown else "invalid_value"
    detail = f"In the {kind} {name}: {complaint.rstrip('.')}."
    return Problem.of(422, code, detail, field=place[:1] or None).response()


async def _on_disconnect(request: Request, error: ClientDisconnect) -> Response:
    return Response(status_code=499)  # nobody is left to read it


HANDLERS: dict[Any, Any] = {
    ServiceError: _on_service_error,
    InputError: _on_input_error,
    HTTPException: _on_http_error,
    RequestValidationError: _on_bad_parameter,
    ClientDisconnect: _on_disconnect,
}


def problem_responses(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """The OpenAPI entries for the problems that a route can answer with."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {
        status: {"description": _MEANINGS[status], "content": content}
        for status in (401, 403, *statuses)
    }
