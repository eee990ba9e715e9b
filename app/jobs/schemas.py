"""What the service says about a job."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from app.errors import Problem
from app.schemas import Page, ResponseSchema

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class JobSummary(ResponseSchema):
    id: str
    endpoint: str
    status: Status
    progress: float = Field(description="The estimated share of the work done, from 0 to 1.")
    attempts: int = Field(description="More than 1 where a worker or a node was lost.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    error: Problem | None = Field(description="Why it failed, as a plain request would be told.")


class Job(JobSummary):
    result: dict[str, Any] | None = Field(description="The endpoint's answer, once it succeeded.")


class JobList(ResponseSchema):
    jobs: list[JobSummary] = Field(description="Newest first.")


class JobPage(Page):
    status: Status | None = None


def with_result(job: JobSummary, result: bytes | None) -> bytes:
    """A `Job` as JSON. The result is spliced in unparsed, however large it is."""
    return b'%b,"result":%b}' % (job.model_dump_json().encode()[:-1], result or b"null")
