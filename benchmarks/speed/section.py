"""What a section of the benchmark is given, and what it gives back."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import geometric_mean, median
from typing import Any, TypeVar
from zlib import crc32

import httpx
import numpy as np

from benchmarks.service.cluster import Cluster, Node, eventually

T = TypeVar("T")

ENOUGH_SECONDS = 0.3  # of calls, for a median
LONG_SECONDS = 2
SECONDS_A_REPEAT = 0.7


@dataclass(eq=False)
class Bench:
    cluster: Cluster
    seed: int
    repeats: int
    peers: bool

    @cached_property
    def client(self) -> httpx.Client:
        """Of one `credence serve` with default settings, started when first needed."""
        node, client = self.cluster.serve()
        eventually(lambda: _is_idle(node))  # the job workers start later than /health answers
        return client

    @property
    def seeds(self) -> range:
        """For samplers: one for each repeat, and all new with a new seed."""
        return range(self.seed * self.repeats + 1, (self.seed + 1) * self.repeats + 1)

    def repeat(self, run: Callable[[int], T]) -> list[T]:
        """A result for each seed, or for the first few where they take long."""
        results, deadline = [], time.perf_counter() + self.repeats * SECONDS_A_REPEAT
        for seed in self.seeds:
            results.append(run(seed))
            if time.perf_counter() > deadline:
                break
        return results

    def rng(self, case: str) -> np.random.Generator:
        """A case's data does not depend on which others are run."""
        return np.random.default_rng([self.seed, crc32(case.encode())])


@dataclass
class Row:
    cells: dict[str, str]
    figure: float | None = None  # what the section's targets judge
    doubts: list[str] = field(default_factory=list)  # the checks that failed
    measure: str = ""  # which of the section's targets judge it


@dataclass(frozen=True)
class Target:
    """A bound on one statistic of the figures."""

    work: str
    statistic: Callable[[Sequence[float]], float]
    bound: float
    unit: str = "×"
    measure: str = ""

    @property
    def wording(self) -> str:
        kind = {geometric_mean: "geometric mean at least", min: "none under", max: "none over"}
        return f"{kind[self.statistic]} {self.bound:g}{self.unit}"

    def met(self, figure: float) -> bool:
        return figure <= self.bound if self.statistic is max else figure >= self.bound


@dataclass(frozen=True)
class Section:
    cases: dict[str, Callable[[Bench], Row]]
    targets: Sequence[Target] = ()


def each(
    measure: Callable[[Bench, T], Row], makers: dict[str, Callable[[np.random.Generator], T]]
) -> dict[str, Callable[[Bench], Row]]:
    """The cases of a section that measures every input in the same way."""

    def case(name: str) -> Callable[[Bench], Row]:
        return lambda bench: measure(bench, makers[name](bench.rng(name)))

    return {name: case(name) for name in makers}


def _is_idle(node: Node) -> bool:
    def spent() -> float:
        return sum(sum(process.cpu_times()[:2]) for process in node.family())

    before = spent()
    time.sleep(0.5)
    return spent() - before < 0.05


def once(call: Callable[..., T], *arguments: Any, **keywords: Any) -> tuple[T, float]:
    start = time.perf_counter()
    return call(*arguments, **keywords), time.perf_counter() - start


def warm(call: Callable[..., T], *arguments: Any, **keywords: Any) -> tuple[T, float]:
    """The result, and the median seconds of the calls after the first.

    A call so long that caches cannot matter is made only once.
    """
    result, first = once(call, *arguments, **keywords)
    if first > LONG_SECONDS:
        return result, first
    later: list[float] = []
    while len(later) < 25 and sum(later) < (ENOUGH_SECONDS if len(later) > 4 else LONG_SECONDS):
        later.append(once(call, *arguments, **keywords)[1])
    return result, median(later)


def figure(value: float, unit: str = "") -> str:
    """Three digits, or all those before the point."""
    return f"{value:,.0f}{unit}" if value >= 99.95 else f"{value:#.3g}{unit}"


def ms(seconds: float) -> str:
    return figure(1000 * seconds)
