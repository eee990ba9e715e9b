"""What the user may ask of the sampler."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Literal

from core.errors import InputError, require_choice

MoveChoice = Literal["auto", "stretch", "de"]


@dataclass(frozen=True)
class SamplerOptions:
    precision: float | None = None  # by default 0.5, or 2% of a criterion's se where that is more
    min_ess: float = 1000
    max_seconds: float = 60
    moves: MoveChoice = "auto"
    walkers: int | None = None

    def __post_init__(self) -> None:
        require_choice(self.moves, MoveChoice, ("sampler", "moves"))
        for name in ("precision", "min_ess"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise InputError("bad_option", f"'{name}' must be above 0.", ("sampler", name))
        if self.walkers is not None and not (
            isinstance(self.walkers, Integral) and self.walkers > 1
        ):
            detail = "'walkers' must be a whole number, 2 or more."
            raise InputError("bad_option", detail, ("sampler", "walkers"))

    def tolerance(self, se: float | None) -> float:
        """The Monte Carlo error allowed to a criterion with this sampling error."""
        return self.precision or max(0.5, 0.02 * (se or 0))
