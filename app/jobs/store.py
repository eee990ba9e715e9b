"""Jobs as their owners see them: submitted, read, listed and cancelled."""

import json
import time
from collections.abc import Callable
from hashlib import sha256
from typing import get_args

import sqlalchemy as sa
from dbos import DBOSClient

from app.access import digest
from app.errors import ServiceError
from app.jobs.parts import REQUEST, RESULT, read_parts, unknown_job
from app.jobs.schemas import JobPage, JobSummary, Status
from app.logs import REQUEST_ID
from app.storage.blobs import delete_with_blobs, read_blob, write_blob
from app.storage.database import Database
from app.storage.tables import jobs, new_id, newest_first, owned

APPLICATION, QUEUE, WORKFLOW = "credence", "jobs", "run_job"
VERSION = "1"  # of the workflow, not the release, so that queued jobs outlive an upgrade
UNFINISHED = jobs.c.status.in_(["queued", "running"])


class Jobs:
    def __init__(self, db: Database) -> None:
        self._db = db
        self.wake: Callable[[], None] = lambda: None  # spares a node the wait for its next poll
        self._queue = DBOSClient(
            system_database_engine=db.engine,
            application_name=APPLICATION,
            retry_connection_errors=False,
        )

    def submit(
        self, owner: str, endpoint: str, media_type: str, body: bytes, key: str | None, most: int
    ) -> JobSummary:
        """The row, the request and the place in the queue commit together, or not at all."""
        id, marks = new_id(), {}
        if key:
            fingerprint = digest(f"{endpoint} {media_type} {sha256(body).hexdigest()}")
            marks = {"idempotency_key": digest(key), "fingerprint": fingerprint}
        with self._db.transaction(lock=f"jobs of {owner}") as connection:
            if marks and (earlier := _repeated(connection, owner, **marks)):
                return earlier
            _require_room(connection, owner, most)
            insertion = jobs.insert().values(
                id=id,
                owner=owner,
                endpoint=endpoint,
                media_type=media_type,
                request_id=REQUEST_ID.get(),
                status="queued",
                progress=0,
                attempts=0,
                created_at=time.time(),
                **marks,
            )
            row = connection.execute(insertion.returning(jobs)).one()
            write_blob(connection, id, REQUEST, body)
            self._queue.enqueue_in_transaction(
                connection,
                {
                    "workflow_name": WORKFLOW,
                    "queue_name": QUEUE,
                    "workflow_id": id,
                    "app_version": VERSION,
                },
                id,
            )
        self.wake()
        return _summary(row)

    def get(self, owner: str, id: str) -> JobSummary:
        with self._db.transaction() as connection:
            row = connection.execute(sa.select(jobs).where(owned(jobs, owner, id))).first()
        if row is None:
            raise unknown_job()
        return _summary(row)

    def result(self, job: JobSummary) -> bytes | None:
        if job.status != "succeeded":
            return None
        with self._db.transaction() as connection:
            if result := read_blob(connection, job.id, RESULT):
                return result
        raise unknown_job()  # deleted since

    def request(self, owner: str, id: str) -> tuple[bytes, str]:
        """The body as it was sent, and its media type."""
        row, (body,) = read_parts(self._db, owner, id, REQUEST)
        return body, row.media_type

    def page(self, owner: str, page: JobPage) -> list[JobSummary]:
        query = newest_first(jobs, owner, page.limit, page.before)
        query = query.filter_by(status=page.status) if page.status else query
        with self._db.transaction() as connection:
            return [_summary(row) for row in connection.execute(query)]

    def cancel(self, owner: str, id: str) -> None:
        """The node that runs it sees the change at its next report of progress."""
        change = jobs.update().where(owned(jobs, owner, id), UNFINISHED)
        with self._db.transaction() as connection:
            connection.execute(change.values(status="cancelled", finished_at=time.time()))

    def forget(self, owner: str, id: str) -> None:
        with self._db.transaction() as connection:
            delete_with_blobs(connection, jobs, owned(jobs, owner, id))

    def counts(self) -> dict[str, int]:
        query = sa.select(jobs.c.status, sa.func.count()).group_by(jobs.c.status)
        with self._db.transaction() as connection:
            found = {status: count for status, count in connection.execute(query)}  # noqa: C416
        return dict.fromkeys(get_args(Status), 0) | found


def _repeated(
    connection: sa.Connection, owner: str, idempotency_key: str, fingerprint: str
) -> JobSummary | None:
    query = sa.select(jobs).filter_by(owner=owner, idempotency_key=idempotency_key)
    if (row := connection.execute(query).first()) is None:
        return None
    if row.fingerprint != fingerprint:
        raise ServiceError(
            422,
            "idempotency_key_reused",
            f"This Idempotency-Key came with a different request, which became job {row.id}. "
            "Send the same bytes to the same endpoint, or use a new key.",
        )
    return _summary(row)


def _require_room(connection: sa.Connection, owner: str, most: int) -> None:
    unfinished = sa.select(sa.func.count()).where(jobs.c.owner == owner, UNFINISHED)
    if connection.execute(unfinished).scalar_one() >= most:
        raise ServiceError(
            429,
            "too_many_jobs",
            f"You have {most:,} unfinished jobs, which is the limit (CREDENCE_MAX_JOBS). "
            "Wait for some, or cancel some.",
        )


def _summary(row: sa.Row) -> JobSummary:
    return JobSummary.model_validate(row._asdict() | {"error": json.loads(row.error or "null")})
