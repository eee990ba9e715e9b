"""Sees one job through to its end, on a thread of DBOS's, while a worker process computes."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from typing import Any, TypeVar

from app.answering import answer
from app.caller import Caller
from app.errors import BUG, Problem, ServiceError
from app.jobs.attempt import Attempt
from app.logs import REQUEST_ID, event
from app.reports.serving import Exhibited, exhibited
from app.settings import Settings
from app.storage.database import Database
from app.workers import Watch, Workers

T = TypeVar("T")

MOST_ATTEMPTS = 4
_REPORT_SECONDS = 0.25
_RETRY_SECONDS = 1
_KEEPS_DYING = Problem.of(
    503,
    "worker_lost",
    f"The process computing this job died {MOST_ATTEMPTS} times, perhaps for lack of memory. "
    "Send less data, or give the workers more memory.",
)
logger = logging.getLogger(__name__)


class _Abandoned(BaseException):
    """Leaves the workflow pending for another node. DBOS would record an `Exception` as its end."""


class Runner:
    def __init__(self, db: Database, settings: Settings, workers: Workers) -> None:
        self._db, self._settings, self._workers = db, settings, workers
        self._loop = asyncio.get_running_loop()
        self._leaving = threading.Event()
        self._threads: set[int] = set()

    def run(self, id: str) -> None:
        """Returns only once the job has ended. Running it again does no harm."""
        self._threads.add(threading.get_ident())
        try:
            while attempt := self._persist(Attempt.start, self._db, id):
                REQUEST_ID.set(attempt.job.request_id)
                if self._see_through(attempt):
                    return
        finally:
            self._threads.discard(threading.get_ident())

    async def leave(self) -> None:
        """Give back the jobs that are still running."""
        self._leaving.set()
        while self._threads:
            await asyncio.sleep(0.05)

    def _see_through(self, attempt: Attempt) -> bool:
        """False if the job should be tried again."""
        job = attempt.job
        event(logger, "job started", job=job.id, endpoint=job.endpoint, attempt=job.attempts)
        outcome = _KEEPS_DYING if job.attempts > MOST_ATTEMPTS else self._compute(attempt)
        if isinstance(outcome, Problem) and outcome.code == "worker_lost":
            if job.attempts < MOST_ATTEMPTS:
                return False
            outcome = _KEEPS_DYING
        if isinstance(outcome, Problem) and outcome.code == "storage_unavailable":
            self._persist(attempt.withdraw)  # its dataset was out of reach
            self._leaving.wait(_RETRY_SECONDS)
            return False
        ended = outcome is not None and self._persist(_record, attempt, outcome)
        if not ended and self._persist(attempt.is_superseded):
            raise _Abandoned
        return True

    def _compute(self, attempt: Attempt) -> Exhibited | Problem | None:
        """None if the job was cancelled or taken over."""
        job, watch = attempt.job, Watch()
        caller = Caller(job.owner, self._settings.database, is_job=True)
        task = (caller, job.endpoint, attempt.body, job.media_type)
        if job.attempts < MOST_ATTEMPTS:
            limit = self._settings.job_time_limit
            work = self._workers.run(exhibited, *task, limit, watch=watch)
        else:  # in case it is the plots that kill the worker
            work = self._workers.run(_unexhibited, *task, watch=watch)
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            while not futures.wait([future], _REPORT_SECONDS).done:
                with suppress(ServiceError):  # the work goes on while the database is away
                    if self._leaving.is_set():
                        attempt.withdraw()
                    elif not attempt.report(min(watch.progress, 0.99)):
                        return None
                if self._leaving.is_set():
                    raise _Abandoned
            return future.result()
        except ServiceError as error:
            return error.problem
        except Exception:
            logger.exception("A job failed.")
            return BUG
        finally:
            future.cancel()  # kills the worker, if it is still at work

    def _persist(self, action: Callable[..., T], *args: Any) -> T:
        """Waits for the database for as long as this node stays."""
        while True:
            with suppress(ServiceError):
                return action(*args)
            if self._leaving.wait(_RETRY_SECONDS):
                raise _Abandoned


def _unexhibited(caller: Caller, path: str, body: bytes, media_type: str) -> Exhibited | Problem:
    outcome = answer(caller, path, body, media_type)
    return outcome if isinstance(outcome, Problem) else Exhibited(outcome)


def _record(attempt: Attempt, outcome: Exhibited | Problem) -> bool:
    try:
        counts = attempt.finish(outcome)
    except ServiceError as error:
        if error.problem.code != "storage_full":
            raise
        counts = attempt.finish(outcome := error.problem)  # far smaller, so it may yet fit
    if counts:
        code = outcome.code if isinstance(outcome, Problem) else None
        event(logger, "job failed" if code else "job succeeded", job=attempt.job.id, code=code)
    return counts
