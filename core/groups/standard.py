"""Rewrites a model in standard effects: unconstrained, and independent in their prior.

A formula's effects become their covariance's root times standard normals, and a statement's become
their prior's location plus a deviation. Neither changes the integral or Laplace's approximation to
it, but nothing then cancels as an sd nears 0 or a correlation ±1, and 0 is a good first guess.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from core.algebra import Expr, add, apply, constant, derivative, substitute, symbol
from core.algebra.expression import ZERO, nodes
from core.algebra.functions import JUMPS, LOG_ROOT_2PI, log_normal_cdf, where
from core.arrays import Array
from core.errors import InputError
from core.kernel.linear import Inputs
from core.kernel.predictor import Input, Lookup, Predictor
from core.kernel.rowsum import RowSum, take_rows
from core.model.covariance import Matrix, correlation_matrix
from core.model.model import Model
from core.model.transforms import Transform, coordinates

_LEAST_VARIANCE = 1e-15  # what rounding leaves of 1 − correlation²


class Terms(Inputs):
    """Inputs in which each standard effect is a symbol of its own, a bare lookup."""

    def read(self, positions: Array) -> Expr:
        for name, source in self.items():
            if np.array_equal(bare_lookup(source), positions):  # type: ignore[arg-type]
                return symbol(name)
        return self.bind(Predictor(self.rows, lookups=(Lookup(positions),)))

    def adopt(self, source: Input) -> Expr:
        if isinstance(source, int):
            self[f"p{source}"] = source
            return symbol(f"p{source}")
        positions = bare_lookup(source)
        return self.bind(source) if positions is None else self.read(positions)

    def total(self, expression: Expr) -> RowSum:
        return RowSum(expression, self, np.ones(self.rows))


def bare_lookup(source: Input) -> Array | None:
    """The positions that `source` reads, if it is nothing but one lookup."""
    if isinstance(source, Predictor) and len(source.arrays) == 1 and source.lookups:
        return source.lookups[0].index
    return None


@dataclass(frozen=True, eq=False)
class Recipe:
    """The effects at `positions`, one for each row of `value`, from the standard effects."""

    positions: Array
    value: RowSum
    bounded: bool = False  # then the model's own coordinate is the standard effect already


class Standard:
    """`priors` are those of the standard effects. Each keeps its effect's position in theta."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.is_effect = np.zeros(len(model.names), bool)
        self.is_effect[model.space.free[model.fixed :]] = True
        self.recipes: list[Recipe] = []
        self.priors: list[RowSum] = []
        self.centred = np.zeros(len(model.names), bool)  # whether its prior's centre is 0
        self._recipe = np.full(len(model.names), -1)
        self._row = np.zeros(len(model.names), int)

        for transform in model.space.transforms:
            if self.is_effect[transform.positions].any():
                self._unbind(transform)
        waiting = [part for part in model.priors.parts if self.positions_read(part)]
        for drawer in model.priors.drawers:  # each comes after those that its prior refers to
            positions = drawer.positions
            if not self.is_effect[positions].all() or (self._recipe[positions] >= 0).any():
                continue
            own = [p for p in waiting if np.isin(self.positions_read(p), positions).any()]
            if model.spec.formula is not None:
                block = next(each for each in model.effects.values() if positions[0] in each)
                self._decorrelate(block, drawer.needs)
                waiting = [part for part in waiting if part not in own]
            elif prior := next((part for part in own if self._centre(part, positions)), None):
                waiting.remove(prior)
            else:
                self._keep(positions)
        self._keep(np.flatnonzero(self.is_effect & (self._recipe < 0)))
        for part in waiting:
            self._require_smooth(part.expression, part.inputs)
        self._require_smooth(_unguarded(model), model.rows.inputs)
        self.priors += [piece for part in waiting for piece in self.rewrite(part)]

    def lookups(self, source: Input) -> list[Lookup]:
        """Those of its lookups that read effects."""
        every = source.lookups if isinstance(source, Predictor) else ()
        return [lookup for lookup in every if self.is_effect[lookup.index[0]]]

    def positions_read(self, part: RowSum) -> list[Array]:
        return [index for source in part.inputs.values() for index, _ in self.lookups(source)]

    def inner(self, part: RowSum) -> RowSum:
        """Its terms that read effects."""
        reading = {name for name, source in part.inputs.items() if self.lookups(source)}
        terms = [term for term in part.expression.terms if term.symbols & reading]
        return RowSum(add(*terms), part.inputs, part.weights)

    def is_uniform(self, part: RowSum) -> bool:
        """Whether its rows read effects, all by the same recipes."""
        recipes = self._recipe[np.array(self.positions_read(part), int, ndmin=2)]
        return bool(recipes.size and (recipes == recipes[:, :1]).all())

    def rewrite(self, part: RowSum) -> Iterator[RowSum]:
        """`part` in standard effects, in pieces whose rows follow the same recipes."""
        if self.is_uniform(part):
            terms = Terms(part.rows)
            yield RowSum(self._translate(part.expression, part.inputs, terms), terms, part.weights)
            return
        recipes = self._recipe[np.array(self.positions_read(part))]
        kinds = np.unique(recipes, axis=1, return_inverse=True)[1].ravel()
        for kind in range(kinds.max() + 1):
            rows = np.flatnonzero(kinds == kind)
            yield from self.rewrite(part.take(rows, part.weights[rows]))

    def parted(self, part: RowSum) -> RowSum:
        """`part` in the model's own effects, with a symbol apart for each predictor's effects."""
        inputs, sums = Inputs(part.rows, part.inputs), {}
        for name, source in part.inputs.items():
            if isinstance(source, Predictor) and (lookups := self.lookups(source)):
                inputs[name] = Predictor(part.rows, lookups=tuple(lookups))
                sums[symbol(name)] = symbol(name) + self.without_effects(source, inputs)
        return RowSum(substitute(part.expression, sums), inputs, part.weights)

    def without_effects(self, source: Predictor, inputs: Inputs) -> Expr:
        others = tuple(each for each in source.lookups if not self.is_effect[each.index[0]])
        if others or source.matrix is not None:
            return inputs.bind(replace(source, lookups=others))
        return ZERO if source.offset is None else inputs.bind(source.offset)

    def _translate(
        self, expr: Expr, inputs: Mapping[str, Input], terms: Terms, **known: Expr
    ) -> Expr:
        meanings = {
            symbol(name): known.get(name) or self._meaning(inputs[name], terms)
            for name in sorted(expr.symbols)
        }
        return substitute(expr, meanings)

    def _meaning(self, source: Input, terms: Terms) -> Expr:
        if not isinstance(source, Predictor) or not (lookups := self.lookups(source)):
            return terms.adopt(source)
        total = self.without_effects(source, terms)
        for index, factor in lookups:
            value = self.recipes[self._recipe[index[0]]].value
            sources = take_rows(value.inputs, self._row[index])
            meanings = {symbol(name): terms.adopt(each) for name, each in sources.items()}
            effect = substitute(value.expression, meanings)
            total += effect if factor is None else terms.bind(factor) * effect
        return total

    def _add(self, positions: Array, value: RowSum, bounded: bool = False) -> None:
        self._recipe[positions], self._row[positions] = len(self.recipes), np.arange(len(positions))
        self.recipes.append(Recipe(positions, value, bounded))

    def _keep(self, positions: Array) -> None:
        if len(positions):
            terms = Terms(len(positions))
            self._add(positions, terms.total(terms.read(positions)))

    def _unbind(self, transform: Transform) -> None:
        (positions,), terms = transform.positions, Terms(transform.positions.size)
        meanings = {  # as a number, a bound of 0 lets log and exp cancel
            symbol(name): constant(end[0]) if (end == end[0]).all() else terms.bind(end)
            for name, end in transform.constants.items()
        }
        meanings[coordinates(1)[0]] = terms.read(positions)
        self._add(positions, terms.total(substitute(transform.values[0], meanings)), bounded=True)
        self.priors.append(terms.total(substitute(transform.log_jacobian, meanings)))

    def _decorrelate(self, effects: Array, covariance: Array) -> None:
        """`covariance` has the positions of the sds, then of the correlations."""
        (levels, size), terms = effects.shape, Terms(len(effects))
        scalars = [terms.adopt(int(position)) for position in covariance]
        root = _semidefinite_root(correlation_matrix(scalars[size:], size))
        normals = [terms.read(positions) for positions in effects.T]
        for positions, sd, row in zip(effects.T, scalars, root, strict=False):
            value = add(*(sd * loading * z for loading, z in zip(row, normals, strict=True)))
            self._add(positions, terms.total(value))
        prior = Terms(levels * size)
        self.priors.append(
            prior.total(-0.5 * prior.read(np.sort(effects.ravel())) ** 2 - LOG_ROOT_2PI)
        )
        self.centred[effects] = True

    def _centre(self, prior: RowSum, positions: Array) -> bool:
        """Moves the effects to their prior's location, if `prior` is theirs and has one."""
        subjects = [
            name
            for name, source in prior.inputs.items()
            if np.array_equal(bare_lookup(source), positions)  # type: ignore[arg-type]
        ]
        recipes = self._recipe[np.array(self.positions_read(prior))]
        if len(subjects) != 1 or (recipes < 0).sum() > prior.rows or np.ptp(recipes, axis=1).any():
            return False
        subject = symbol(subjects[0])
        users = [node for node in nodes([prior.expression]) if subject in node.args]
        if len(users) != 1 or users[0].op != "add":
            return False
        location = -add(*(term for term in users[0].args if term != subject))
        if subject.name in location.symbols:
            return False
        density, deviation = _round_off(substitute(prior.expression, {users[0]: subject}), subject)
        self._require_smooth(density + location, prior.inputs)
        terms = Terms(prior.rows)
        known = {subject.name: terms.read(positions)}
        standard, value = (
            terms.total(self._translate(each, prior.inputs, terms, **known))
            for each in (density, location + deviation)
        )
        self.priors.append(standard)
        self._add(positions, value)
        self.centred[positions] = True
        return True

    def _require_smooth(self, expr: Expr, inputs: Mapping[str, Input]) -> None:
        """A curvature says nothing of a kink or a step."""
        # The condition of a `where` is left out: it joins pieces of one smooth function.
        parts = [
            arg for node in nodes([expr]) for arg in node.args[1 if node.op == "where" else 0 :]
        ]
        for part in (expr, *parts):
            if part.op == "abs" or part.op in JUMPS:
                self._refuse_kink([inputs[name] for name in sorted(part.symbols)])

    def _refuse_kink(self, sources: list[Input]) -> None:
        for index, _ in (lookup for source in sources for lookup in self.lookups(source)):
            name = self._model.names[index[0]].partition("[")[0]
            detail = (
                f"The density has a kink or a step in the group effect '{name}' (from abs, a"
                " comparison, laplace errors or a uniform's ends), so the effect cannot be"
                " integrated out. Write it smoothly, as with student_t or logistic, or send"
                ' "group_effects": [] to treat the effects as ordinary parameters.'
            )
            raise InputError("effects_not_smooth", detail, (*self._model.path, "group_effects"))


