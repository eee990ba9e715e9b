"""What a worker does to answer with a report, at once or for a job."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from pydantic_core import from_json, to_json

from app.caller import Caller
from app.errors import BUG, Problem
from app.reports.keeping import keeping
from app.reports.negotiation import Origin

Answerer = Callable[[Caller, str, bytes, str], bytes | Problem]  # `app.computing.answer`

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Exhibited:
    """With the request, all that a report is made from. Both are JSON."""

    answer: bytes
    exhibits: bytes = b"{}"


def exhibited(
    answer: Answerer, caller: Caller, path: str, body: bytes, media_type: str
) -> Exhibited | Problem:
    with keeping() as kept:
        outcome = answer(caller, path, body, media_type)
    if isinstance(outcome, Problem):
        return outcome
    return Exhibited(outcome, to_json(kept.exhibits()))


def reported(
    answer: Answerer, origin: Origin, caller: Caller, path: str, body: bytes, media_type: str
) -> bytes | Problem:
    outcome = exhibited(answer, caller, path, body, media_type)
    if isinstance(outcome, Problem):
        return outcome
    return page_of(outcome, origin, path, body, media_type)


def page_of(
    outcome: Exhibited,
    origin: Origin,
    path: str,
    body: bytes,
    media_type: str,
    job: str | None = None,
) -> bytes | Problem:
    from app.reports.describe import describe
    from app.reports.html import render
    from app.reports.reproduction import as_curl

    try:
        request = from_json(body) if media_type == "application/json" else {}
        report = describe(path, request, from_json(outcome.answer), from_json(outcome.exhibits))
        return render(report, as_curl(origin, path, media_type, body, request, job)).encode()
    except Exception:
        logger.exception("A report failed.")
        return BUG
