"""WBIC and the learning coefficient, from the posterior tempered to β = 1/log n."""

from dataclasses import dataclass, field, replace
from math import log
from typing import Self

import numpy as np

from core.arrays import Array
from core.criteria.controls import Regression
from core.criteria.criterion import Criterion, finite, series_error
from core.errors import Notice

FEWEST_ROWS = 3  # below this, β is above 1


@dataclass(frozen=True)
class LearningCoefficient:
    estimate: float | None
    mcse: float | None
    reliable: bool = True
    reasons: list[Notice] = field(default_factory=list)

    def doubted(self, *reasons: Notice) -> Self:
        """The same numbers, marked unreliable if there is any reason."""
        merged = list(dict.fromkeys([*self.reasons, *reasons]))
        return replace(self, reliable=self.reliable and not merged, reasons=merged)


@dataclass(frozen=True)
class Tempered:
    wbic: Criterion
    rlct: LearningCoefficient

    @classmethod
    def absent(cls, reason: Notice) -> Self:
        return cls(Criterion.absent(reason), LearningCoefficient(None, None).doubted(reason))


TOO_FEW_ROWS = Notice(
    "too_few_rows",
    f"WBIC needs at least {FEWEST_ROWS} rows, since 1/log n must be below 1. "
    "Use free_energy instead.",
)


def tempered(
    log_likelihood: Array,
    n: float,
    *,
    controls: Array | None = None,
    row_means: Array | None = None,
    weights: Array | None = None,
) -> Tempered:
    """From the whole data's log-likelihood, not multiplied by β, as chains × draws.

    `controls` are series of mean zero, as controls × chains × draws (see `stein_controls`).
    `row_means` are each row's mean log-likelihood at the same temperature, from which, with the
    frequency `weights`, WBIC gets its `se` and its pointwise values.
    """
    if n < FEWEST_ROWS:
        return Tempered.absent(TOO_FEW_ROWS)
    if not np.isfinite(log_likelihood).all():
        message = (
            "Some tempered draws give the data no probability, so WBIC does not exist. "
            "Check that they were drawn from this model's tempered posterior."
        )
        return Tempered.absent(Notice("not_finite", message))

    regression = Regression(controls)
    steadied = regression.steady(log_likelihood)
    mean = steadied.mean()
    wbic = Criterion.of_evidence(
        -2 * mean,
        mcse=2 * series_error(steadied),
        pointwise=None if row_means is None else -2 * row_means,
        weights=weights,
    )

    squares = ((log_likelihood - mean) / log(n)) ** 2
    if steadied is log_likelihood:  # the mean was taken from these same draws
        squares *= squares.size / (squares.size - 1)
    if (quieter := regression.steady(squares)).mean() > 0:
        squares = quieter
    rlct = LearningCoefficient(finite(squares.mean()), finite(series_error(squares)))
    return Tempered(wbic, rlct)
