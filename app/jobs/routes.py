"""The routes for jobs. Any computing endpoint makes one, given `Prefer: respond-async`."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from app.computing import JSON
from app.errors import ServiceError, problem_responses
from app.jobs.schemas import Job, JobList, JobPage, with_result
from app.jobs.store import Jobs

router = APIRouter(prefix="/v1/jobs", tags=["Jobs"], responses=problem_responses(422, 503))


@router.get("")
def list_jobs(request: Request, page: Annotated[JobPage, Query()]) -> JobList:
    """The caller's jobs, without their results."""
    jobs, owner = _jobs_of(request)
    return JobList(jobs=jobs.page(owner, page))


@router.get("/{id}", response_model=Job, responses=problem_responses(404))
def get_job(request: Request, id: str) -> Response:
    """A job's status and progress, and at the end its result or its error."""
    jobs, owner = _jobs_of(request)
    job = jobs.get(owner, id)
    return Response(with_result(job, jobs.result(job)), media_type=JSON)


@router.get(
    "/{id}/result", response_model=dict[str, Any], responses=problem_responses(404, 409, 413, 507)
)
def get_job_result(request: Request, id: str) -> Response:
    """What the endpoint would have answered to a plain request: its result, or its problem."""
    jobs, owner = _jobs_of(request)
    job = jobs.get(owner, id)
    if job.error and job.error.status != 503:  # which would invite the caller to ask again
        return job.error.response()
    if result := jobs.result(job):
        return Response(result, media_type=JSON)
    detail = f"The job has no result: its status is {job.status}."
    raise ServiceError(409, "no_result", f"{detail} {job.error.detail}" if job.error else detail)


@router.delete("/{id}", response_model=Job, responses=problem_responses(404, 507))
def cancel_job(
    request: Request,
    id: str,
    forget: Annotated[bool, Query(description="Also delete its request and result.")] = False,
) -> Response:
    """Cancel a job and free its worker. One that has already ended stays as it is."""
    jobs, owner = _jobs_of(request)
    jobs.cancel(owner, id)
    response = get_job(request, id)
    if forget:
        jobs.forget(owner, id)
    return response


def _jobs_of(request: Request) -> tuple[Jobs, str]:
    return request.app.state.jobs, request.scope["owner"]
