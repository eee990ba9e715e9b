"""When one model's lead over another is more than chance."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from core.comparison.pairing import BY_GROUP, Paired
from core.criteria.criterion import sampling_error

STANDARD_ERRORS = 2
# Odds of 20 to 1. Between models that are nearly alike the paired standard error is too small,
# so a slight lead can be many of them.
LEAST_LEAD = 6.0
_DONORS = (*BY_GROUP, "aic", "bic", "dic", "wbic")
_FEW_UNITS = 10  # rows or groups; fewer say little about their own spread


@dataclass(frozen=True)
class Lead:
    """Over a rival, on the deviance scale."""

    rival: str
    delta: float
    se: float
    mcse: float | None

    @property
    def error(self) -> float:
        """Sampling and Monte Carlo together; infinite where the latter is unknown."""
        return math.inf if self.mcse is None else math.hypot(self.se, self.mcse)

    @property
    def margin(self) -> float:
        """Above 0 where the lead exceeds its errors."""
        return self.delta - STANDARD_ERRORS * self.error

    @property
    def surplus(self) -> float:
        """Above 0 where it also is large enough to matter."""
        return min(self.margin, self.delta - LEAST_LEAD)


def leads(criterion: str, paired: Mapping[str, Paired]) -> tuple[str, list[Lead]]:
    """The best model, and its lead over each other one that has the criterion, closest first."""
    best, *others = paired[criterion].ranking()
    donors = [paired[name] for name in (criterion, *_DONORS) if name in paired]
    return best.model, [
        Lead(each.model, each.delta, _se(best.model, each.model, each.delta, donors), each.mcse)
        for each in others
        if each.delta is not None
    ]


def _se(best: str, rival: str, delta: float, donors: list[Paired]) -> float:
    """From the first criterion that is a sum over rows, if possible a reliable one: to first order,
    every criterion's difference varies between data sets as the difference in log-likelihood does.
    """
    # Under the better model, a log-likelihood ratio's variance is about twice its mean.
    in_theory = 2 * math.sqrt(delta)
    for donor in sorted(
        donors, key=lambda d: not all(d.criteria[m].reliable for m in (best, rival))
    ):
        own, other = donor.criteria[best].pointwise, donor.criteria[rival].pointwise
        if own is not None and other is not None:
            se = sampling_error(other - own, donor.weights)
            units = len(own) if donor.weights is None else donor.weights.sum()
            return se if se is not None and units >= _FEW_UNITS else max(se or 0, in_theory)
    return in_theory
