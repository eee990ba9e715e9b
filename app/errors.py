"""Every failure, as an RFC 9457 problem document."""

from dataclasses import asdict
from http import HTTPStatus
from typing import Any, Self

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from core.errors import InputError, TooLargeError, suggest

MEDIA_TYPE = "application/problem+json"
RETRY_AFTER_SECONDS = 1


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
        headers = {"Retry-After": str(RETRY_AFTER_SECONDS)} if self.status == 503 else None
        return Response(self.model_dump_json(exclude_none=True), self.status, headers, MEDIA_TYPE)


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
    headers = error.headers or {}
    if status is HTTPStatus.NOT_FOUND:
        nearest = suggest(path[:100], request.app.openapi()["paths"])
        detail = f"Nothing is at this path; /docs lists the endpoints.{nearest}"
    elif "Allow" in headers:
        detail = f"This path takes {headers['Allow']}, not {request.method}."
    response = Problem.of(status, status.name.lower(), detail).response()
    response.headers.update(headers)
    return response


async def _on_bug(request: Request, error: Exception) -> Response:
    return BUG.response()


HANDLERS: dict[Any, Any] = {
    ServiceError: _on_service_error,
    InputError: _on_input_error,
    HTTPException: _on_http_error,
    Exception: _on_bug,
}


def problem_responses(descriptions: dict[int, str]) -> dict[int | str, dict[str, Any]]:
    """The OpenAPI entries for the problems that a route can answer with."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {
        status: {"description": description, "content": content}
        for status, description in descriptions.items()
    }


def declare_problems(app: FastAPI) -> None:
    """Add `Problem` to OpenAPI. Given it as a model, FastAPI would call it application/json."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        document["components"]["schemas"].setdefault("Problem", schema)
        return document

    schema = Problem.model_json_schema()
    app.openapi = openapi  # type: ignore[method-assign]
