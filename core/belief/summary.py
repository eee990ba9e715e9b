"""How a distribution is reported."""

import math
from dataclasses import dataclass

from core.belief.curves import Gamma
from core.belief.panels import Curve
from core.errors import Notice
from core.language.constants import write_call


@dataclass  # not frozen, which would slow the smallest requests
class Summary:
    """`distribution` is in the model language. A number that does not exist is not finite."""

    distribution: str
    mean: float
    sd: float
    interval: tuple[float, float]


def summarise(distribution: str, curve: Curve, level: float) -> Summary:
    return Summary(distribution, curve.mean, curve.sd, curve.interval(level))


def summarise_inverse_gamma(shape: float, scale: float, level: float) -> Summary:
    mean = scale / (shape - 1) if shape > 1 else math.inf
    sd = mean / math.sqrt(shape - 2) if shape > 2 else math.inf
    upper, lower = (1 / end if end else math.inf for end in Gamma(shape, scale).interval(level))
    return Summary(write_call("inverse_gamma", (shape, scale)), mean, sd, (lower, upper))


def explain_nulls(summary: Summary, subject: str) -> list[Notice]:
    """The cause of each number that is missing from a summary."""
    notices = []
    moments = {"mean": summary.mean, "sd": summary.sd}
    if missing := [name for name, value in moments.items() if not math.isfinite(value)]:
        message = (
            f"{subject}, {summary.distribution}, has no finite {' or '.join(missing)}: "
            "its tail is too heavy."
        )
        notices.append(Notice("no_moment", message))
    if not all(map(math.isfinite, summary.interval)):
        message = f"{subject}, {summary.distribution}, has an interval too wide for floating point."
        notices.append(Notice("out_of_range", message))
    return notices
