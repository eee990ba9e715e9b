"""Gives each request an id, a line in the log, and its place in the metrics."""

import logging
import re
import time
from collections.abc import Awaitable
from functools import cache
from http import HTTPMethod
from random import getrandbits

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.errors import BUG
from app.headers import headers_of
from app.logs import REQUEST_ID, event

_SECONDS = (0.001, 0.005, 0.025, 0.1, 0.5, 2, 10, 60, 300)
_PROBES = {"/health", "/ready", "/metrics"}
_USABLE_ID = re.compile(rb"[\w.-]{1,64}")
_METHODS = frozenset(HTTPMethod.__members__)
logger = logging.getLogger(__name__)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "credence_requests", "Requests answered.", ["route", "status"], registry=registry
        )
        self.seconds = Histogram(
            "credence_request_seconds",
            "Time to answer.",
            ["route"],
            registry=registry,
            buckets=_SECONDS,
        )
        self.computations = Gauge(
            "credence_computations", "Requests that have or await a worker.", registry=registry
        )
        self.jobs = Gauge("credence_jobs", "Stored jobs.", ["status"], registry=registry)
        self.nodes = Gauge("credence_nodes", "Nodes that run jobs.", registry=registry)


class Monitor:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self.app = app
        self._requests, self._seconds = (
            cache(metrics.requests.labels),
            cache(metrics.seconds.labels),
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request_id = headers_of(scope).get(b"x-request-id")
        if not (request_id and _USABLE_ID.fullmatch(request_id)):
            request_id = b"%016x" % getrandbits(64)
        token, started, status = REQUEST_ID.set(request_id.decode()), time.perf_counter(), 0

        def send_marked(message: Message) -> "Awaitable[None]":
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
            return send(message)

        try:
            await self.app(scope, receive, send_marked)
        except Exception:
            logger.exception("A request failed.")
            if not status:
                await BUG.response()(scope, receive, send_marked)
        finally:
            self._record(scope, status, time.perf_counter() - started)
            REQUEST_ID.reset(token)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        # The route's pattern, as the path and the query are the user's text.
        route = scope.get("route_pattern") or getattr(scope.get("route"), "path", "other")
        self._requests(route, status).inc()
        self._seconds(route).observe(seconds)
        event(
            logger,
            "request",
            logging.DEBUG if route in _PROBES and status == 200 else logging.INFO,
            method=scope["method"] if scope["method"] in _METHODS else "other",
            route=route,
            status=status,
            seconds=round(seconds, 4),
        )
