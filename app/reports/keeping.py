"""Holds on to models and draws, which plots need and answers leave out.

A computation adds to `being_kept()`, if there is one. The work waits until `Kept.exhibits`, so it
takes no time from a sampler's budget.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json, to_json

from app.reports.optional import plot_or_nothing
from core.exhibits.fitted import Fitted

Exhibits = dict[str, dict[str, Any]]  # by a model's name and then by kind, as JSON holds them
ONLY = ""  # the name of a request's only model


@dataclass
class Kept:
    fits: dict[str, Fitted] = field(default_factory=dict)

    def exhibits(self) -> Exhibits:
        if not self.fits:
            return {}
        from core.exhibits.catalogue import exhibitors

        return {
            name: {kind: found for kind, make in makers.items() if (found := _attempt(make))}
            for name, makers in exhibitors(self.fits).items()
        }


_KEPT: ContextVar[Kept | None] = ContextVar("kept", default=None)


@contextmanager
def keeping() -> Iterator[Kept]:
    token = _KEPT.set(kept := Kept())
    try:
        yield kept
    finally:
        _KEPT.reset(token)


def being_kept() -> Kept | None:
    return _KEPT.get()


@plot_or_nothing()
def _attempt(make: Callable[[], object]) -> Any:
    return from_json(to_json(make(), inf_nan_mode="null"))
