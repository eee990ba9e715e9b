"""Warm worker processes that can be killed without disturbing one another."""

import asyncio
import logging
import math
from collections.abc import Callable, Coroutine
from ctypes import c_double
from typing import Any, Self, TypeVar

from app.errors import ServiceError
from app.settings import Settings
from app.worker import Worker

T = TypeVar("T")
logger = logging.getLogger(__name__)


class Watch:
    """Shows how far a computation is, from any thread."""

    cell = c_double()

    @property
    def progress(self) -> float:
        return self.cell.value


class Workers:
    """Lends each computation a process, and replaces any process that does not finish its own."""

    def __init__(self, settings: Settings, preload: str, *, for_jobs: bool = False) -> None:
        self._settings = settings
        self._preload = preload
        self._count = settings.job_workers if for_jobs else settings.workers
        self._most = math.inf if for_jobs else self._count + settings.max_queue
        self._limit_name = "job_time_limit" if for_jobs else "time_limit"
        self._workers: set[Worker] = set()
        self._idle: asyncio.LifoQueue[Worker] = asyncio.LifoQueue()  # warmest caches first
        self._replacements: set[asyncio.Task[None]] = set()
        self.admitted = 0

    async def __aenter__(self) -> Self:
        try:
            await asyncio.gather(*(self._start() for _ in range(self._count)))
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        for replacement in self._replacements:
            replacement.cancel()
        await asyncio.gather(*map(self._stop, self._workers))

    async def run(self, function: Callable[..., T], *args: Any, watch: Watch | None = None) -> T:
        """Call a module-level function in a worker, where a `Body` arrives as bytes.

        The function returns a `Problem` where it fails. Cancelling the call kills the worker.
        """
        if self.admitted >= self._most:
            raise ServiceError(
                503,
                "busy",
                f"Every worker is busy and {self._settings.max_queue} requests are waiting "
                "(CREDENCE_MAX_QUEUE). Try again shortly.",
            )
        self.admitted += 1
        try:
            while not (worker := await self._idle.get()).is_alive:
                self._replace(worker)
            if watch:
                worker.progress.value, watch.cell = 0, worker.progress
            return await self._run_in(worker, worker.call(function, args, bool(watch)))
        finally:
            self.admitted -= 1

    async def _run_in(self, worker: Worker, call: Coroutine[Any, Any, T]) -> T:
        limit = getattr(self._settings, self._limit_name)
        release: Callable[[Worker], None] = self._replace
        try:
            async with asyncio.timeout(limit):
                result = await call
            release = self._idle.put_nowait
            return result
        except TimeoutError:
            raise ServiceError(
                422,
                "time_limit",
                f"The computation was stopped at the limit of {limit:g} seconds. "
                f"Ask for less, or raise CREDENCE_{self._limit_name.upper()}.",
            ) from None
        except (EOFError, OSError):
            raise ServiceError(
                503,
                "worker_lost",
                "The process computing this request died, perhaps for lack of memory. "
                "Try again; if it recurs, send less data or give the server more memory.",
            ) from None
        finally:
            release(worker)

    async def _start(self) -> None:
        worker = await Worker.start(self._preload, self._settings.log_level)
        self._workers.add(worker)
        self._idle.put_nowait(worker)

    async def _stop(self, worker: Worker) -> None:
        self._workers.remove(worker)
        await worker.stop()

    def _replace(self, worker: Worker) -> None:
        if worker not in self._workers:  # all have been stopped
            return
        replacement = asyncio.create_task(self._restart(worker))
        self._replacements.add(replacement)
        replacement.add_done_callback(self._replacements.discard)

    async def _restart(self, worker: Worker) -> None:
        await self._stop(worker)
        while True:  # whatever killed the last process may kill the next as it starts
            try:
                return await self._start()
            except Exception:
                logger.exception("A worker failed to start; trying again.")
                await asyncio.sleep(1)
