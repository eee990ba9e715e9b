"""What a worker does to answer with a report, at once or for a job."""

import logging
import math
import time
from codecs import BOM_UTF8
from dataclasses import dataclass, replace

from pydantic_core import from_json, to_json

from app.answering import JSON, answer
from app.caller import Caller
from app.errors import BUG, Problem
from app.reports.keeping import keeping
from app.reports.negotiation import Origin

_MOST_SECONDS = 30  # for exhibits, which seldom take one

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Exhibited:
    """With the request, all that a report is made from. Both are JSON."""

    answer: bytes
    exhibits: bytes = b""  # `models` and `uploads`, if they were kept


def exhibited(
    caller: Caller, path: str, body: bytes, media_type: str, time_limit: float = math.inf
) -> Exhibited | Problem:
    """The exhibits get half of the time that the answer leaves, at most."""
    deadline = time.monotonic() + time_limit
    with keeping() as kept:
        outcome = answer(caller, path, body, media_type)
    if isinstance(outcome, Problem):
        return outcome
    models = kept.exhibits(min((deadline - time.monotonic()) / 2, _MOST_SECONDS))
    return Exhibited(outcome, to_json({"models": models, "uploads": kept.uploads}))


def reported(
    origin: Origin, caller: Caller, path: str, body: bytes, media_type: str
) -> bytes | Problem:
    outcome = exhibited(caller, path, body, media_type)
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
    from app.reports.describe.warnings import cautions
    from app.reports.html import render
    from app.reports.reproduction import as_curl

    try:
        request = from_json(body.removeprefix(BOM_UTF8)) if media_type == JSON else {}
        kept = from_json(outcome.exhibits or b"{}")
        uploads = kept.get("uploads", {})
        report = describe(path, request, from_json(outcome.answer), kept.get("models"))
        of_files = [warning for each in uploads.values() for warning in each["warnings"]]
        report = replace(report, warnings=[*cautions(of_files), *report.warnings])
        command = as_curl(origin, path, media_type, body, request, uploads, job)
        return render(report, command).encode()
    except Exception:
        logger.exception("A report failed.")
        return BUG
