"""One criterion's value on both scales, with its errors and a judgement of it."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from core.arrays import Array
from core.errors import Notice
from core.sample.diagnostics import mean_error


@dataclass(frozen=True)
class Criterion:
    """`mcse`, `se` and `pointwise` are on the deviance scale, where lower is better."""

    deviance: float | None
    watanabe: float | None
    mcse: float | None = 0.0  # Monte Carlo error
    se: float | None = None  # sampling error over rows
    penalty: float | None = None  # effective number of parameters
    reliable: bool = True
    reasons: list[Notice] = field(default_factory=list)
    conditional: bool | None = None  # on the group effects; None where there are none
    pointwise: Array | None = field(default=None, repr=False, compare=False)  # one copy of each row

    @classmethod
    def of_loss(cls, deviance: float, n: float, **fields: Any) -> Self:
        """AIC, DIC, WAIC or LOO, which Watanabe gives per row. See `of_evidence` for `fields`."""
        return cls._of(deviance, deviance / (2 * n), **fields)

    @classmethod
    def of_evidence(cls, deviance: float, **fields: Any) -> Self:
        """BIC, WBIC or the free energy, which Watanabe gives in nats.

        `fields` are `mcse`, `se`, `penalty`, `conditional` and `pointwise`. With `pointwise`, `se`
        follows from it and from the rows' frequency `weights`, if any.
        """
        return cls._of(deviance, deviance / 2, **fields)

    @classmethod
    def absent(cls, reason: Notice) -> Self:
        """A criterion that does not exist."""
        return cls(None, None, None, reliable=False, reasons=[reason])

    def doubted(self, *reasons: Notice) -> Self:
        """The same numbers, marked unreliable if there is any reason."""
        if not reasons and not self.reasons:
            return self
        merged = list(dict.fromkeys([*self.reasons, *reasons]))
        return replace(self, reliable=self.reliable and not merged, reasons=merged)

    @classmethod
    def _of(
        cls, deviance: float, watanabe: float, weights: Array | None = None, **fields: Any
    ) -> Self:
        if not math.isfinite(deviance):
            message = "The criterion is not finite: the model gives some row no probability."
            return cls.absent(Notice("not_finite", message))
        if fields.get("pointwise") is not None and "se" not in fields:
            fields["se"] = sampling_error(fields["pointwise"], weights)
        for name in fields.keys() & {"mcse", "se", "penalty"}:
            fields[name] = finite(fields[name])
        return cls(float(deviance), float(watanabe), **fields)


def sampling_error(pointwise: Array, weights: Array | None = None) -> float | None:
    """The standard error of a sum over rows, each counted `weights` times."""
    n = len(pointwise) if weights is None else weights.sum()
    if n < 2:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        centred = pointwise - (pointwise.sum() if weights is None else weights.dot(pointwise)) / n
        squares = centred.dot(centred if weights is None else weights * centred)
        return finite(np.sqrt(squares * n / (n - 1)))


def series_error(series: Array) -> float:
    """The Monte Carlo error of the mean of chains × draws. A constant has none."""
    return 0.0 if series.min() == series.max() else float(mean_error(series[None])[0])


def finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None
