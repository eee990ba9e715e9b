"""Pilot runs choose a sampler's set-up, and how many draws it needs."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from benchmarks.speed.draws import Run

CHAINS = 2
PILOT_DRAWS = 500
PILOT_SEED = 1000


class Setup(Protocol):
    @property
    def label(self) -> str: ...

    def sample(self, draws: int, seed: int) -> tuple[Run, float]:
        """A run with so many draws a chain, and the part of its seconds that grows with them."""


S = TypeVar("S", bound=Setup)


@dataclass(frozen=True)
class Pilot(Generic[S]):
    setup: S
    run: Run
    sampling_seconds: float

    def draws(self, ess: float) -> int:
        return math.ceil(PILOT_DRAWS * ess / self.run.ess)

    def seconds(self, ess: float) -> float:
        return self.run.seconds + self.sampling_seconds * (ess / self.run.ess - 1)

    def reach(self, ess: float, seed: int) -> Run:
        return self.setup.sample(self.draws(ess), seed)[0]

    def describe(self, ess: float) -> str:
        return f"{self.setup.label}, {CHAINS} × {self.draws(ess):,} draws"


def try_out(setups: Iterable[S]) -> list[Pilot[S]]:
    return [Pilot(setup, *setup.sample(PILOT_DRAWS, PILOT_SEED)) for setup in setups]


def fastest(pilots: Iterable[Pilot[S]], ess: float) -> Pilot[S]:
    mixed = (pilot for pilot in pilots if pilot.run.ess > 0)  # a stuck chain gives NaN
    return min(mixed, key=lambda pilot: pilot.seconds(ess))
