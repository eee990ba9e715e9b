"""Chooses and tunes the moves for a target whose mass has been found."""

import math
from dataclasses import dataclass, replace

import emcee
import numpy as np

from core.arrays import Array
from core.deadline import Deadline
from core.model import Model
from core.sample.bend import FEW_COORDINATES
from core.sample.census import LONGEST_WAIT
from core.sample.exploration import Terrain
from core.sample.funnels import widened
from core.sample.moves import (
    AntitheticMove,
    DifferentialMove,
    HamiltonianMove,
    IndependenceMove,
)
from core.sample.options import SamplerOptions
from core.sample.peaks import Peak, as_proposal
from core.sample.pilot import FINE, Pilot, fit_proposal, refit_as_mixture, try_proposal
from core.sample.population import GOOD_QUALITY, MOVING, Population, population_size, resample, stir
from core.sample.proposal import Proposal
from core.sample.run import CHAINS, Moves, Run
from core.sample.settling import settle, settle_widely
from core.sample.spreading import spread_out
from core.sample.target import Target

_WALKERS = 128
_LEAST_SHARE = 0.35  # of effective draws in the pilot, for independent proposals alone
_MOST_FOR_MIXTURES = 50  # coordinates
_BATCH_CELLS = 100_000_000  # proposals × rows, between looks at the deadline
_STOCK_MOVES = {"stretch": emcee.moves.StretchMove, "de": emcee.moves.DEMove}


