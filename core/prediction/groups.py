"""Effects for groups that only the new rows have, drawn from their population."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import ndtri

from core.algebra import add, evaluate, symbol
from core.arrays import Array
from core.kernel.predictor import Input, Lookup, Predictor
from core.model import Model
from core.model.covariance import cholesky, correlation_matrix
from core.model.draft import Drawer

Extend = Callable[[Array, np.random.Generator], Array]


@dataclass(frozen=True)
class NewGroups:
    """`extend` appends columns for the new effects to the fitted model's draws."""

    column: Array  # for each parameter of the model with the new rows, its column in those draws
    known: int  # how many columns are the fitted model's
    extend: Extend

    def redirect(self, inputs: Mapping[str, Input]) -> dict[str, Input]:
        def moved(source: Input) -> Input:
            if isinstance(source, Predictor):
                lookups = tuple(Lookup(self.column[i], factor) for i, factor in source.lookups)
                return replace(source, columns=self.column[source.columns], lookups=lookups)
            return int(self.column[source]) if isinstance(source, int) else source

        return {name: moved(source) for name, source in inputs.items()}

    def read_by(self, inputs: Mapping[str, Input], rows: int) -> Array:
        """Which rows read a new effect."""
        found = np.zeros(rows, bool)
        for source in inputs.values():
            for index, _ in source.lookups if isinstance(source, Predictor) else ():
                found |= self.column[index] >= self.known
        return found


def new_groups(model: Model, joint: Model) -> NewGroups:
    """`joint` is `model` with new rows held out."""
    known, position = len(model.names), {name: i for i, name in enumerate(model.names)}
    column = np.array([position.get(name, -1) for name in joint.names], int)
    fresh = column < 0
    drawers = [each for each in joint.priors.drawers if fresh[each.positions].any()]
    if not drawers:
        return NewGroups(column, known, lambda theta, rng: theta)
    if model.spec.formula is None:
        column[fresh] = known + np.arange(fresh.sum())
        return NewGroups(column, known, partial(_by_level, drawers, column))
    # Each row is predicted by itself, so all the new levels of a term can share one effect.
    terms, width = [], known
    for effects in joint.effects.values():
        if (levels := effects[fresh[effects[:, 0]]]).size:
            drawer = next(each for each in drawers if each.positions[0] == effects[0, 0])
            terms.append((size := effects.shape[1], column[drawer.needs]))
            column[levels], width = width + np.arange(size), width + size
    return NewGroups(column, known, partial(_shared, terms))


def _shared(terms: list[tuple[int, Array]], theta: Array, rng: np.random.Generator) -> Array:
    """A term is its number of effects, and the columns of their sds and correlations."""
    from scipy.stats import qmc  # slow to import

    sobol = qmc.Sobol(sum(size for size, _ in terms), seed=rng)  # even, however few draws are used
    uniform = sobol.random_base2((len(theta) - 1).bit_length())[: len(theta)]
    noise, effects = iter(ndtri(uniform + 2.0**-31).T), []
    for size, columns in terms:
        values = {f"p{i}": theta[:, i] for i in columns.tolist()}
        own = list(map(symbol, values))
        values |= {f"z{j}": next(noise) for j in range(size)}
        root = cholesky(correlation_matrix(own[size:], size))
        sums = [add(*(each * symbol(f"z{j}") for j, each in enumerate(row))) for row in root]
        effects += evaluate([sd * total for sd, total in zip(own, sums, strict=False)], values)
    return np.column_stack([theta, *effects])


@np.errstate(all="ignore")
def _by_level(
    drawers: list[Drawer], column: Array, theta: Array, rng: np.random.Generator
) -> Array:
    """A statement's prior may differ by level, through a column or another effect."""
    old = np.flatnonzero(column < theta.shape[1])
    joint, fitted = np.zeros((len(theta), len(column))), theta[:, column[old]]
    for drawer in drawers:
        joint[:, old] = fitted  # the last drawer drew its known levels too
        drawer.draw(rng, joint)
    return np.hstack([theta, joint[:, column >= theta.shape[1]]])
