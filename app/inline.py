"""Answers small requests to the cheapest endpoints in the server itself, ahead of the router.

FastAPI's routing takes longer than these computations do, and so does the trip to a worker.
Any request that is not plainly of this kind goes on to its route, which has all the refusals.
"""

from collections.abc import Callable
from typing import Any

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.answering import COMPUTATIONS, JSON, C, Computation, outcome_of, request_schema
from app.errors import Problem
from app.headers import headers_of
from app.reports.negotiation import VARY, wants_report
from app.validation import parse
from core.errors import InputError

INLINE_BYTES = 4096
_JSON = JSON.encode()
_HEADERS = MutableHeaders(VARY | {"Content-Type": JSON}).raw
_IS_QUICK: dict[Computation, Callable[[Any], bool]] = {}


def inline_when(is_quick: Callable[[Any], bool]) -> Callable[[C], C]:
    """Spare a request the trip to a worker if its body is small and it `is_quick`.

    Nothing can interrupt the event loop, so every such request must take a millisecond or two at
    most, whatever its numbers.
    """

    def mark(computation: C) -> C:
        _IS_QUICK[computation] = is_quick
        return computation

    return mark


class Inline:
    def __init__(self, app: ASGIApp, max_body_bytes: int) -> None:
        self.app, self.largest = app, min(INLINE_BYTES, max_body_bytes)
        self.computations = {path: each for path, each in COMPUTATIONS.items() if each in _IS_QUICK}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "").removeprefix(scope.get("root_path", ""))
        computation = self.computations.get(path)
        if not (computation and scope.get("method") == "POST" and self._is_plain(scope)):
            await self.app(scope, receive, send)
            return
        scope["route_pattern"] = path
        message = await receive()
        body = message.get("body", b"")
        while message.get("more_body"):
            message = await receive()
            body += message.get("body", b"")
        outcome = _answer(computation, body) if message["type"] == "http.request" else None
        if outcome is None:  # for a worker, unless the client has left
            await self.app(scope, _replaying({**message, "body": body}, receive), send)
        elif isinstance(outcome, Problem):
            await outcome.response()(scope, receive, send)
        else:
            headers = [(b"content-length", b"%d" % len(outcome)), *_HEADERS]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            await send({"type": "http.response.body", "body": outcome})

    def _is_plain(self, scope: Scope) -> bool:
        headers = headers_of(scope)
        length = headers.get(b"content-length", b"")
        return (
            headers.get(b"content-type", b"").partition(b";")[0] == _JSON
            and length.isdigit()
            and int(length) <= self.largest
            and headers.keys().isdisjoint((b"prefer", b"content-encoding", b"transfer-encoding"))
            and not (b"accept" in headers and wants_report(Request(scope)))
        )


def _answer(computation: Computation, body: bytes) -> bytes | Problem | None:
    """None if the request needs a worker after all."""
    try:
        request = parse(request_schema(computation), body)
    except InputError as error:
        return Problem.of_input(error)
    return outcome_of(lambda: computation(request)) if _IS_QUICK[computation](request) else None


def _replaying(message: Message, receive: Receive) -> Receive:
    unread = [message]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
