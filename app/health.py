"""Tells a supervisor how the service is."""

from contextlib import suppress
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from app import __version__
from app.errors import ServiceError, problem_responses
from app.jobs.membership import count_nodes
from app.schemas import ResponseSchema

router = APIRouter(tags=["Service"], responses=problem_responses())


class Health(ResponseSchema):
    status: Literal["ok"]
    version: str


class Readiness(ResponseSchema):
    status: Literal["ready"]
    nodes: int


@router.get("/health")
async def health() -> Health:
    """Answers once the workers have started, however busy they are."""
    return Health(status="ok", version=__version__)


@router.get("/ready", responses=problem_responses(503))
def ready(request: Request) -> Readiness:
    """Answers 200 while the database does too. `nodes` counts those that run jobs."""
    return Readiness(status="ready", nodes=count_nodes(request.app.state.db))


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> Response:
    """Counts and timings, for Prometheus."""
    state = request.app.state
    state.metrics.computations.set(state.workers.admitted)
    with suppress(ServiceError):  # the rest matters most when the database is down
        state.metrics.nodes.set(count_nodes(state.db))
        for status, count in state.jobs.counts().items():
            state.metrics.jobs.labels(status).set(count)
    return Response(generate_latest(state.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
