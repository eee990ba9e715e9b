"""Forks of a worker, which take a share of its tasks (see `core.abreast`).

A pool of the standard library would have to pickle the work, and would outlive a killed worker.
"""

import os
import pickle
import signal
import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import Context
from io import BufferedReader
from threading import Thread
from typing import NoReturn, TypeVar

from core.abreast import delegating

T = TypeVar("T")
R = TypeVar("R")


def forking() -> AbstractContextManager[None]:
    """For a process that does nothing but compute: a fork keeps the locks of other threads."""
    return delegating(_fork if sys.platform == "linux" else None)


@contextmanager
def _fork(work: Callable[[T], R], items: Sequence[T]) -> Iterator[Iterator[R]]:
    ours, theirs = socket.socketpair()
    with ours, ours.makefile("rb") as results:
        process = None
        with theirs, suppress(OSError):  # where the system has no room for more, nothing comes
            if not (process := os.fork()):
                os.close(ours.detach())
                Context().run(_serve, work, items, theirs)  # with no progress meter or forks
        try:
            yield _received(results)
        finally:
            if process:
                os.kill(process, signal.SIGKILL)
                os.waitpid(process, 0)


def _received(results: BufferedReader) -> Iterator:
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            yield pickle.load(results)


def _serve(work: Callable[[T], R], items: Sequence[T], parent: socket.socket) -> NoReturn:
    def exit_with_parent() -> None:
        with suppress(OSError):
            parent.recv(1)
        os._exit(1)

    try:
        Thread(target=exit_with_parent, daemon=True).start()
        for item in items:
            parent.sendall(pickle.dumps(work(item)))
    finally:
        os._exit(0)
