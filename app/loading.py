"""Shortens the imports with which each of Credence's own processes starts."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading() -> Iterator[None]:
    """Imports make no garbage, and looking for it would take a fifth of their time."""
    gc.disable()
    sys.meta_path.insert(0, finder := _Unwanted())
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        gc.freeze()
        gc.enable()


class _Unwanted:
    """Arrow would load pandas only to ask whether a list is a Series, and emcee `scipy.stats` for
    a move that is not offered. Both do without."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in ("pandas", "scipy.stats"):
            raise ModuleNotFoundError(name=name)
