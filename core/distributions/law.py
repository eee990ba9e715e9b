"""A distribution with its arguments filled in: one family, or a mixture of laws."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from core.algebra import Expr, add, apply, multiply
from core.algebra.expression import remembered
from core.algebra.functions import log, logaddexp, where
from core.arrays import Array
from core.distributions.family import Family

# Gives the values of expressions, as arrays of one shape.
Values = Callable[[Sequence[Expr]], list[Array]]


@dataclass(frozen=True)
class Single:
    family: Family
    arguments: tuple[Expr, ...]

    @property
    def discrete(self) -> bool:
        return self.family.discrete

    def singles(self) -> Iterator["Single"]:
        yield self

    @remembered(256)
    def log_density(self, y: Expr) -> Expr:
        """Like the tails, for y within the support and arguments within their domains."""
        return self.family.log_density(y, *self.arguments)

    def log_cdf(self, y: Expr) -> Expr:
        return self.family.log_cdf(y, *self.arguments)

    def log_survival(self, y: Expr) -> Expr:
        return self.family.log_survival(y, *self.arguments)

    def mean(self) -> Expr | None:
        return self.family.mean(*self.arguments) if self.family.mean else None

    def draw(self, rng: np.random.Generator, values: Values) -> Array:
        return self.family.sample(rng, *values(self.arguments))

    def supports(self, y: Expr) -> Expr:
        """1 where y can occur, else 0."""
        support = self.family.support
        below = "<=" if support.closed else "<"
        return multiply(
            apply(below, support.lower, y) if support.lower > -math.inf else 1,
            apply(below, y, support.upper) if support.upper < math.inf else 1,
            self.family.within(y, *self.arguments) if self.family.within else 1,
        )


@dataclass(frozen=True)
class Mixture:
    weights: tuple[Expr, ...]
    components: tuple["Law", ...]

    @property
    def discrete(self) -> bool:
        return self.components[0].discrete

    def singles(self) -> Iterator[Single]:
        for component in self.components:
            yield from component.singles()

    def log_parts(self, y: Expr) -> list[Expr]:
        """The log of each component's weight times its density."""
        return self._weighted(lambda law: where(law.supports(y), law.log_density(y), -math.inf))

    def log_density(self, y: Expr) -> Expr:
        return reduce(logaddexp, self.log_parts(y))

    def log_cdf(self, y: Expr) -> Expr:
        return reduce(logaddexp, self._weighted(lambda law: _tail(law, y, above=False)))

    def log_survival(self, y: Expr) -> Expr:
        return reduce(logaddexp, self._weighted(lambda law: _tail(law, y, above=True)))

    def mean(self) -> Expr | None:
        means = [component.mean() for component in self.components]
        terms = [w * mean for w, mean in zip(self.weights, means, strict=True) if mean]
        return add(*terms) if all(means) else None

    def draw(self, rng: np.random.Generator, values: Values) -> Array:
        cumulative = np.cumsum(values(self.weights[:-1]), axis=0)
        chosen = (rng.random(cumulative.shape[1:]) > cumulative).sum(axis=0)
        return np.choose(chosen, [component.draw(rng, values) for component in self.components])

    def supports(self, y: Expr) -> Expr:
        return apply(">", add(*(component.supports(y) for component in self.components)), 0)

    def _weighted(self, part: Callable[["Law"], Expr]) -> list[Expr]:
        parts = map(part, self.components)
        # Huge log-odds cancel within a component, and would take its weight with them.
        if any(each.family.name in ("bernoulli", "categorical") for each in self.singles()):
            parts = map(partial(apply, "grouped"), parts)
        return [log(w) + each for w, each in zip(self.weights, parts, strict=True)]


Law = Single | Mixture


def _tail(law: Law, y: Expr, above: bool) -> Expr:
    """A component's tail, at a value that only another component may be able to give."""
    tail = law.log_survival(y) if above else law.log_cdf(y)
    if isinstance(law, Mixture):
        return tail
    support = law.family.support
    before, after = (0, -math.inf) if above else (-math.inf, 0)
    tail = where(apply(">", y, support.upper), after, tail)
    return where(apply("<", y, support.lower), before, tail)
