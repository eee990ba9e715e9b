"""What the user may ask of the sampler."""

import time
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class SamplerOptions:
    precision: float | None = None  # by default 0.5, or 2% of a criterion's se where that is more
    min_ess: float = 1000
    max_seconds: float = 60
    moves: Literal["auto", "stretch", "de"] = "auto"
    walkers: int | None = None

    def tolerance(self, se: float | None) -> float:
        """The Monte Carlo error allowed to a criterion with this sampling error."""
        return self.precision or max(0.5, 0.02 * (se or 0))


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
