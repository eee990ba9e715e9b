"""A time by which work should end."""

import math
import time

from core.errors import Notice

_UNINTEGRATED = Notice(
    "time_limit",
    "Time ran out while the group effects were being integrated out, before there was an"
    " estimate. Raise sampler.max_seconds.",
)


class OutOfTimeError(Exception):
    """From work that has nothing to show until it ends, and would end long past the limit."""

    def __init__(self, notice: Notice = _UNINTEGRATED) -> None:
        super().__init__(notice)
        self.notice = notice


class Overdue(Exception):
    """Abandons work from within a loop that knows nothing of time."""


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    @property
    def remaining(self) -> float:
        return self._end - time.monotonic()

    @property
    def passed(self) -> bool:
        return self.remaining <= 0

    def enforce(self) -> None:
        if self.passed:
            raise Overdue

    def share(self, fraction: float) -> "Deadline":
        """An earlier deadline, which leaves time for the work that follows."""
        return Deadline(self.remaining * fraction)


NEVER = Deadline(math.inf)
