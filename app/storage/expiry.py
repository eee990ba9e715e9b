"""Deletes old datasets and finished jobs, where the operator has asked for that."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from app.errors import ServiceError
from app.logs import event
from app.settings import Settings
from app.storage.blobs import delete_with_blobs
from app.storage.database import Database
from app.storage.tables import datasets, jobs

_DAY = 86_400
_INTERVAL_SECONDS = 60
logger = logging.getLogger(__name__)


def expire(db: Database, settings: Settings) -> None:
    for table, since, days in (
        (datasets, datasets.c.created_at, settings.keep_datasets_days),
        (jobs, jobs.c.finished_at, settings.keep_jobs_days),
    ):
        if days:
            with db.transaction() as connection:
                count = delete_with_blobs(connection, table, since < time.time() - days * _DAY)
            if count:
                event(logger, "expired", kind=table.name, count=count)


@asynccontextmanager
async def expiring(db: Database, settings: Settings) -> AsyncIterator[None]:
    async def sweep() -> None:
        while True:
            with suppress(ServiceError):  # logged, and tried again next time
                await asyncio.to_thread(expire, db, settings)
            await asyncio.sleep(_INTERVAL_SECONDS)

    sweeping = asyncio.create_task(sweep())
    try:
        yield
    finally:
        sweeping.cancel()
