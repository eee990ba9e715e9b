"""The report of a finished job, drawn by a worker from what the job stored."""

from app.caller import Caller
from app.errors import Problem, ServiceError
from app.jobs.parts import EXHIBITS, REQUEST, RESULT, read_parts
from app.reports.negotiation import Origin
from app.reports.serving import Exhibited, page_of
from app.storage.database import connect


def job_report(origin: Origin, caller: Caller, id: str) -> bytes | Problem:
    """Needs no dataset. A job that stored no exhibits gets the plots that its result allows."""
    try:
        job, (body, result, exhibits) = read_parts(
            connect(caller.database), caller.owner, id, REQUEST, RESULT, EXHIBITS
        )
    except ServiceError as error:
        return error.problem
    return page_of(Exhibited(result, exhibits), origin, job.endpoint, body, job.media_type, id)
