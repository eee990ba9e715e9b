"""How a request to any computing endpoint becomes a job."""

import re
from typing import Any

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from app.answering import JSON
from app.errors import ServiceError
from app.jobs.schemas import Job, with_result

_LONGEST_KEY = 255
_ASYNC = re.compile(r"(^|,)\s*respond-async\s*($|[,;])", re.IGNORECASE)

ACCEPTED: dict[int | str, dict[str, Any]] = {
    202: {
        "model": Job,
        "description": "With `Prefer: respond-async`, the job that will compute the answer.",
        "headers": {"Location": {"schema": {"type": "string"}}},
    }
}
PARAMETERS = [
    {
        "name": "Prefer",
        "in": "header",
        "description": "`respond-async` answers at once with a job.",
        "schema": {"type": "string"},
    },
    {
        "name": "Idempotency-Key",
        "in": "header",
        "description": "Sending a job again with the same key gives the same job.",
        "schema": {"type": "string", "minLength": 1, "maxLength": _LONGEST_KEY},
    },
]


def wants_job(request: Request) -> bool:
    return any(map(_ASYNC.search, request.headers.getlist("prefer")))


async def submit(request: Request, endpoint: str, media_type: str, body: bytes) -> Response:
    state, owner = request.app.state, request.scope["owner"]
    key = request.headers.get("idempotency-key")
    if key is not None and not 1 <= len(key) <= _LONGEST_KEY:
        detail = f"Idempotency-Key must have 1 to {_LONGEST_KEY} characters."
        raise ServiceError(422, "invalid_value", detail)

    def accept() -> Response:
        job = state.jobs.submit(owner, endpoint, media_type, body, key, state.settings.max_jobs)
        headers = {"Location": f"/v1/jobs/{job.id}", "Preference-Applied": "respond-async"}
        return Response(with_result(job, state.jobs.result(job)), 202, headers, JSON)

    return await run_in_threadpool(accept)
