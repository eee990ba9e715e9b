"""One worker process, and what crosses the socket between it and the server.

A task is a pickle, followed by the bytes of each `Body` among its arguments. An outcome is a
pickle, after its length. The server's end is on its event loop, with no thread between.
"""

import asyncio
import gc
import logging
import pickle
import signal
import socket
from collections.abc import Callable
from contextlib import nullcontext, suppress
from ctypes import c_double
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from io import BufferedReader
from multiprocessing.process import BaseProcess
from struct import Struct
from typing import Self, TypeVar

from app.bodies import Body
from app.errors import BUG
from app.forks import forking
from app.logs import REQUEST_ID, configure_logging
from app.processes import FORK, exit_with_parent, start_imports
from core import progress
from core.kernel.blas import one_blas_thread

T = TypeVar("T")
logger = logging.getLogger(__name__)
_LENGTH = Struct("Q")
_BUFFER = 2**20  # bytes; with less, the two ends take many turns over a table


@dataclass(frozen=True, eq=False)
class Worker:
    process: BaseProcess
    progress: c_double
    _reader: asyncio.StreamReader
    _writer: asyncio.StreamWriter

    @classmethod
    async def start(cls, preload: str, log_level: str) -> Self:
        """Returns once it is ready."""
        start_imports(preload)
        cell, (ours, theirs) = FORK.RawValue(c_double), socket.socketpair()
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER)
        process = FORK.Process(target=_serve, args=(theirs, cell, preload, log_level), daemon=True)

        def launch() -> socket.socket:
            with ours:
                with theirs:
                    process.start()
                if not ours.recv(1):
                    raise EOFError
                return ours.dup()

        connected = await asyncio.to_thread(launch)
        return cls(process, cell, *await asyncio.open_connection(sock=connected, limit=_BUFFER))

    async def call(self, work: Callable[..., T], args: tuple, watched: bool) -> T:
        """Raises `EOFError` or `OSError` if the process dies."""
        await self._send(pickle.dumps((REQUEST_ID.get(), watched, work, args)))
        for body in (arg for arg in args if isinstance(arg, Body)):
            for piece in body.pieces():
                await self._send(piece)
        (length,) = _LENGTH.unpack(await self._reader.readexactly(_LENGTH.size))
        return pickle.loads(await self._reader.readexactly(length))

    async def _send(self, data: bytes | memoryview) -> None:
        if not self.is_alive:
            raise EOFError
        self._writer.write(data)
        await self._writer.drain()

    @property
    def is_alive(self) -> bool:
        return not (self._reader.at_eof() or self._writer.is_closing())

    async def stop(self) -> None:
        self.process.kill()
        self._writer.transport.abort()
        await asyncio.shield(asyncio.to_thread(self.process.join))
        # If the process that forked it has died, `kill` does nothing. This ends `exit_with_parent`.
        self.process.close()


def _serve(server: socket.socket, cell: c_double, preload: str, log_level: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server
    exit_with_parent()
    configure_logging(log_level)
    import_module(preload)
    gc.freeze()
    tasks = server.makefile("rb")
    with one_blas_thread, forking(), suppress(EOFError, ConnectionError):
        server.sendall(b"!")  # ready
        while True:
            _reply(server, pickle.dumps(_perform(tasks, cell)))


def _perform(tasks: BufferedReader, cell: c_double) -> object:
    request_id, watched, work, args = pickle.load(tasks)
    args = [tasks.read(arg.size) if isinstance(arg, Body) else arg for arg in args]
    REQUEST_ID.set(request_id)
    try:
        with progress.reporting(partial(setattr, cell, "value")) if watched else nullcontext():
            return work(*args)
    except Exception:  # or Python would print its message, which may quote data
        logger.exception("A computation failed.")
        return BUG


def _reply(server: socket.socket, outcome: bytes) -> None:
    server.sendall(_LENGTH.pack(len(outcome)) + outcome)
