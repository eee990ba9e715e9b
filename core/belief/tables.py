"""Joint and conditional probability tables, checked and turned into factors."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import product

import numpy as np

from core.belief.discrete import PRIOR_TOLERANCE
from core.belief.factors import Elimination, Factor
from core.errors import InputError, Path, TooLargeError, listed, suggest

MAX_VARIABLES = 10_000

States = dict[str, dict[str, int]]  # variable → state → its index on the variable's axis


@dataclass(frozen=True)
class Outcome:
    """One row of a joint table."""

    values: Mapping[str, str]
    probability: float


@dataclass(frozen=True)
class Row:
    """A variable's distribution, given one state of each of its parents."""

    given: Mapping[str, str]
    probabilities: Mapping[str, float]


@dataclass(frozen=True)
class Table:
    """A variable with `probabilities` if it has no parents, or else with `rows`."""

    variable: str
    probabilities: Mapping[str, float] | None = None
    rows: Sequence[Row] | None = None


def check_variable(name: str, states: States, field: Path) -> None:
    if name not in states:
        detail = f"No table defines the variable '{name}'.{suggest(name, states)}"
        raise InputError("unknown_variable", detail, field)


def index_states(values: Mapping[str, str], states: States, field: Path) -> dict[str, int]:
    for name, state in values.items():
        check_variable(name, states, (*field, name))
        if state not in states[name]:
            detail = f"'{name}' has no state '{state}'.{suggest(state, states[name])}"
            raise InputError("unknown_state", detail, (*field, name))
    return {name: states[name][state] for name, state in values.items()}


def describe(values: Mapping[str, str]) -> str:
    return listed([f"{name} = {state}" for name, state in values.items()], 10)


def _numbered(names: Iterable[str]) -> dict[str, int]:
    return {name: index for index, name in enumerate(dict.fromkeys(names))}


def _total(probabilities: Collection[float], subject: str, field: Path) -> float:
    """The sum, which may miss 1 by rounding only."""
    for probability in probabilities:
        if not 0 <= probability <= 1:
            detail = f"{subject} include {probability:g}; each must be from 0 to 1."
            raise InputError("invalid_probability", detail, field)
    total = math.fsum(probabilities)
    if round(abs(total - 1), 12) > PRIOR_TOLERANCE:
        detail = f"{subject} sum to {total:.10g}, not 1. Correct them, or divide each by the sum."
        raise InputError("not_normalised", detail, field)
    return total


def _check_size(variables: int, field: str) -> None:
    if variables > MAX_VARIABLES:
        detail = f"{variables:,} variables is over the limit of {MAX_VARIABLES:,}."
        raise TooLargeError("too_many_variables", detail, (field,))


class Joint:
    """A joint table, kept as its rows. A combination that is not listed has probability 0."""

    def __init__(self, outcomes: Sequence[Outcome]) -> None:
        probabilities = [outcome.probability for outcome in outcomes]
        total = _total(probabilities, "The joint table's probabilities", ("joint",))
        variables = outcomes[0].values.keys()
        _check_size(len(variables), "joint")
        seen = set()
        for index, outcome in enumerate(outcomes):
            if odd := sorted(variables ^ outcome.values.keys()):
                detail = f"Rows 1 and {index + 1} differ in '{odd[0]}'; name it in every row."
                raise InputError("invalid_table", detail, ("joint", index, "values"), index + 1)
            if (key := tuple(outcome.values[name] for name in variables)) in seen:
                detail = f"The joint table lists {describe(outcome.values)} twice."
                raise InputError("invalid_table", detail, ("joint", index, "values"), index + 1)
            seen.add(key)
        self.states = {name: _numbered(row.values[name] for row in outcomes) for name in variables}
        self._columns = {
            name: np.array([indices[row.values[name]] for row in outcomes])
            for name, indices in self.states.items()
        }
        self._probabilities = np.array(probabilities) / total

    def _weights(self, given: Mapping[str, int]) -> np.ndarray:
        matches = [self._columns[name] == state for name, state in given.items()]
        return self._probabilities * np.all(matches, axis=0)

    def _tally(self, query: Sequence[str], weights: np.ndarray) -> Factor:
        table = np.zeros([len(self.states[name]) for name in query])
        np.add.at(table, tuple(self._columns[name] for name in query), weights)
        with np.errstate(divide="ignore"):
            return Factor(tuple(query), np.log(table))

    def marginals(
        self, query: Sequence[str], given: Mapping[str, int]
    ) -> tuple[float, dict[str, Factor]]:
        """The log probability of `given`, and a table proportional to each marginal."""
        weights = self._weights(given)
        log_total = math.log(weights.sum()) if weights.any() else -math.inf
        return log_total, {name: self._tally([name], weights) for name in query}

    def joint(self, query: Sequence[str], given: Mapping[str, int]) -> Factor:
        """A table proportional to the joint distribution of the query."""
        return self._tally(query, self._weights(given))


