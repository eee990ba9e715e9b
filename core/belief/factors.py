"""Variable elimination on tables of log probabilities, which no length of chain can underflow."""

import heapq
import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from core.errors import TooLargeError

MAX_CELLS = 2**24  # in all the tables of one answer; 128 MiB
_LEAST_CELLS = 256  # what a smaller table counts as, for the time that any table takes


@dataclass(frozen=True)
class Factor:
    """A table with one axis for each variable."""

    variables: tuple[str, ...]
    log_values: NDArray[np.float64]

    def observe(self, states: Mapping[str, int]) -> "Factor":
        index = tuple(states.get(name, slice(None)) for name in self.variables)
        rest = tuple(name for name in self.variables if name not in states)
        return Factor(rest, np.asarray(self.log_values[index]))

    def sum_to(self, kept: Collection[str]) -> "Factor":
        axes = tuple(axis for axis, name in enumerate(self.variables) if name not in kept)
        peak = _finite(self.log_values.max(axes, keepdims=True))
        with np.errstate(divide="ignore"):
            total = np.log(np.exp(self.log_values - peak).sum(axes)) + peak.squeeze(axes)
        return Factor(tuple(name for name in self.variables if name in kept), np.asarray(total))

    def along(self, variables: Sequence[str]) -> NDArray[np.float64]:
        """The table with these axes, of length one where it lacks the variable."""
        order = [self.variables.index(name) for name in variables if name in self.variables]
        index = tuple(slice(None) if name in self.variables else None for name in variables)
        return self.log_values.transpose(order)[index]

    def normalised(self) -> "Factor":
        """Divided by its sum. A table of zeros stays as it is."""
        return Factor(self.variables, self.log_values - _finite(self.sum_to(()).log_values))


def _finite(log_values: NDArray[np.float64]) -> NDArray[np.float64]:
    """A divisor that leaves zero over zero as zero."""
    return np.where(log_values > -np.inf, log_values, 0)


def multiply(factors: Sequence[Factor]) -> Factor:
    variables = tuple(dict.fromkeys(name for factor in factors for name in factor.variables))
    return Factor(variables, np.asarray(sum(factor.along(variables) for factor in factors)))


def _plan(
    factors: Sequence[Factor], kept: Collection[str], cells: float
) -> tuple[list[str], float]:
    """A greedy order: next is the variable that adds fewest links, then has the smallest table.

    Only the graph is looked at, so a network that is too dense is refused before any arithmetic.
    `cells` is the count used so far, and comes back with this order's added.
    """
    sizes: dict[str, int] = {}
    links: dict[str, set[str]] = defaultdict(set)
    for factor in factors:
        sizes.update(zip(factor.variables, factor.log_values.shape, strict=True))
        for name in factor.variables:
            links[name].update(other for other in factor.variables if other != name)

    def cost(name: str) -> tuple[float, float]:
        around = links[name]
        if len(around) < MAX_CELLS.bit_length():  # else too large even with two states each
            cells = sizes[name] * math.prod(sizes[other] for other in around)
            if cells <= MAX_CELLS:
                return sum(b not in links[a] for a, b in combinations(around, 2)), cells
        return math.inf, math.inf

    costs = {name: cost(name) for name in sizes if name not in kept}
    queue = sorted((value, name) for name, value in costs.items())
    order = []
    while costs:
        value, name = heapq.heappop(queue)
        if costs.get(name) != value:
            continue
        cells += max(value[1], _LEAST_CELLS)
        if cells > MAX_CELLS:
            raise TooLargeError(
                "network_too_dense",
                f"An exact answer needs more than {MAX_CELLS:,} table cells, passed at '{name}', "
                f"which is tied to {len(links[name])} other variables. Remove links, merge states, "
                "or ask about fewer variables.",
                ("network",),
            )
        order.append(name)
        del costs[name]
        around = links.pop(name)
        changed = set(around)
        for other in around:
            links[other].remove(name)
        for a, b in combinations(around, 2):
            if b not in links[a]:
                changed |= links[a] & links[b]
                links[a].add(b)
                links[b].add(a)
        for other in changed:
            if other in costs:
                costs[other] = cost(other)
                heapq.heappush(queue, (costs[other], other))
    return order, cells


class Elimination:
    """A product of factors with every variable summed out, except those that are kept."""

    def __init__(
        self, factors: Sequence[Factor], kept: Collection[str] = (), cells_used: float = 0
    ) -> None:
        order, self.cells_used = _plan(factors, kept, cells_used)
        self._turn = {name: turn for turn, name in enumerate(order)}
        self._conditionals: dict[str, Factor] = {}
        buckets: list[list[Factor]] = [[] for _ in range(len(order) + 1)]
        for factor in factors:
            buckets[self._first_turn(factor.variables)].append(factor)
        for turn, name in enumerate(order):
            table = multiply(buckets[turn])
            buckets[turn].clear()
            message = table.sum_to(set(table.variables) - {name})
            buckets[self._first_turn(message.variables)].append(message)
            divisor = _finite(message.along(table.variables))
            self._conditionals[name] = Factor(table.variables, table.log_values - divisor)
        self.remainder = multiply(buckets[-1])

    def _first_turn(self, variables: Collection[str]) -> int:
        last = len(self._turn)
        return min((self._turn.get(name, last) for name in variables), default=last)

    def marginals(self, variables: Collection[str]) -> dict[str, Factor]:
        """Any number of marginals from one pass backwards, if no variable was kept."""
        beliefs: dict[int, Factor] = {}
        for name, conditional in reversed(self._conditionals.items()):
            later = set(conditional.variables) - {name}
            context = [beliefs[self._first_turn(later)].sum_to(later)] if later else []
            beliefs[self._turn[name]] = multiply([conditional, *context])
        return {name: beliefs[self._turn[name]].sum_to({name}) for name in variables}
