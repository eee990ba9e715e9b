"""A time by which work should end."""

import math
import time


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    @property
    def remaining(self) -> float:
        return self._end - time.monotonic()

    @property
    def passed(self) -> bool:
        return self.remaining <= 0

    def share(self, fraction: float) -> "Deadline":
        """An earlier deadline, which leaves time for the work that follows."""
        return Deadline(self.remaining * fraction)


NEVER = Deadline(math.inf)
