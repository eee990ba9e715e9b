"""One try at a job. Starting another voids it, so a node given up for lost can do no harm."""

import time
from dataclasses import dataclass
from typing import Any, Self

import sqlalchemy as sa

from app.errors import Problem
from app.jobs.parts import EXHIBITS, REQUEST, RESULT
from app.jobs.store import UNFINISHED
from app.reports.serving import Exhibited
from app.storage.blobs import read_blob, write_blob
from app.storage.database import Database
from app.storage.tables import jobs, new_id


@dataclass(frozen=True)
class Attempt:
    db: Database
    job: sa.Row
    body: bytes

    @classmethod
    def start(cls, db: Database, id: str) -> Self | None:
        """None if the job has ended, or is gone."""
        change = jobs.update().where(jobs.c.id == id, UNFINISHED).returning(jobs)
        change = change.values(
            status="running",
            claim=new_id(),
            attempts=jobs.c.attempts + 1,
            progress=0,
            started_at=time.time(),
        )
        with db.transaction() as connection:
            job = connection.execute(change).first()
            return cls(db, job, read_blob(connection, id, REQUEST) or b"") if job else None

    def report(self, progress: float) -> bool:
        """Whether the job still wants this attempt."""
        with self.db.transaction() as connection:
            return self._change(connection, progress=progress)

    def finish(self, outcome: Exhibited | Problem) -> bool:
        """Whether this was the outcome that counts."""
        with self.db.transaction() as connection:
            if isinstance(outcome, Problem):
                error = outcome.encoded().decode()
                return self._change(
                    connection, status="failed", error=error, finished_at=time.time()
                )
            if won := self._change(
                connection, status="succeeded", progress=1, finished_at=time.time()
            ):
                write_blob(connection, self.job.id, RESULT, outcome.answer)
                write_blob(connection, self.job.id, EXHIBITS, outcome.exhibits)
            return won

    def withdraw(self) -> None:
        """Put the job back as if this attempt had not been."""
        fresh = {"progress": 0, "started_at": None, "attempts": self.job.attempts - 1}
        with self.db.transaction() as connection:
            self._change(connection, status="queued", **fresh)

    def is_superseded(self) -> bool:
        """Of an attempt that is over: whether the job still waits for another."""
        query = sa.select(jobs.c.id).where(jobs.c.id == self.job.id, UNFINISHED)
        with self.db.transaction() as connection:
            return connection.scalar(query) is not None

    def _change(self, connection: sa.Connection, **values: Any) -> bool:
        own = jobs.update().filter_by(id=self.job.id, claim=self.job.claim, status="running")
        return connection.execute(own.values(values)).rowcount == 1
