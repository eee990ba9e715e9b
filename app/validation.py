"""Parses a body, and boils Pydantic's list of errors down to one refusal with its place."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails, from_json

from app.bulk import SHORTEST, Schema, parse_in_bulk
from core.errors import InputError, Path, suggest

ERRORS_READ = 100
LONGEST_NAME = 100


def parse(schema: type[Schema], body: bytes) -> Schema:
    body = body.removeprefix(BOM_UTF8)  # as Windows editors save it
    if len(body) > 4 * SHORTEST and (request := parse_in_bulk(schema, body)):
        return request
    try:
        return schema.model_validate_json(body)
    except ValidationError as error:
        errors = error.errors(include_url=False, include_input=False)[:ERRORS_READ]
    raise _refusal(schema, body, errors)


def _refusal(schema: type[BaseModel], body: bytes, errors: list[ErrorDetails]) -> InputError:
    for error in errors:
        if isinstance(cause := error.get("ctx", {}).get("error"), InputError):
            cause.field = _path(error, from_json(body)) + cause.field
            return cause
    if errors[0]["type"] == "json_invalid":
        cause = errors[0]["ctx"]["error"]
        return InputError("malformed_json", f"The body is not valid JSON: {cause}.")

    document = from_json(body)
    # A misspelt field comes first, as it explains a missing one.
    errors.sort(key=lambda error: error["type"] != "extra_forbidden")
    placed = [(_path(error, document), error) for error in errors]
    # Each branch of a union has its own complaint: the one that got deepest was the one meant.
    path, error = placed[0]
    for other_path, other in placed:
        if len(other_path) > len(path) and other_path[: len(path)] == path:
            path, error = other_path, other

    place = _spell(path)
    if error["type"] == "missing":
        return InputError("missing_field", f"{place} is required.", path)
    if error["type"] == "extra_forbidden":
        known = _field_names(schema, path[:-1])
        cure = suggest(str(path[-1])[:LONGEST_NAME], known) or f" Use: {', '.join(known)}."
        return InputError("unknown_field", f"{place} is not a known field.{cure}", path)
    complaints = dict.fromkeys(_complaint(other) for at, other in placed if at == path)
    detail = f"{place}: {', or '.join(complaints)}.".replace(", or should be ", ", or ")
    return InputError("invalid_value", detail, path)


def _complaint(error: ErrorDetails) -> str:
    return error["msg"].removeprefix("Value error, ").removeprefix("Input ").rstrip(".")


def _path(error: ErrorDetails, document: Any) -> Path:
    """The error's location in the document, without the labels of union branches."""
    path = []
    for step in error["loc"]:
        in_object = isinstance(document, dict) and step in document
        if in_object or (isinstance(document, list) and isinstance(step, int)):
            path.append(step)
            if isinstance(step, int) and step >= len(document):
                return tuple(path)
            document = document[step]
    return (*path, error["loc"][-1]) if error["type"] == "missing" else tuple(path)


def _spell(path: Path) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step[:LONGEST_NAME]}" for step in path)
    return "".join(steps).removeprefix(".") or "The body"


def _field_names(schema: type[BaseModel], path: Path) -> list[str]:
    """The fields allowed in the object at `path`."""
    schemas = [schema]
    for step in path:
        fields = [s.model_fields[str(step)] for s in schemas if step in s.model_fields]
        if fields:  # otherwise the step is an index or a key of the user's own
            schemas = [inner for field in fields for inner in _schemas_in(field.annotation)]
    return list(dict.fromkeys(name for s in schemas for name in s.model_fields))


def _schemas_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if hasattr(annotation, "model_fields"):
        yield annotation
    for argument in get_args(annotation):
        yield from _schemas_in(argument)
