"""Shares independent tasks among forks of this process, where the program allows it.

Threads gain nothing on a run of small fits, which holds the interpreter's lock nearly throughout.
"""

import os
import pickle
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import Context, ContextVar
from io import BufferedReader
from itertools import cycle
from threading import Thread
from typing import NoReturn, TypeVar

from core import progress
from core.kernel.tiles import cores

T = TypeVar("T")
R = TypeVar("R")

_MOST_PROCESSES = 8  # each has working memory of its own
_WORTHWHILE_SECONDS = 0.1  # of work ahead; a fork costs some 20 ms
_ALLOWED = ContextVar("forks allowed", default=False)


@contextmanager
def forking() -> Iterator[None]:
    """For a process that does nothing but compute: a fork keeps the locks of other threads."""
    token = _ALLOWED.set(sys.platform == "linux")
    try:
        yield
    finally:
        _ALLOWED.reset(token)


@contextmanager
def abreast(work: Callable[[T], R], items: Sequence[T]) -> Iterator[Iterator[R]]:
    """The results in order, of work that has no other effect. Each is an equal step of progress.

    Whatever a fork does not deliver is done here, so an error is raised as if there were none.
    """
    begun, begun_here = time.process_time(), time.thread_time()

    def is_worthwhile(done: int) -> bool:
        """Not where threads share the work already: its data is large, and so is its memory."""
        spent, here = time.process_time() - begun, time.thread_time() - begun_here
        return here * (len(items) - done) / done > _WORTHWHILE_SECONDS and here > 0.75 * spent

    def results() -> Iterator[R]:
        turns: Iterator[BufferedReader | None] | None = None
        for done, item in enumerate(progress.each(items, len(items))):
            if done and not turns and _ALLOWED.get() and is_worthwhile(done):
                turns = cycle(_share_out(work, items[done:], forks))
            delivered = _receive(next(turns)) if turns else []
            yield delivered[0] if delivered else work(item)

    with ExitStack() as forks:
        yield results()


def _share_out(
    work: Callable[[T], R], items: Sequence[T], forks: ExitStack
) -> list[BufferedReader | None]:
    """Whose turn each of the first items is, with None for this process."""
    count = min(cores(), len(items), _MOST_PROCESSES)
    turns: list[BufferedReader | None] = [None] * count
    with suppress(OSError):  # the system has no room for more
        for turn in range(1, count):
            turns[turn] = forks.enter_context(_fork(work, items[turn::count]))
    return turns


def _receive(results: BufferedReader | None) -> list:
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        return [pickle.load(results)] if results else []
    return []


@contextmanager
def _fork(work: Callable[[T], R], items: Sequence[T]) -> Iterator[BufferedReader]:
    ours, theirs = socket.socketpair()
    with ours, ours.makefile("rb") as results:
        with theirs:
            if not (process := os.fork()):
                os.close(ours.detach())
                Context().run(_serve, work, items, theirs)  # with no progress meter or forks
        try:
            yield results
        finally:
            os.kill(process, signal.SIGKILL)
            os.waitpid(process, 0)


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
