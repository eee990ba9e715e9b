"""Shortens the imports with which each of Credence's own processes starts."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading() -> Iterator[None]:
    """Imports make no garbage, and looking for it would take a fifth of their time."""
    gc.disable()
    sys.meta_path.insert(0, finder := _WithoutPandas())
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        gc.freeze()
        gc.enable()


class _WithoutPandas:
    """Arrow would load pandas, where that is installed, only to ask whether a list is a Series."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)
