"""Warm worker processes that can be killed without disturbing one another."""

import asyncio
import gc
import logging
import math
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from contextlib import nullcontext
from ctypes import c_double
from functools import partial
from importlib import import_module
from typing import Any, Self, TypeVar

from pebble import ProcessExpired, ProcessPool
from threadpoolctl import threadpool_limits

from app.bodies import Body
from app.errors import ServiceError
from app.logs import REQUEST_ID, configure_logging
from app.settings import Settings
from core import progress

T = TypeVar("T")
logger = logging.getLogger(__name__)
SPAWN: Any = multiprocessing.get_context("spawn")
_progress = c_double()  # in a worker, memory that the parent reads


class Watch:
    """Shows how far a computation is, from any thread."""

    cell = c_double()

    @property
    def progress(self) -> float:
        return self.cell.value


class Workers:
    """Lends each computation a process, and replaces any process that does not finish its own.

    Each process is a Pebble pool of one. The members of a larger pool share a pipe and its lock,
    so a large body holds up the others' answers, and one killed while idle breaks them all.
    """

    def __init__(self, settings: Settings, preload: str, *, for_jobs: bool = False) -> None:
        self._settings = settings
        self._preload = preload
        self._count = settings.job_workers if for_jobs else settings.workers
        self._most = math.inf if for_jobs else self._count + settings.max_queue
        self._limit_name = "job_time_limit" if for_jobs else "time_limit"
        self._pools: dict[ProcessPool, c_double] = {}
        self._idle: asyncio.LifoQueue[ProcessPool] = asyncio.LifoQueue()  # warmest caches first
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
        await asyncio.gather(*(self._stop(pool) for pool in self._pools))

    async def run(self, function: Callable[..., T], *args: Any, watch: Watch | None = None) -> T:
        """Call a module-level function in a worker. Cancelling the call kills the worker."""
        if self.admitted >= self._most:
            raise ServiceError(
                503,
                "busy",
                f"Every worker is busy and {self._settings.max_queue} requests are waiting "
                "(CREDENCE_MAX_QUEUE). Try again shortly.",
            )
        self.admitted += 1
        try:
            args = tuple([await arg.joined() if isinstance(arg, Body) else arg for arg in args])
            while not (pool := await self._idle.get()).active:
                self._replace(pool)
            if watch:
                self._pools[pool].value = 0
                watch.cell = self._pools[pool]
            return await self._run_in(
                pool, _perform, (REQUEST_ID.get(), bool(watch), function, args)
            )
        finally:
            self.admitted -= 1

    async def _run_in(self, pool: ProcessPool, function: Callable[..., T], args: tuple) -> T:
        limit = getattr(self._settings, self._limit_name)
        release: Callable[[ProcessPool], None] = self._replace
        try:
            result = await asyncio.wait_for(_call(pool, function, args), limit)
            release = self._idle.put_nowait
            return result
        except TimeoutError:
            raise ServiceError(
                422,
                "time_limit",
                f"The computation was stopped at the limit of {limit:g} seconds. "
                f"Ask for less, or raise CREDENCE_{self._limit_name.upper()}.",
            ) from None
        except (ProcessExpired, BrokenExecutor):
            raise ServiceError(
                503,
                "worker_lost",
                "The process computing this request died, perhaps for lack of memory. "
                "Try again; if it recurs, send less data or give the server more memory.",
            ) from None
        finally:
            release(pool)

    async def _start(self) -> None:
        cell = SPAWN.RawValue(c_double)
        pool = ProcessPool(max_workers=1, context=SPAWN, initializer=_adopt, initargs=[cell])
        self._pools[pool] = cell
        try:
            await _call(pool, _prepare, (self._preload, self._settings.log_level))
        except Exception:
            await self._stop(pool)
            raise
        self._idle.put_nowait(pool)

    async def _stop(self, pool: ProcessPool) -> None:
        pool.stop()
        self._pools.pop(pool, None)
        await asyncio.shield(asyncio.to_thread(pool.join))

    def _replace(self, pool: ProcessPool) -> None:
        replacement = asyncio.create_task(self._restart(pool))
        self._replacements.add(replacement)
        replacement.add_done_callback(self._replacements.discard)

    async def _restart(self, pool: ProcessPool) -> None:
        await self._stop(pool)
        while True:  # whatever killed the last process may kill the next as it starts
            try:
                return await self._start()
            except Exception:
                logger.exception("A worker failed to start; trying again.")
                await asyncio.sleep(1)


def _call(pool: ProcessPool, function: Callable[..., T], args: tuple) -> asyncio.Future[T]:
    return asyncio.wrap_future(pool.schedule(function, args))


def _adopt(cell: c_double) -> None:
    global _progress
    _progress = cell


def _perform(request_id: str | None, watched: bool, function: Callable[..., T], args: tuple) -> T:
    REQUEST_ID.set(request_id)
    with progress.reporting(partial(setattr, _progress, "value")) if watched else nullcontext():
        return function(*args)


def _prepare(preload: str, log_level: str) -> None:
    """Make a new process ready for its first request."""
    # Pebble's own handler would wait for a long NumPy call to return.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    exit_with_parent()
    configure_logging(log_level)
    import_module(preload)
    import_module("scipy.linalg")  # brings a second BLAS, and only loaded ones can be limited
    threadpool_limits(1)  # `core` spreads its own blocks over threads
    gc.freeze()


def exit_with_parent() -> None:
    def wait() -> None:
        SPAWN.parent_process().join()
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