@dataclass(frozen=True)
class Tuner:
    """Each run that it gives has no draws yet."""

    model: Model
    options: SamplerOptions
    rng: np.random.Generator
    deadline: Deadline
    frugal: bool  # where each point, and so each further climb, costs much

    @property
    def walkers(self) -> int:
        """As asked, rounded up to fill the ensembles. emcee's moves need twice the dimension."""
        least = 2 if self.options.moves == "auto" else 2 * self.model.fixed + 4
        usual = _WALKERS * (1 if self.options.min_ess < 20_000 else 4)
        return CHAINS * max(least, math.ceil((self.options.walkers or usual) / CHAINS))

    @property
    def _batch(self) -> int:
        return 1024 if self.frugal else min(_BATCH_CELLS // self.model.rows.rows, 8192)

    def sketch(self, target: Target, peaks: list[Peak], rounds: int = 1) -> Pilot:
        """A proposal from the peaks, at the least cost."""
        laplace, deadline = as_proposal(peaks), self.deadline.share(0.3)
        return fit_proposal(
            self.model, target, laplace, 2 * self.walkers, self.rng, deadline, rounds
        )

    def pilot(self, target: Target, peaks: list[Peak]) -> Pilot:
        """The best proposal that importance sampling finds from the peaks."""
        pilot = self.sketch(target, peaks, rounds=3)
        pilot = refit_as_mixture(target, pilot, self.rng, self.deadline.share(0.3))
        if pilot.share > 0.02:
            points = pilot.resampled(self.rng)
            wider = self._widened(target, pilot.proposal, points, rough=pilot.share < FINE)
            if wider is not pilot.proposal:
                return try_proposal(target, wider, len(pilot.points), self.rng)
        return pilot

    def suffices(self, pilot: Pilot) -> bool:
        least = 0 if self.deadline.passed else _LEAST_SHARE  # out of time, any draws must do
        return self.options.moves == "auto" and pilot.share > least

    def start(self, target: Target, peak: Peak, pilot: Pilot) -> Run:
        """From the pilot's rough draws, if it has any, with no burn-in."""
        if not pilot.share > 0:
            return self.around(target, peak, pilot)
        move = IndependenceMove(target, self.rng, pilot.proposal)
        chosen = resample(pilot.weights, self.walkers, self.rng)
        return self._starting_at(chosen, target, pilot, [(move, 1)])

    def from_pilot(self, target: Target, pilot: Pilot) -> Run:
        """Independent proposals, with local steps to free walkers from a rugged target's tails."""
        chosen = resample(pilot.weights, self.walkers, self.rng)
        paired = AntitheticMove(target, self.rng, pilot.proposal, *pilot.pairs(chosen))
        moves: Moves = [(paired, 1)]
        if pilot.share > FINE and len(pilot.points) >= 2 * self.walkers:
            # So even a pilot says nothing that was not expected, and serves as the first offers.
            paired.queue(*pilot.pairs(self.rng.permutation(len(pilot.points) // 2)[: self.walkers]))
        if pilot.rugged:
            local = DifferentialMove(target, self.rng, pilot.resampled(self.rng))
            moves = [(paired, 0.9), (local, 0.1)]
        run = self._starting_at(chosen, target, pilot, moves)
        # Resampling leaves the walkers close to the target; these steps part any that coincide.
        run.burn(int(6 * (1 - pilot.share)))
        return run

    @staticmethod
    def held_up(run: Run, pilot: Pilot) -> bool:
        """Whether a run `from_pilot` has met ratios of target to proposal that discredit it."""
        move = run.weighted_moves[0][0]
        return move.quality <= 0.2 if pilot.rugged else move.longest_wait >= LONGEST_WAIT

    def around(self, target: Target, peak: Peak, pilot: Pilot) -> Run:
        """For one peak that independent proposals do not cover."""
        model, rng, deadline = self.model, self.rng, self.deadline.share(0.5)
        many = model.fixed > _MOST_FOR_MIXTURES
        count = self.walkers if many else population_size(model)
        if pilot.share > 0.02:
            points = pilot.resampled(rng, count)
        else:
            points = peak.point + 0.5 * rng.standard_normal((count, model.fixed)) @ peak.root.T
            points[target.log_density(points) == -np.inf] = peak.point
        proposal = replace(pilot.proposal, heavy=0.2)
        population = Population(target, points)
        if many:
            return self._mixed(*settle_widely(population, proposal, rng, deadline))
        population = stir(population, proposal, rng, deadline, rounds=2)[0]
        return self._settled(population, [])[0]

    def from_terrain(self, terrain: Terrain) -> tuple[Run, Population]:
        """For one that has a population, which is given back as it has settled."""
        population, along = spread_out(terrain, self.rng, self.deadline.share(0.2))
        return self._settled(population, terrain.peaks, along)

    def _settled(
        self, population: Population, peaks: list[Peak], along: Moves = ()
    ) -> tuple[Run, Population]:
        population, tried = settle(population, peaks, self.rng, self.deadline.share(0.4))
        tried.proposal = self._widened(population.target, tried.proposal, population.points)
        return self._mixed(population, tried, along), population

    def _starting_at(self, chosen: Array, target: Target, pilot: Pilot, moves: Moves) -> Run:
        return Run(
            target,
            pilot.points[chosen],
            moves,
            self.rng,
            self.deadline,
            pilot.proposal,
            log_prob=pilot.log_density[chosen],
            batch=self._batch,
            efficiency=pilot.acceptance / (2 - pilot.acceptance) * moves[0][1] ** 2,
        )

    def _widened(
        self, target: Target, proposal: Proposal, points: Array, rough: bool = True
    ) -> Proposal:
        if self.frugal or target.inside or self.deadline.passed:
            return proposal
        return widened(self.model, target, proposal, points, self.rng, rough)

    def _mixed(self, population: Population, tried: IndependenceMove, along: Moves = ()) -> Run:
        """`tried` has the proposal, and tells how well it does."""
        proposal, quality = tried.proposal, tried.quality
        stock = _STOCK_MOVES.get(self.options.moves)
        moves = [(stock(), 1.0)] if stock else self._blend(population, tried)
        if not stock:
            rest = 1 - sum(share for _, share in along)
            moves = [*((move, rest * share) for move, share in moves), *along]
        start = np.resize(self.rng.permutation(population.points), (self.walkers, self.model.fixed))
        efficiency = max(0.1, 0.85 * quality / (2 - quality))
        if any(isinstance(move, HamiltonianMove) and share > 0.5 for move, share in moves):
            efficiency = 0.25
        run = Run(
            population.target,
            start,
            moves,
            self.rng,
            self.deadline,
            proposal,
            efficiency=0.05 if stock else efficiency,
            ensembles=CHAINS if stock else 1,
            batch=self._batch,
        )
        run.burn(math.ceil(1 / run.efficiency))
        return run

    def _blend(self, population: Population, tried: IndependenceMove) -> Moves:
        target, rng, proposal, quality = population.target, self.rng, tried.proposal, tried.quality
        independent = IndependenceMove(target, rng, proposal)
        differential = DifferentialMove(target, rng, population.points)
        if quality >= 2 * GOOD_QUALITY or population.step is None:
            local = 0.1 if quality > 0.6 else 0.2
            return [(independent, 1 - local), (differential, local)]
        hamiltonian = HamiltonianMove(target, rng, proposal, population.step)
        many = self.model.fixed > FEW_COORDINATES
        if quality < GOOD_QUALITY and proposal.weights.max() > (0.6 if many else 0.99):
            return [(independent, 0.2), (differential, 0.05), (hamiltonian, 0.75)]
        if many or tried.acceptance < MOVING:
            return [(independent, 0.7), (differential, 0.12), (hamiltonian, 0.18)]
        return [(independent, 0.7), (differential, 0.25), (hamiltonian, 0.05)]
