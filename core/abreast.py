"""Shares independent tasks with other processes, where the program that calls `core` offers any.

Threads gain nothing on a run of small fits, which holds the interpreter's lock nearly throughout.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from itertools import cycle, islice
from typing import Any, TypeVar

from core import progress
from core.kernel.tiles import cores

T = TypeVar("T")
R = TypeVar("R")
# Has work done on some items elsewhere, and gives the results in order. They may end early.
Delegate = Callable[[Callable[[Any], Any], Sequence[Any]], AbstractContextManager[Iterator[Any]]]

_MOST_PROCESSES = 8  # each has working memory of its own
_WORTHWHILE_SECONDS = 0.1  # of work ahead; a process costs some 20 ms
_DELEGATE: ContextVar[Delegate | None] = ContextVar("delegate", default=None)


@contextmanager
def delegating(delegate: Delegate | None) -> Iterator[None]:
    token = _DELEGATE.set(delegate)
    try:
        yield
    finally:
        _DELEGATE.reset(token)


@contextmanager
def abreast(work: Callable[[T], R], items: Sequence[T]) -> Iterator[Iterator[R]]:
    """The results in order, of work that has no other effect. Each is an equal step of progress.

    Whatever is not delivered from elsewhere is done here, so an error is raised as usual.
    """
    begun, begun_here, delegate = time.process_time(), time.thread_time(), _DELEGATE.get()

    def is_worthwhile(done: int) -> bool:
        """Not where threads share the work already: its data is large, and so is its memory."""
        spent, here = time.process_time() - begun, time.thread_time() - begun_here
        return here * (len(items) - done) / done > _WORTHWHILE_SECONDS and here > 0.75 * spent

    def results() -> Iterator[R]:
        turns: Iterator[Iterator[R]] | None = None
        for done, item in enumerate(progress.each(items, len(items))):
            if delegate and done and not turns and is_worthwhile(done):
                count = min(cores(), len(items) - done, _MOST_PROCESSES)
                shares = (delegate(work, items[done + turn :: count]) for turn in range(1, count))
                turns = cycle([iter(()), *map(delegates.enter_context, shares)])
            delivered = list(islice(next(turns), 1)) if turns else []
            yield delivered[0] if delivered else work(item)

    with ExitStack() as delegates:
        yield results()
