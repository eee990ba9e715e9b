"""Gives each request an id, a line in the log, and its place in the metrics."""

import logging
import re
import secrets
import time
from http import HTTPMethod

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.errors import BUG
from app.logs import REQUEST_ID, event

_SECONDS = (0.001, 0.005, 0.025, 0.1, 0.5, 2, 10, 60, 300)
_PROBES = {"/health", "/ready", "/metrics"}
_USABLE_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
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
        self.app, self.metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        offered = Headers(scope=scope).get("x-request-id", "")
        request_id = offered if _USABLE_ID.fullmatch(offered) else secrets.token_hex(8)
        token, started, status = REQUEST_ID.set(request_id), time.perf_counter(), 0

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id.encode())]
            await send(message)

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
        route = getattr(scope.get("route"), "path", "other")
        self.metrics.requests.labels(route, status).inc()
        self.metrics.seconds.labels(route).observe(seconds)
        event(
            logger,
            "request",
            logging.DEBUG if route in _PROBES and status == 200 else logging.INFO,
            method=scope["method"] if scope["method"] in HTTPMethod.__members__ else "other",
            route=route,
            status=status,
            seconds=round(seconds, 4),
        )
