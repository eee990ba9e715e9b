"""A law with numbers for arguments, so that its tails can be searched at little cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.algebra import Expr, apply, evaluate, symbol
from core.algebra.expression import ONE
from core.algebra.functions import exp, where
from core.arrays import Array
from core.distributions import FAMILIES
from core.distributions.family import PROBABILITY
from core.distributions.law import Law, Mixture, Single
from core.kernel.bound import Kernel
from core.kernel.predictor import Input, Rows
from core.prediction.scale import VALUE

BLOCK_CELLS = 2**20  # draws × rows, in memory at once


@dataclass(frozen=True)
class Filled:
    """The arguments of `law` are symbols, whose `values` broadcast to `shape`: draws × rows."""

    law: Law
    values: Mapping[str, Array]
    shape: tuple[int, int]

    def take(self, draws: int, rows: Array | None = None) -> "Filled":
        """The first so many draws, in some rows."""
        some: Rows = slice(None) if rows is None or len(rows) == self.shape[1] else rows
        values = {
            name: each[:draws, some] if each.shape[1] > 1 else each[:draws]
            for name, each in self.values.items()
        }
        width = self.shape[1] if rows is None else len(rows)
        return Filled(self.law, values, (min(draws, self.shape[0]), width))

    def cells(self, chosen: Array) -> "Filled":
        """Each chosen cell as a row of its own, with one draw."""
        values = {n: np.broadcast_to(v, self.shape)[chosen][None] for n, v in self.values.items()}
        return Filled(self.law, values, (1, int(chosen.sum())))

    def at(self, outputs: Sequence[Expr], more: Mapping[str, Array] | None = None) -> list[Array]:
        found = evaluate(outputs, {**self.values, **(more or {})})
        return [np.broadcast_to(each, self.shape) for each in found]

    def draw(self, rng: np.random.Generator) -> Array:
        return self.law.draw(rng, self.at)

    def cdf_and_density(self, values: Array) -> list[Array]:
        return self.at(self._cdf_and_density, {VALUE.name: values})

    @property
    def valid(self) -> Array:
        """By row, whether every draw puts every argument in its domain."""
        return np.broadcast_to(self._valid(self.law), self.shape[1])

    @cached_property
    def _cdf_and_density(self) -> list[Expr]:
        density = where(self.law.supports(VALUE), exp(self.law.log_density(VALUE)), 0)
        return [_cdf(self.law), density]

    def _valid(self, law: Law) -> Array:
        if isinstance(law, Mixture):
            parts = [self._valid(component) for component in law.components]
            wanted = [(PROBABILITY, weight) for weight in law.weights]
        else:
            parts = []
            wanted = [(law.family.argument(i).domain, a) for i, a in enumerate(law.arguments)]
            if law.family.name == "uniform":
                parts.append(np.asarray(np.less(*self.at(law.arguments)).all(axis=0)))
        for domain, argument in wanted:
            values = self.values[argument.name]
            parts += [domain.contains(values.min(axis=0)), domain.contains(values.max(axis=0))]
        return np.all(np.broadcast_arrays(*parts), axis=0)


def arguments_of(law: Law) -> list[Expr]:
    if isinstance(law, Single):
        return list(law.arguments)
    return [*law.weights, *(each for part in law.components for each in arguments_of(part))]


@np.errstate(all="ignore")
def fill(law: Law, inputs: Mapping[str, Input], theta: Array, rows: int) -> Filled:
    names = {each: f"a{i}" for i, each in enumerate(dict.fromkeys(arguments_of(law)))}

    def named(part: Law) -> Law:
        if isinstance(part, Single):
            return Single(part.family, tuple(symbol(names[each]) for each in part.arguments))
        weights = tuple(symbol(names[each]) for each in part.weights)
        return Mixture(weights, tuple(map(named, part.components)))

    values = map(np.atleast_2d, Kernel(list(names), inputs)(theta))
    return Filled(named(law), dict(zip(names.values(), values, strict=True)), (len(theta), rows))


def _cdf(law: Law) -> Expr:
    log_cdf = _with_tails(law).log_cdf(VALUE)
    return apply("normal_cdf", *log_cdf.args) if log_cdf.op == "log_normal_cdf" else exp(log_cdf)


def _with_tails(law: Law) -> Law:
    if isinstance(law, Mixture):
        return Mixture(law.weights, tuple(map(_with_tails, law.components)))
    is_bernoulli = law.family.name == "bernoulli"
    return Single(FAMILIES["binomial"], (ONE, *law.arguments)) if is_bernoulli else law
