"""How many more draws a set of criteria needs."""

from collections.abc import Iterable

from core.criteria.criterion import Criterion
from core.sample import SamplerOptions


def shortfall(criteria: Iterable[Criterion], options: SamplerOptions) -> float:
    """The factor by which the draws must grow: an error falls with their square root."""
    ratios = [each.mcse / options.tolerance(each.se) for each in criteria if each.mcse]
    return max(ratios, default=0) ** 2
