"""Walkers driven by `emcee.EnsembleSampler`, and the draws that they leave."""

from collections.abc import Sequence
from typing import Protocol

import emcee
import numpy as np

from core import progress
from core.arrays import Array
from core.deadline import Deadline
from core.sample.moves import AntitheticMove, HamiltonianMove, IndependenceMove
from core.sample.proposal import Proposal
from core.sample.target import Target

CHAINS = 4  # the walkers form this many independent ensembles
FEWEST_STEPS = 8
_TWISTER_WORDS = 624  # in the state of the generator that emcee uses

Moves = Sequence[tuple[emcee.moves.Move, float]]


class Draws(Protocol):
    """What the rest of Credence reads of a run."""

    efficiency: float  # a guess at the effective draws per draw

    @property
    def points(self) -> Array:
        """Walkers × steps × coordinates."""

    @property
    def log_prob(self) -> Array:
        """Walkers × steps."""

    @property
    def moves(self) -> list[str]: ...

    @property
    def divergences(self) -> float:
        """The share of the most cautious Hamiltonian trajectories that still diverged."""

    def extend(self, steps: int) -> None:
        """Adds steps: at least one, and fewer than asked only at the deadline."""

    def keep(self, steps: slice) -> None:
        """Drops the other steps. A stride also thins all later ones."""


def draws_for(draws: Draws, ess: float) -> float:
    """Enough to reach `ess`, most times, with no second round of diagnostics. Opposite draws share
    their squares in part, so an sd needs more of them."""
    return (1.6 if AntitheticMove.name in draws.moves else 1.12) * ess / draws.efficiency


def as_chains(values: Array) -> Array:
    """Walkers × steps × ... as chains × draws × ..., each ensemble's walkers laid end to end.

    Since the walkers are independent, the autocorrelation of such a chain gives the error of its
    mean, and a walker that is stuck shows as a long one.
    """
    return values.reshape(CHAINS, len(values) // CHAINS * values.shape[1], *values.shape[2:])


class _Ensemble(emcee.EnsembleSampler):
    """emcee copies out its generator's state at every step, which takes longer than the step."""

    random_state = emcee.EnsembleSampler.random_state.getter(lambda _: None)


class Run:
    """`Draws` from a target. With `ensembles` above 1, the walkers interact only within each.

    Up to `batch` proposals are evaluated at once, between looks at the deadline.
    """

    def __init__(
        self,
        target: Target,
        start: Array,
        moves: Moves,
        rng: np.random.Generator,
        deadline: Deadline,
        proposal: Proposal | None = None,
        *,
        log_prob: Array | None = None,
        efficiency: float = 0.2,
        ensembles: int = 1,
        batch: int = 8_192,
    ) -> None:
        self.target, self.deadline, self.efficiency = target, deadline, efficiency
        self.proposal = proposal  # fitted to the target, whether or not a move uses it
        self.weighted_moves = moves
        self._stride, self._batch = 1, batch
        self._points = np.empty((len(start), 0, start.shape[1]))
        self._log_prob = np.empty((len(start), 0))
        log_prob = target.log_density(start) if log_prob is None else log_prob
        self._walks = []
        for coords, known in zip(
            np.split(start, ensembles), np.split(log_prob, ensembles), strict=True
        ):
            sampler = _Ensemble(*coords.shape, target.log_density, moves=moves, vectorize=True)
            seeded = ("MT19937", rng.integers(2**32, size=_TWISTER_WORDS), _TWISTER_WORDS)
            state = emcee.State(coords, log_prob=known, random_state=seeded)
            self._walks.append(
                sampler.sample(state, iterations=None, store=False, skip_initial_state_check=True)
            )

    @property
    def points(self) -> Array:
        return self._points

    @property
    def log_prob(self) -> Array:
        return self._log_prob

    @property
    def moves(self) -> list[str]:
        stock = {emcee.moves.StretchMove: "stretch", emcee.moves.DEMove: "de"}
        return [stock.get(type(move)) or move.name for move, _ in self.weighted_moves]

    @property
    def divergences(self) -> float:
        found = [move for move, _ in self.weighted_moves if isinstance(move, HamiltonianMove)]
        return sum(move.divergences / max(move.cautious, 1) for move in found)

    def extend(self, steps: int) -> None:
        walkers, done, size = self._points.shape
        points = np.concatenate([self._points, np.empty((walkers, steps, size))], axis=1)
        log_prob = np.concatenate([self._log_prob, np.empty((walkers, steps))], axis=1)
        ahead = [each for each in self.weighted_moves if isinstance(each[0], IndependenceMove)]
        for remaining in range(steps, 0, -1):
            most = 1 if self.deadline.passed else self._batch // walkers
            for move, share in ahead:
                wanted = round(remaining * self._stride * share)
                move.ahead = max(1, min(wanted, most))
            for _ in range(self._stride):
                states = [next(walk) for walk in self._walks]
            points[:, done] = np.concatenate([state.coords for state in states])
            log_prob[:, done] = np.concatenate([state.log_prob for state in states])
            done += 1
            progress.step(1 - (remaining - 1) / steps)
            if self.deadline.passed:
                break
        self._points, self._log_prob = points[:, :done], log_prob[:, :done]

    def burn(self, steps: int) -> None:
        """Takes so many steps, and drops all draws so far."""
        self.extend(steps)
        self.keep(slice(0))

    def keep(self, steps: slice) -> None:
        self._points, self._log_prob = self._points[:, steps], self._log_prob[:, steps]
        self._stride *= steps.step or 1