class Network:
    """Conditional tables, in any order, whose product is the joint distribution."""

    def __init__(self, tables: Sequence[Table]) -> None:
        _check_size(len(tables), "network")
        self.states: States = {}
        rows = [_rows(table, ("network", index)) for index, table in enumerate(tables)]
        for index, table in enumerate(tables):
            if table.variable in self.states:
                detail = f"'{table.variable}' has two tables; merge them into one."
                raise InputError("invalid_table", detail, ("network", index, "variable"))
            self.states[table.variable] = _numbered(rows[index][0].probabilities)
        self._parents = {
            t.variable: list(own[0].given) for t, own in zip(tables, rows, strict=True)
        }
        try:
            TopologicalSorter(self._parents).prepare()
        except CycleError as error:
            detail = (
                f"The network has a cycle: {' → '.join(error.args[1])}. Remove one of its links."
            )
            raise InputError("cycle", detail, ("network",)) from None
        self._factors = {
            table.variable: self._factor(table, rows[index], ("network", index))
            for index, table in enumerate(tables)
        }

    def _factor(self, table: Table, rows: Sequence[Row], field: Path) -> Factor:
        name, parents = table.variable, self._parents[table.variable]
        states = self.states[name]
        found: dict[tuple[str, ...], list[float]] = {}
        for index, row in enumerate(rows):
            place = (*field, "rows", index) if table.rows else field
            subject = f"'{name}'" + (f" given {describe(row.given)}" if row.given else "")
            index_states(row.given, self.states, (*place, "given"))
            if row.given.keys() != set(parents) or row.probabilities.keys() != states.keys():
                detail = (
                    f"The row for {subject} must name the same parents and states as the first."
                )
                raise InputError("invalid_table", detail, place)
            if (key := tuple(row.given[parent] for parent in parents)) in found:
                raise InputError("invalid_table", f"There are two rows for {subject}.", place)
            values = [row.probabilities[state] for state in states]
            total = _total(values, f"The probabilities of {subject}", (*place, "probabilities"))
            found[key] = [value / total for value in values]
        ordered = []
        for key in product(*(self.states[parent] for parent in parents)):
            if key not in found:
                missing = describe(dict(zip(parents, key, strict=True)))
                detail = f"The table of '{name}' has no row for {missing}."
                raise InputError("invalid_table", detail, (*field, "rows"))
            ordered.append(found[key])
        # A variable with one state is a constant, and takes up no axis.
        axes = tuple(each for each in (*parents, name) if len(self.states[each]) > 1)
        with np.errstate(divide="ignore"):
            return Factor(axes, np.log(ordered).reshape([len(self.states[each]) for each in axes]))

    def _relevant(self, query: Sequence[str], given: Mapping[str, int]) -> list[Factor]:
        """The tables of these variables and their ancestors; all the others sum to one."""
        names = list(dict.fromkeys([*query, *given]))
        seen = set(names)
        for name in names:
            fresh = [parent for parent in self._parents[name] if parent not in seen]
            names += fresh
            seen.update(fresh)
        return [self._factors[name].observe(given) for name in names]

    def marginals(
        self, query: Sequence[str], given: Mapping[str, int]
    ) -> tuple[float, dict[str, Factor]]:
        """The log probability of `given`, and a table proportional to each marginal."""
        try:
            return self._marginals_in_groups([query], given)
        except TooLargeError:
            if len(query) < 2:
                raise
            # One variable's ancestors can be far sparser than those of all together.
            return self._marginals_in_groups([[name] for name in query], given)

    def _marginals_in_groups(
        self, groups: Sequence[Sequence[str]], given: Mapping[str, int]
    ) -> tuple[float, dict[str, Factor]]:
        marginals, cells_used = {}, 0.0
        for group in groups:
            elimination = Elimination(self._relevant(group, given), cells_used=cells_used)
            marginals.update(elimination.marginals(group))
            cells_used = elimination.cells_used
        return float(elimination.remainder.log_values), marginals

    def joint(self, query: Sequence[str], given: Mapping[str, int]) -> Factor:
        """A table proportional to the joint distribution of the query."""
        return Elimination(self._relevant(query, given), set(query)).remainder


def _rows(table: Table, field: Path) -> Sequence[Row]:
    if table.probabilities is not None and table.rows is None:
        return [Row({}, table.probabilities)]
    if table.rows and table.probabilities is None:
        return table.rows
    detail = f"Give '{table.variable}' `probabilities` if it has no parents, or else `rows`."
    raise InputError("invalid_table", detail, field)