def _unguarded(model: Model) -> Expr:
    """A row's log-likelihood without the guards that keep arguments in their domains."""
    guards = [
        node
        for node in nodes([model.expression])
        if node.op == "barrier" and model.y not in set(nodes([node]))
    ]
    return substitute(model.expression, dict.fromkeys(guards, ZERO))


def _round_off(density: Expr, deviation: Expr) -> tuple[Expr, Expr]:
    """The prior of the standard effect, and the deviation in terms of it.

    They are as given, except that a double exponential becomes the image of a standard normal.
    """
    size = apply("abs", deviation)
    slope = derivative(substitute(density, {size: symbol("size")}), "size")
    if slope == ZERO:
        return density, deviation
    z, log_2 = deviation, math.log(2)
    quantile = where(apply("<", z, 0), log_2 + log_normal_cdf(z), -log_2 - log_normal_cdf(-z))
    guards = [term for term in density.terms if term.op == "barrier"]
    return add(-0.5 * z**2, -LOG_ROOT_2PI, *guards), -quantile / slope


def _semidefinite_root(matrix: Matrix) -> Matrix:
    """The Cholesky factor of a correlation matrix that rounding may have made singular."""
    root = [[ZERO] * len(matrix) for _ in matrix]
    for i, row in enumerate(matrix):
        for j in range(i):
            root[i][j] = (row[j] - add(*(root[i][k] * root[j][k] for k in range(j)))) / root[j][j]
        left = row[i] - add(*(each**2 for each in root[i]))
        root[i][i] = where(apply("<", left, _LEAST_VARIANCE), _LEAST_VARIANCE, left) ** 0.5
    return root
