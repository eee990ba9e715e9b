"""On whose behalf a worker is computing."""

from contextvars import ContextVar
from dataclasses import dataclass, field

_JOB_PATIENCE = 10


@dataclass(frozen=True)
class Caller:
    owner: str  # of the datasets that the request may name
    database: str = field(repr=False)
    is_job: bool = False


CALLER: ContextVar[Caller] = ContextVar("caller")


def default_seconds(seconds: float) -> float:
    """A default time budget, which is longer where no connection waits for the answer."""
    caller = CALLER.get(None)
    return seconds * _JOB_PATIENCE if caller and caller.is_job else seconds
