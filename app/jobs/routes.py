"""The routes for jobs. Any computing endpoint makes one, given `Prefer: respond-async`."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from app.answering import JSON
from app.caller import Caller
from app.errors import Problem, ServiceError, problem_responses
from app.jobs.reporting import job_report
from app.jobs.schemas import Job, JobList, JobPage, with_result
from app.jobs.store import Jobs
from app.reports.negotiation import REPORTED, VARY, Origin, report_response, wants_report

_AS_SENT: dict[int | str, dict[str, Any]] = {
    200: {"description": "In the media type that it was sent as.", "content": {"*/*": {}}}
}

router = APIRouter(prefix="/v1/jobs", tags=["Jobs"], responses=problem_responses(422, 503))


@router.get("")
def list_jobs(request: Request, page: Annotated[JobPage, Query()]) -> JobList:
    """The caller's jobs, without their results."""
    jobs, owner = _jobs_of(request)
    return JobList(jobs=jobs.page(owner, page))


@router.get("/{id}", response_model=Job, responses=REPORTED | problem_responses(404))
async def get_job(request: Request, id: str) -> Response:
    """A job's status and progress, and at the end its result or its error.

    Only a job that has succeeded has a report; any other is described in JSON.
    """
    return await _report(request, id) or await run_in_threadpool(_status, request, id)


@router.get(
    "/{id}/result",
    response_model=dict[str, Any],
    responses=REPORTED | problem_responses(404, 409, 413, 507),
)
async def get_job_result(request: Request, id: str) -> Response:
    """What the endpoint would have answered to a plain request: its result, or its problem."""
    return await _report(request, id) or await run_in_threadpool(_result, request, id)


@router.get("/{id}/request", response_class=Response, responses=_AS_SENT | problem_responses(404))
def get_job_request(request: Request, id: str) -> Response:
    """The body that made the job, byte for byte."""
    jobs, owner = _jobs_of(request)
    body, media_type = jobs.request(owner, id)
    return Response(body, headers={"X-Content-Type-Options": "nosniff"}, media_type=media_type)


@router.delete("/{id}", response_model=Job, responses=problem_responses(404, 507))
def cancel_job(
    request: Request,
    id: str,
    forget: Annotated[bool, Query(description="Also delete its request and result.")] = False,
) -> Response:
    """Cancel a job and free its worker. One that has already ended stays as it is."""
    jobs, owner = _jobs_of(request)
    jobs.cancel(owner, id)
    response = _status(request, id)
    if forget:
        jobs.forget(owner, id)
    return response


async def _report(request: Request, id: str) -> Response | None:
    """None unless one is wanted, and there is one."""
    if not wants_report(request):
        return None
    (jobs, owner), state = _jobs_of(request), request.app.state
    if (await run_in_threadpool(jobs.get, owner, id)).status != "succeeded":
        return None
    task = (Origin.of(request), Caller(owner, state.database), id)
    outcome = await state.workers.run(job_report, *task)
    return outcome.response() if isinstance(outcome, Problem) else report_response(outcome)


def _status(request: Request, id: str) -> Response:
    jobs, owner = _jobs_of(request)
    job = jobs.get(owner, id)
    return Response(with_result(job, jobs.result(job)), 200, VARY, JSON)


def _result(request: Request, id: str) -> Response:
    jobs, owner = _jobs_of(request)
    job = jobs.get(owner, id)
    if job.error and job.error.status != 503:  # which would invite the caller to ask again
        return job.error.response()
    if result := jobs.result(job):
        return Response(result, 200, VARY, JSON)
    detail = f"The job has no result: its status is {job.status}."
    raise ServiceError(409, "no_result", f"{detail} {job.error.detail}" if job.error else detail)


def _jobs_of(request: Request) -> tuple[Jobs, str]:
    return request.app.state.jobs, request.scope["owner"]
