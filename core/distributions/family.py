"""What a family declares. Derivatives, checks and the public listing all follow from it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from core.algebra import Expr
from core.algebra.functions import log1mexp
from core.arrays import Array


@dataclass(frozen=True, eq=False)
class Domain:
    description: str
    lower: float = -math.inf
    upper: float = math.inf
    closed: bool = False
    whole: bool = False

    def contains(self, values: Array) -> Array:
        low, high = self.lower, self.upper
        above = values >= low if self.closed and low > -math.inf else values > low
        inside = above & (values <= high if self.closed and high < math.inf else values < high)
        return inside & (values == np.floor(values)) if self.whole else inside


REAL = Domain("a finite number")
POSITIVE = Domain("above 0", 0)
NON_NEGATIVE = Domain("0 or more", 0, closed=True)
FRACTION = Domain("strictly between 0 and 1", 0, 1)
PROBABILITY = Domain("between 0 and 1", 0, 1, closed=True)
COUNT = Domain("a whole number, 0 or more", 0, closed=True, whole=True)
BINARY = Domain("0 or 1", 0, 1, closed=True, whole=True)
LEVEL = Domain("a level of the response", 1, closed=True, whole=True)

# How an argument relates to the response. It decides the default prior and the start.
Role = Literal[
    "location",
    "scale",
    "log_location",
    "log_scale",
    "magnitude",
    "rate",
    "probability",
    "shape",
    "degrees_of_freedom",
    "lower",
    "upper",
    "trials",
    "score",
    "cut",
]


@dataclass(frozen=True)
class Argument:
    name: str
    domain: Domain
    role: Role


@dataclass(frozen=True, eq=False)
class Family:
    """Each formula takes the response, where it needs one, and then the arguments in order."""

    name: str
    arguments: tuple[Argument, ...]
    support: Domain
    log_density: Callable[..., Expr]
    below: Callable[..., Expr] | None = None  # log P(Y ≤ y)
    above: Callable[..., Expr] | None = None  # log P(Y > y); either tail gives the other
    mean: Callable[..., Expr] | None = None  # None, or NaN, where there is none
    draw: Callable[..., Array] | None = None  # (generator, *arrays of one shape); None if improper
    within: Callable[..., Expr] | None = None  # the part of the support that the arguments set
    variadic: bool = False  # whether the last argument repeats

    @cached_property
    def signature(self) -> str:
        names = [argument.name for argument in self.arguments] + ["..."] * self.variadic
        return f"{self.name}({', '.join(names)})"

    @property
    def discrete(self) -> bool:
        return self.support.whole

    @property
    def proper(self) -> bool:
        return self.draw is not None

    @property
    def has_tails(self) -> bool:
        return bool(self.below or self.above)

    def argument(self, position: int) -> Argument:
        return self.arguments[min(position, len(self.arguments) - 1)]

    def sample(self, rng: np.random.Generator, *arguments: Array) -> Array:
        """Draws, and NaN where an argument is outside its domain."""
        assert self.draw, "callers check proper"
        inside = [self.argument(i).domain.contains(each) for i, each in enumerate(arguments)]
        valid = np.logical_and.reduce(inside)
        draws = np.full(valid.shape, np.nan)
        with np.errstate(all="ignore"):
            draws[valid] = self.draw(rng, *(each[valid] for each in arguments))
        return draws

    def log_cdf(self, y: Expr, *arguments: Expr) -> Expr:
        return _tail(self.below, self.above, y, *arguments)

    def log_survival(self, y: Expr, *arguments: Expr) -> Expr:
        return _tail(self.above, self.below, y, *arguments)


def _tail(
    wanted: Callable[..., Expr] | None, other: Callable[..., Expr] | None, *values: Expr
) -> Expr:
    if wanted:
        return wanted(*values)
    assert other, "callers check has_tails"
    return log1mexp(other(*values))
