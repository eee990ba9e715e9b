"""Holds BLAS to one thread while `core` computes.

`core` spreads its own blocks over the cores. BLAS's threads would compete with those, and would
make the last digits depend on the number of cores.
"""

from contextlib import ContextDecorator
from functools import cache
from threading import Lock

import scipy.linalg  # noqa: F401 - loads the second of the two libraries
from threadpoolctl import ThreadpoolController


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _exchange(counts: list[int]) -> list[int]:
    """Sets each library's number of threads, and returns what they were."""
    libraries = _libraries().lib_controllers
    before = [library.get_num_threads() for library in libraries]
    if before != counts:
        for library, count in zip(libraries, counts, strict=True):
            library.set_num_threads(count)
        # threadpoolctl now ignores every other thread, until this one leaves one of its blocks.
        with _libraries().limit():
            pass
    return before


class _OneThread(ContextDecorator):
    """The setting belongs to the process, so the last caller to leave gives it back."""

    def __init__(self) -> None:
        self._lock, self._inside, self._before = Lock(), 0, list[int]()

    def __enter__(self) -> None:
        with self._lock:
            self._inside += 1
            if self._inside == 1:
                self._before = _exchange([1] * len(_libraries()))

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside and max(self._before, default=1) > 1:
                _exchange(self._before)


one_blas_thread = _OneThread()
