"""What many replications say together."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from core.arrays import Array
from core.study.replication import EVIDENCE, RLCT, G, Reading, Replication


@dataclass(frozen=True)
class Average:
    """Over the `count` replications in which the number exists."""

    mean: float | None
    se: float | None
    sd: float | None
    count: int
    values: Array = field(repr=False, compare=False)  # by replication, NaN where there is none

    @classmethod
    def of(cls, values: Array | Sequence[float]) -> Self:
        values = np.asarray(values, float)
        known = values[np.isfinite(values)]
        count = len(known)
        sd = float(known.std(ddof=1)) if count > 1 else None
        mean = float(known.mean()) if count else None
        return cls(mean, None if sd is None else sd / count**0.5, sd, count, values)


@dataclass(frozen=True)
class Cause:
    code: str
    message: str  # from the first replication that had it
    count: int


@dataclass(frozen=True)
class Quantity:
    value: Average
    excess: Average | None  # over the truth's own loss on the same rows
    error: Average | None  # a criterion's excess, less that of the G or F which it estimates
    missing: int
    unreliable: int  # of those that exist
    causes: list[Cause]


@dataclass(frozen=True)
class Picks:
    """Among the replications in which every model has the criterion."""

    shares: dict[str, Average]
    undecided: int


def average(runs: Sequence[Replication], name: str, measured: Sequence[str]) -> Quantity:
    def excess(name: str) -> Array:
        return np.array([run.readings[name].value - run.readings[name].truth for run in runs])

    readings = [run.readings[name] for run in runs]
    value = Average.of([each.value for each in readings])
    aim = "free_energy" if name in EVIDENCE else G
    estimates = name not in (aim, RLCT) and aim in measured
    return Quantity(
        value=value,
        excess=None if name == RLCT else Average.of(excess(name)),
        error=Average.of(excess(name) - excess(aim)) if estimates else None,
        missing=len(runs) - value.count,
        unreliable=sum(bool(each.causes) and not np.isnan(each.value) for each in readings),
        causes=_causes(readings),
    )


def count_picks(by_model: Mapping[str, Quantity]) -> Picks:
    """The lowest value wins. Models that tie, to rounding, share the replication."""
    values = np.array([each.value.values for each in by_model.values()])
    decided = np.isfinite(values).all(axis=0)
    best = np.isclose(values, values.min(axis=0), rtol=1e-11, atol=0)
    shares = np.where(decided, best / np.maximum(best.sum(axis=0), 1), np.nan)
    return Picks(dict(zip(by_model, map(Average.of, shares), strict=True)), int((~decided).sum()))


def _causes(readings: Sequence[Reading]) -> list[Cause]:
    counts = Counter(code for each in readings for code in {c.code: 0 for c in each.causes})
    messages = {c.code: c.message for each in reversed(readings) for c in each.causes}
    return [Cause(code, messages[code], count) for code, count in counts.most_common()]
