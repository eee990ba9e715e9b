"""A plot is never worth an answer, which may have taken hours."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import ParamSpec, TypeVar

import numpy as np

P = ParamSpec("P")
T = TypeVar("T")

logger = logging.getLogger(__name__)


@contextmanager
def plot_or_nothing() -> Iterator[None]:
    """Logs a failure, and goes on."""
    try:
        with np.errstate(all="ignore"):
            yield
    except Exception:
        logger.exception("A plot was left out.")


def optional(charts: Callable[P, list[T]]) -> Callable[P, list[T]]:
    @wraps(charts)
    def attempt(*args: P.args, **kwargs: P.kwargs) -> list[T]:
        with plot_or_nothing():
            return charts(*args, **kwargs)
        return []

    return attempt
