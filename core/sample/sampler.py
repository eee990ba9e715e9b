"""Chooses and tunes the moves for a model: the warm-up."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import emcee
import numpy as np

from core import progress
from core.arrays import Array
from core.errors import InputError, Notice
from core.groups.marginal import integrated
from core.model import Model
from core.model.shape import single_peaked
from core.sample.conflict import data_peak, priors_agree
from core.sample.explore import (
    climb_from,
    from_data,
    from_prior,
    population_size,
    prior_points,
    settle,
    settle_widely,
)
from core.sample.folding import Folding, find_folding, to_points
from core.sample.funnels import widened
from core.sample.moves import DifferentialMove, HamiltonianMove, IndependenceMove
from core.sample.options import Deadline, SamplerOptions
from core.sample.peaks import NEGLIGIBLE, Peak, as_proposal, distinct, find_peak
from core.sample.pilot import Pilot, fit_proposal, try_proposal
from core.sample.population import Population, anneal, mixed_moves, resample, stir
from core.sample.proposal import Proposal
from core.sample.propriety import (
    require_no_collapse,
    require_priors,
    require_proper,
)
from core.sample.run import CHAINS, Moves, Run
from core.sample.target import Target

_WALKERS = 128
_LEAST_SHARE = 0.35  # of effective draws in the pilot, for independent proposals alone
_LONGEST_WAIT = 30  # steps; beyond this, the proposal's tails are too light to trust
_FEWEST_STEPS = 8
_CHEAP_ROWS = 500
_MANY_COORDINATES = 100
_CLIMBS = 3
_HURRIED = Notice(
    "time_limit",
    "Time ran out during the search for the posterior's modes, so the draws may miss one. Raise"
    " sampler.max_seconds.",
)


@dataclass(frozen=True)
class Warm:
    """A run over the fixed coordinates that is ready to be extended."""

    run: Run
    folding: Folding
    annealed: bool
    faults: tuple[Notice, ...] = ()  # which no number of further draws would show


class Sampler:
    """Ask for low inverse temperatures first: one pass of annealing then serves them all."""

    def __init__(
        self, model: Model, options: SamplerOptions, rng: np.random.Generator, deadline: Deadline
    ) -> None:
        require_priors(model)
        self.model, self.options, self.rng, self.deadline = model, options, rng, deadline
        self.integrated = integrated(model)
        self._start = to_points(model, model.start[None])[0]
        self._costly = not self.integrated.exact and model.rows.rows > _CHEAP_ROWS
        self._scouted: list[Peak] = []  # places that the prior's draws may never reach
        self._hurried = False
        self._explored: tuple[Population, Folding, Array] | None = None

    def warm_up(self, beta: float = 1.0, ess: float = 0, rough: bool = False) -> Warm:
        """`ess` is about how many effective draws the run should start with. A `rough` run only
        starts another one, which adapts by itself."""
        model = self.model
        target = Target(self.integrated.likelihood, self.integrated.prior, beta)
        if not model.fixed:
            return self._nothing_to_sample(target)
        peak = find_peak(target, self._start, model.basis)
        one_peak = peak is not None and single_peaked(model) and model.smooth
        if not one_peak:
            peak = self._better_start(target, peak)
        around = (peak.point, peak.root) if peak else (self._start, model.basis)
        if model.priors.improper:
            # A statement's hyperparameters can enter in any way, so that the peak has a plateau.
            concave = one_peak and bool(model.spec.formula or not model.effects)
            require_proper(model, target, around[0], around[1], concave)
        if peak is None or not peak.resolved:
            require_no_collapse(model, target, self._start)

        if peak and one_peak and priors_agree(model, target, peak, self.rng):
            peaks = [peak]
        else:
            if peak and one_peak:  # the data's own peak may be one that the prior never visits
                self._scouted = distinct([data_peak(target, peak)])
            peaks = self._climb_instead(target, peak)
        if peaks:
            self._start = peaks[0].point
            laplace = as_proposal(peaks)
            rough = rough and self._costly
            pilot = fit_proposal(
                target,
                laplace,
                self._walkers(),
                self.rng,
                self.deadline.share(0.3),
                refit=not rough,
            )
            if pilot.share > 0.02:
                points = pilot.points[resample(pilot.weights, len(pilot.points), self.rng)]
                if (wider := self._widened(target, pilot.proposal, points)) is not pilot.proposal:
                    pilot = try_proposal(target, wider, len(points), self.rng)
            if (rough or self.options.moves == "auto") and (
                run := self._independent(target, pilot, ess, rough)
            ):
                return Warm(run, Folding(model, [], []), annealed=False)
            warm = self._around(target, peaks[0], pilot)
        else:
            warm = self._everywhere(target, around)
        self._begin(warm.run, ess)
        return warm

    @cached_property
    def _other_starts(self) -> Array:
        return from_data(self.model, self.rng)

    def _better_start(self, target: Target, peak: Peak | None) -> Peak | None:
        """Moves the start to where the data points, if the posterior is higher there."""
        if not len(self._other_starts):
            return peak
        others = (find_peak(target, start, self.model.basis, 40) for start in self._other_starts)
        peaks = distinct([peak, *others])
        starts = np.vstack([self._start, self._other_starts])
        heights = target.log_density(starts)
        self._start, self._scouted = starts[heights.argmax()], peaks
        return peaks[0] if peaks and peaks[0].height > heights.max() - NEGLIGIBLE else None

    def _climb_instead(self, target: Target, peak: Peak | None) -> list[Peak]:
        """Where annealing would take all the time there is, climbs from prior draws must do for
        the search: with very many coordinates, or where each point needs a Laplace integral."""
        model = self.model
        if (
            peak is None
            or model.exchangeable
            or not (self._costly or model.fixed > _MANY_COORDINATES)
        ):
            return []
        deadline, peaks = self.deadline.share(0.25), [peak]
        for start in prior_points(model, _CLIMBS, self.rng):
            if not deadline.passed and (other := find_peak(target, start, model.basis, 40)):
                peaks.append(other)
        return distinct(peaks)

    def _widened(self, target: Target, proposal: Proposal, points: Array) -> Proposal:
        too_dear = self._costly or self.model.fixed > _MANY_COORDINATES or self.deadline.passed
        return proposal if too_dear else widened(self.model, target, proposal, points)

    def _nothing_to_sample(self, target: Target) -> Warm:
        """A model without parameters goes the same way as any other, with draws of length 0."""
        empty = Proposal.single(np.empty(0), np.empty((0, 0)))
        moves = [(IndependenceMove(target, self.rng, empty), 1.0)]
        run = Run(target, np.empty((self._walkers(), 0)), moves, self.rng, self.deadline, empty)
        if not np.isfinite(target.log_density(np.empty((1, 0)))[0]):
            raise InputError(
                "impossible_data", "The model gives the data probability 0.", self.model.path
            )
        run.extend(_FEWEST_STEPS)
        return Warm(run, Folding(self.model, [], []), annealed=False)

    def _independent(self, target: Target, pilot: Pilot, ess: float, rough: bool) -> Run | None:
        if not pilot.share > (0 if rough else _LEAST_SHARE):
            return None
        move = IndependenceMove(target, self.rng, pilot.proposal)
        moves: Moves = [(move, 1)]
        if (
            pilot.refitted or rough
        ):  # far from normal, so local steps must free walkers from its tails
            archive = pilot.points[resample(pilot.weights, len(pilot.points), self.rng)]
            moves = [(move, 0.88), (DifferentialMove(target, self.rng, archive), 0.12)]
        chosen = resample(pilot.weights, self._walkers(), self.rng)
        run = Run(
            target,
            pilot.points[chosen],
            moves,
            self.rng,
            self.deadline,
            pilot.proposal,
            log_prob=pilot.log_density[chosen],
            efficiency=pilot.acceptance / (2 - pilot.acceptance) * moves[0][1] ** 2,
        )
        # Resampling leaves the walkers close to the target; these steps part any that coincide.
        if burn_in := int(6 * (1 - pilot.share)):
            run.extend(burn_in)
            run.keep(slice(0))
        self._begin(run, ess * (run.efficiency if rough else 1))
        trusted = move.quality > 0.2 if pilot.refitted else move.longest_wait < _LONGEST_WAIT
        return run if trusted or rough or self.deadline.passed else None

    def _begin(self, run: Run, ess: float) -> None:
        """Takes enough steps to reach `ess`, most times, with no second round of diagnostics."""
        if self.model.effects and self.integrated.exact:  # a kept step costs more than a step
            stride = min(round(1.3 / run.efficiency), 6)
            run.keep(slice(None, None, stride))
            run.efficiency = min(0.75, stride * run.efficiency) if stride > 1 else run.efficiency
        walkers, _, size = run.points.shape
        wanted = 1.12 * ess / run.efficiency / walkers
        steps = max(_FEWEST_STEPS, math.ceil(min(wanted, 4e6 / walkers / size)))
        with progress.toward(0.8 * steps / max(wanted, steps)):
            run.extend(steps)

    def _around(self, target: Target, peak: Peak, pilot: Pilot) -> Warm:
        """For one peak that independent proposals do not cover."""
        model, rng, deadline = self.model, self.rng, self.deadline.share(0.5)
        many = model.fixed > _MANY_COORDINATES // 2
        count = self._walkers() if many else population_size(model)
        if pilot.share > 0.02:
            points = pilot.points[resample(pilot.weights, count, rng)]
        else:
            points = peak.point + 0.5 * rng.standard_normal((count, model.fixed)) @ peak.root.T
            points[target.log_density(points) == -np.inf] = peak.point
        proposal = replace(pilot.proposal, heavy=0.2)
        population = Population(target, points)
        if many:
            population, proposal, quality = settle_widely(population, proposal, rng, deadline)
        else:
            population = stir(population, proposal, rng, deadline, rounds=2)[0]
            population, proposal, quality = settle(population, [], rng, deadline)
        return Warm(self._run(population, proposal, quality), Folding(model, [], []), False)

    def _everywhere(self, target: Target, around: tuple[Array, Array]) -> Warm:
        model, rng, deadline = self.model, self.rng, self.deadline.share(0.5)
        if self._explored and self._explored[0].target.beta <= target.beta:
            population, folding, scouts = self._explored
            population = anneal(population, target.beta, rng, deadline)
        else:
            spreads = np.linalg.norm(around[1], axis=1)
            probes = around[0] + np.fmin(spreads, 1) * rng.standard_normal((3, model.fixed))
            elsewhere = np.vstack([self._other_starts, rng.standard_normal((2, model.fixed))])
            folding = find_folding(model, target, np.vstack([probes, elsewhere]))
            folded = _folded(target, folding)
            population, scouts = from_prior(
                model, folded, folding, (around[0], spreads), rng, deadline
            )
        folding = folding.fitted_to(population.points)
        target = _folded(target, folding)
        population = replace(population, target=target, points=folding.fold(population.points))
        starts = np.vstack([around[0], scouts, *(peak.point for peak in self._scouted)])
        self._hurried |= deadline.passed
        peaks = [] if self._hurried else climb_from(starts, model, target, folding)
        # Even with no peak there, a heavy-tailed prior can leave mass where the data points.
        peaks += [] if folding.log_images else self._scouted
        population, proposal, quality = settle(population, peaks, rng, deadline)
        self._explored = population, folding, scouts
        if not folding.log_images:
            proposal = self._widened(target, proposal, population.points)
        run = self._run(population, proposal, quality)
        return Warm(run, folding, annealed=True, faults=(_HURRIED,) if self._hurried else ())

    def _run(self, population: Population, proposal: Proposal, quality: float) -> Run:
        stock = {"stretch": emcee.moves.StretchMove, "de": emcee.moves.DEMove}.get(
            self.options.moves
        )
        moves = [(stock(), 1.0)] if stock else mixed_moves(population, proposal, quality, self.rng)
        start = np.resize(
            self.rng.permutation(population.points), (self._walkers(), self.model.fixed)
        )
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
        )
        run.extend(math.ceil(1 / run.efficiency))
        run.keep(slice(0))
        return run

    def _walkers(self) -> int:
        """As asked, rounded up to fill the ensembles. emcee's moves need twice the dimension."""
        least = 2 if self.options.moves == "auto" else 2 * self.model.fixed + 4
        usual = _WALKERS * (1 if self.options.min_ess < 20_000 else 4)
        return CHAINS * max(least, math.ceil((self.options.walkers or usual) / CHAINS))


def _folded(target: Target, folding: Folding) -> Target:
    return replace(target, inside=folding.inside if folding.log_images else None)
