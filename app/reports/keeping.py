"""Holds on to models and draws, which plots need and answers leave out.

A computation adds to `being_kept()`, if there is one. The work waits until `Kept.exhibits`, so it
takes no time from a sampler's budget. No failure or delay here costs the answer.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from threading import Event, Thread
from typing import Any

from pydantic_core import from_json, to_json

from app.reports.optional import plot_or_nothing
from core.exhibits.fitted import Fitted

Exhibits = dict[str, dict[str, Any]]  # by a model's name and then by kind, as JSON holds them
ONLY = ""  # the name of a request's only model


@dataclass
class Kept:
    fits: dict[str, Fitted] = field(default_factory=dict)
    uploads: dict[str, dict[str, Any]] = field(default_factory=dict)  # by the request's field

    def add(self, name: str, make: Callable[..., Fitted], *args: Any) -> None:
        with plot_or_nothing():
            self.fits[name] = make(*args)

    def exhibits(self, seconds: float | None = None) -> Exhibits:
        """Those that are ready within so long."""
        found: Exhibits = {name: {} for name in self.fits}
        is_late = Event()

        @plot_or_nothing()
        def work() -> None:
            from core.exhibits.catalogue import exhibitors

            for name, makers in exhibitors(self.fits).items():
                for kind, make in makers.items():
                    if not is_late.is_set() and (exhibit := _attempt(make)):
                        found[name][kind] = exhibit

        if self.fits:
            (thread := Thread(target=work, daemon=True)).start()
            try:
                thread.join(seconds)
            finally:
                is_late.set()
        return {name: dict(each) for name, each in found.items()}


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
