"""Tells a listener how far a long computation is. Without one, every call does nothing."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

_OPENING = 0.4
_CREEP = 0.03  # of the way that is left


@dataclass
class _Meter:
    """The current stage runs from `start` to `end`, within an item that ends at `limit`."""

    listener: Callable[[float], None]
    done: float = 0
    start: float = 0
    end: float = 1
    limit: float = 1
    leg: tuple[float, float] | None = None
    ceiling: float = 0


_METER: ContextVar[_Meter | None] = ContextVar("meter", default=None)


@contextmanager
def reporting(listener: Callable[[float], None]) -> Iterator[None]:
    """Within the block, `listener` hears the share of the work done, which only rises."""
    token = _METER.set(_Meter(listener))
    try:
        yield
    finally:
        _METER.reset(token)


def report(fraction: float) -> None:
    """So much of the current stage is done."""
    if meter := _METER.get():
        done = meter.start + min(fraction, 1) * (meter.end - meter.start)
        if done > meter.done:
            meter.done = done
            meter.listener(done)


@contextmanager
def toward(fraction: float) -> Iterator[None]:
    """The `step`s within the block should bring the current stage to this fraction."""
    meter = _METER.get() or _Meter(lambda _: None)
    meter.leg = (max(meter.done - meter.start, 0) / (meter.end - meter.start or 1), fraction)
    try:
        yield
    finally:
        meter.leg = None


def step(fraction: float) -> None:
    """For a loop that does not know what it is part of. Only within `toward` does it count."""
    if (meter := _METER.get()) and meter.leg:
        report(meter.leg[0] + fraction * (meter.leg[1] - meter.leg[0]))


@contextmanager
def opening() -> Iterator[None]:
    """For work of unknown length at the start of a stage. Each `creep` within the block brings it
    nearer to a set share of the stage, and afterwards the stage is what remains."""
    meter = _METER.get() or _Meter(lambda _: None)
    meter.ceiling = meter.done + _OPENING * (meter.end - meter.done)
    try:
        yield
    finally:
        meter.ceiling, meter.start = 0, meter.done


def creep() -> None:
    """A little more work is done. Only within `opening` does it count."""
    if (meter := _METER.get()) and meter.ceiling > meter.done:
        meter.done += _CREEP * (meter.ceiling - meter.done)
        meter.listener(meter.done)


def stage(share: float) -> None:
    """What follows is this share of the work left in the current item."""
    if meter := _METER.get():
        meter.start, meter.end = meter.done, meter.done + share * (meter.limit - meter.done)


def each(items: Iterable[T], count: int) -> Iterator[T]:
    """The items, each an equal part of the current stage."""
    if not (meter := _METER.get()):
        yield from items
        return
    start, end, limit = meter.start, meter.end, meter.limit
    try:
        for position, item in enumerate(items):
            meter.start = start + (end - start) * position / count
            meter.end = meter.limit = start + (end - start) * (position + 1) / count
            yield item
            meter.end = meter.limit
            report(1)
    finally:
        meter.start, meter.end, meter.limit = start, end, limit
