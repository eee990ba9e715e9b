"""Adds to the OpenAPI document what FastAPI cannot read from the routes."""

from functools import cache
from typing import Any

from fastapi import FastAPI

from app.errors import Problem

_KEY = {"type": "http", "scheme": "bearer", "description": "Needed where the server has keys."}


def complete_openapi(app: FastAPI) -> None:
    generate = app.openapi

    @cache
    def openapi() -> dict[str, Any]:
        document = generate()
        # Given `Problem` as a response's model, FastAPI would call it application/json.
        document["components"]["schemas"].setdefault("Problem", Problem.model_json_schema())
        document["components"]["securitySchemes"] = {"key": _KEY}
        document["security"] = [{"key": []}, {}]
        return document

    app.openapi = openapi  # type: ignore[method-assign]
