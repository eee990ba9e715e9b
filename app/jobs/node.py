"""A node: the process that takes jobs from the queue, with workers of its own."""

import asyncio
import logging
import signal
import threading
from contextlib import suppress

from dbos import DBOS, error

from app.errors import ServiceError
from app.jobs.membership import MISSED_BEATS, Membership, drop_finished_workflows
from app.jobs.runner import Runner
from app.jobs.store import APPLICATION, QUEUE, VERSION, WORKFLOW
from app.logs import configure_logging, event
from app.settings import Settings
from app.storage.database import Database
from app.workers import Workers

_POLL_SECONDS = 0.1  # a poll takes some 2 ms, so more of them would keep an idle node busy
logger = logging.getLogger(__name__)


def run_node(settings: Settings, preload: str) -> None:
    """Until SIGTERM, which lets running jobs finish for a while, or SIGINT, which does not."""
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, _: signals.append(number))
    configure_logging(settings.log_level)
    asyncio.run(_work(settings, preload, signals))


async def _work(settings: Settings, preload: str, signals: list[int]) -> None:
    db, left = Database(settings.database), threading.Event()
    membership = Membership(db)
    async with Workers(settings, preload, for_jobs=True) as workers:
        runner = Runner(db, settings, workers)
        membership.beat()
        interval = settings.node_timeout / MISSED_BEATS
        heart = threading.Thread(target=_beat, args=(membership, interval, left), daemon=True)
        try:
            await asyncio.to_thread(_launch, settings, membership.id, runner)
            heart.start()
            event(logger, "node started", node=membership.id, workers=settings.job_workers)
            while not signals:
                await asyncio.sleep(0.1)
        finally:
            patience = settings.drain_seconds if signals == [signal.SIGTERM] else 0
            await asyncio.to_thread(DBOS.destroy, workflow_completion_timeout_sec=patience)
            left.set()
            await runner.leave()
            with suppress(ServiceError):
                membership.leave()
    event(logger, "node stopped", node=membership.id)


def _launch(settings: Settings, node: str, runner: Runner) -> None:
    @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=None)  # `Runner` counts the attempts
    def run_job(id: str) -> None:
        runner.run(id)

    DBOS(
        config={
            "name": APPLICATION,
            "application_version": VERSION,
            "executor_id": node,
            "system_database_url": settings.database,
            "sys_db_pool_size": 5,
            "run_migrations": False,
            "log_level": "WARNING",
        }
    )
    DBOS.launch()
    DBOS.register_queue(
        QUEUE, worker_concurrency=settings.job_workers, polling_interval_sec=_POLL_SECONDS
    )


def _beat(membership: Membership, interval: float, left: threading.Event) -> None:
    while not left.wait(interval):
        try:
            membership.beat()
            membership.take_over()
            drop_finished_workflows()
        except ServiceError:
            pass  # logged already
        except Exception:
            logger.exception("A heartbeat failed.")


def wake_queue() -> None:
    with suppress(error.DBOSException):  # it is starting or stopping
        DBOS.wake_queue(QUEUE)
