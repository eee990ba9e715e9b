"""A belief as a probability, from a bet that feels fair."""

import math
from dataclasses import dataclass

from core.errors import InputError, Notice


@dataclass(frozen=True)
class Belief:
    probability: float
    odds: float
    log_odds: float
    warnings: list[Notice]


def from_urn(winning: float, total: float) -> Belief:
    """Betting on the event feels as good as drawing one of `winning` balls out of `total`."""
    if not (0 <= winning <= total and 0 < total < math.inf):
        detail = "The urn needs a positive `total`, and from 0 to `total` balls that are `winning`."
        raise InputError("invalid_bet", detail, ("urn",))
    return from_odds(winning, total - winning)


def from_odds(in_favour: float, against: float = 1) -> Belief:
    """Odds of `in_favour` to `against` that the event happens."""
    larger = max(in_favour, against)
    if not (in_favour >= 0 and against >= 0 and 0 < larger < math.inf):
        detail = "Odds cannot be negative, and one side must be above 0."
        raise InputError("invalid_bet", detail, ("odds",))
    probability = in_favour / larger / (in_favour / larger + against / larger)
    odds = in_favour / against if against else math.inf
    if 0 < odds < math.inf:
        return Belief(probability, odds, math.log(odds), [])
    message = (
        f"A probability of {probability:g} has no finite log odds, and no evidence can move it."
    )
    return Belief(probability, odds, math.inf if odds else -math.inf, [Notice("certain", message)])
