"""Other programs that do the same work, each set up as its experts would.

A module here is imported only when its peer is run, so Credence alone needs none installed.
"""

import os
from dataclasses import dataclass
from pathlib import Path

BUILDS = Path(os.environ.get("BENCHMARK_BUILDS", Path(__file__).parents[2] / "build")).resolve()


@dataclass(frozen=True)
class Fit:
    seconds: float
    estimates: dict[str, float]  # by Credence's names
    log_likelihood: float | None = None
