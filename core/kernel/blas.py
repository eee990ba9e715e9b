"""Holds BLAS to one thread while `core` computes.

`core` spreads its own blocks over the cores. BLAS's threads would compete with those, and would
make the last digits depend on the number of cores.
"""

from contextlib import ContextDecorator
from functools import cache
from threading import Lock

import scipy.linalg  # noqa: F401 - loads the second of the two libraries
from threadpoolctl import LibController, ThreadpoolController


@cache
def _libraries() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


class _OneThread(ContextDecorator):
    """The setting belongs to the process, so the last caller to leave gives it back."""

    def __init__(self) -> None:
        self._lock, self._inside, self._before = Lock(), 0, list[int]()

    def __enter__(self) -> None:
        with self._lock:
            self._inside += 1
            if self._inside == 1:
                self._before = [library.get_num_threads() for library in _libraries()]
                for library in _libraries():
                    library.set_num_threads(1)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                for library, threads in zip(_libraries(), self._before, strict=True):
                    library.set_num_threads(threads)


one_blas_thread = _OneThread()
