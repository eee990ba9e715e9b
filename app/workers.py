"""Warm worker processes that can be killed without disturbing one another."""

import asyncio
import gc
import logging
import math
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, nullcontext, suppress
from ctypes import c_double
from functools import partial
from importlib import import_module
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Self, TypeVar

from threadpoolctl import threadpool_limits

from app.bodies import Body
from app.errors import BUG, ServiceError
from app.logs import REQUEST_ID, configure_logging
from app.settings import Settings
from core import progress

T = TypeVar("T")
logger = logging.getLogger(__name__)
SPAWN: Any = multiprocessing.get_context("spawn")
# A fork of a process that has done the imports is ready in milliseconds, and shares their memory.
_FORK: Any = multiprocessing.get_context("forkserver") if sys.platform == "linux" else SPAWN


class Watch:
    """Shows how far a computation is, from any thread."""

    cell = c_double()

    @property
    def progress(self) -> float:
        return self.cell.value


class _Worker:
    def __init__(self, *preparation: str) -> None:
        self.progress = _FORK.RawValue(c_double)
        self.pipe, theirs = _FORK.Pipe()
        args = (theirs, self.progress, *preparation)
        self.process = _FORK.Process(target=_serve, args=args, daemon=True)
        with theirs:
            self.process.start()
        self.pipe.recv()  # it is ready

    def call(self, request_id: str | None, watched: bool, work: Callable[..., T], args: tuple) -> T:
        self.pipe.send((request_id, watched, work, args))
        for arg in args:
            if isinstance(arg, Body):
                arg.send(self.pipe)
        return self.pipe.recv()


class Workers:
    """Lends each computation a process, and replaces any process that does not finish its own."""

    def __init__(self, settings: Settings, preload: str, *, for_jobs: bool = False) -> None:
        self._settings = settings
        self._preload = preload
        self._count = settings.job_workers if for_jobs else settings.workers
        self._most = math.inf if for_jobs else self._count + settings.max_queue
        self._limit_name = "job_time_limit" if for_jobs else "time_limit"
        self._threads = ThreadPoolExecutor(self._count)  # each waits on one worker's pipe
        self._workers: set[_Worker] = set()
        self._idle: asyncio.LifoQueue[_Worker] = asyncio.LifoQueue()  # warmest caches first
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
            while not (worker := await self._idle.get()).process.is_alive():
                self._replace(worker)
            if watch:
                worker.progress.value, watch.cell = 0, worker.progress
            call = partial(worker.call, REQUEST_ID.get(), bool(watch), function, args)
            return await self._run_in(worker, call)
        finally:
            self.admitted -= 1

    async def _run_in(self, worker: _Worker, call: Callable[[], T]) -> T:
        limit = getattr(self._settings, self._limit_name)
        release: Callable[[_Worker], None] = self._replace
        try:
            async with asyncio.timeout(limit):
                result = await asyncio.wrap_future(self._threads.submit(call))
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
        start_imports(self._preload)
        worker = await asyncio.to_thread(_Worker, self._preload, self._settings.log_level)
        self._workers.add(worker)
        self._idle.put_nowait(worker)

    async def _stop(self, worker: _Worker) -> None:
        self._workers.remove(worker)
        worker.process.kill()
        await asyncio.shield(asyncio.to_thread(worker.process.join))
        # If the process that forked it has died, `kill` does nothing. This ends `exit_with_parent`.
        worker.process.close()

    def _replace(self, worker: _Worker) -> None:
        if worker not in self._workers:  # all have been stopped
            return
        replacement = asyncio.create_task(self._restart(worker))
        self._replacements.add(replacement)
        replacement.add_done_callback(self._replacements.discard)

    async def _restart(self, worker: _Worker) -> None:
        await self._stop(worker)
        while True:  # whatever killed the last process may kill the next as it starts
            try:
                return await self._start()
            except Exception:
                logger.exception("A worker failed to start; trying again.")
                await asyncio.sleep(1)


def start_imports(preload: str) -> None:
    """Start the process that workers are forked from, unless it runs, without waiting for it."""
    if _FORK is not SPAWN:
        _FORK.set_forkserver_preload([__name__, preload, "app.datasets.upload"])
        with chdir(Path(__file__).parents[1]):  # it looks for `app` in the working folder first
            forkserver.ensure_running()


def _serve(pipe: Connection, cell: c_double, preload: str, log_level: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server
    exit_with_parent()
    configure_logging(log_level)
    import_module(preload)
    import_module("scipy.linalg")  # brings a second BLAS, and only loaded ones can be limited
    threadpool_limits(1)  # `core` spreads its own blocks over threads
    gc.freeze()
    with suppress(EOFError, ConnectionError):
        pipe.send(None)
        while True:
            pipe.send(_perform(pipe, cell))


def _perform(pipe: Connection, cell: c_double) -> object:
    request_id, watched, work, args = pipe.recv()
    args = [Body.receive(pipe) if isinstance(arg, Body) else arg for arg in args]
    REQUEST_ID.set(request_id)
    try:
        with progress.reporting(partial(setattr, cell, "value")) if watched else nullcontext():
            return work(*args)
    except Exception:  # or Python would print its message, which may quote data
        logger.exception("A computation failed.")
        return BUG


def exit_with_parent() -> None:
    def wait() -> None:
        SPAWN.parent_process().join()
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
