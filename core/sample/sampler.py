"""The warm-up: a search for the posterior's mass, and then a run whose moves suit it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from core import progress
from core.deadline import Deadline
from core.errors import InputError, Notice
from core.groups.marginal import integrated
from core.model import Model
from core.sample.census import Census
from core.sample.exploration import Terrain
from core.sample.folding import Folding
from core.sample.moves import IndependenceMove
from core.sample.options import SamplerOptions
from core.sample.pilot import Pilot
from core.sample.proposal import Proposal
from core.sample.propriety import require_priors
from core.sample.run import FEWEST_STEPS, Run, draws_for
from core.sample.search import Search
from core.sample.target import Target
from core.sample.tuning import Tuner

_CHEAP_ROWS = 500  # for a Laplace integral at each point
_MANY_COORDINATES = 100
# Past the deadline, for Laplace integrals under way: a share of `max_seconds`, and seconds.
_GRACE, _LEAST_GRACE = 0.25, 0.25
_HURRIED = Notice(
    "time_limit",
    "Time ran out during the search for the posterior's modes, so the draws may miss one. Raise"
    " sampler.max_seconds.",
)


@dataclass(frozen=True)
class Warm:
    """A run over the fixed coordinates that is ready to be extended."""

    begin: Callable[[], Run]
    folding: Folding
    annealed: bool
    faults: tuple[Notice, ...] = ()  # which no number of further draws would show
    lone_peak: Terrain | None = None  # where the run is dear, and so waits until it is wanted
    census: Census | None = None

    @cached_property
    def run(self) -> Run:
        return self.begin()

    def reach_far(self, which: slice) -> None:
        """Extends the run until it has had the chance to visit the remote parts of the census."""
        if self.census:
            walkers, steps, _ = self.run.points.shape
            if (pairs := math.ceil((self.census.draws_needed(which) / walkers - steps) / 2)) > 0:
                self.run.extend(2 * pairs)


class Sampler:
    """Ask for low inverse temperatures first: one pass of annealing then serves them all."""

    def __init__(
        self, model: Model, options: SamplerOptions, rng: np.random.Generator, deadline: Deadline
    ) -> None:
        require_priors(model)
        self.model, self.options, self.rng, self.deadline = model, options, rng, deadline
        grace = max(_GRACE * options.max_seconds, _LEAST_GRACE)
        self.integrated = integrated(model, Deadline(deadline.remaining + grace), sampled=True)
        self._costly = not self.integrated.exact and model.rows.rows > _CHEAP_ROWS
        frugal = self._costly or model.fixed > _MANY_COORDINATES
        self._search = Search(model, rng, deadline, frugal)
        self._tuner = Tuner(model, options, rng, deadline, frugal)
        self.walkers = self._tuner.walkers

    def warm_up(self, beta: float = 1.0, ess: float = 0) -> Warm:
        """`ess` is about how many effective draws the run should start with."""
        if not self.model.fixed:
            return self._nothing_to_sample(beta)
        with progress.opening():
            terrain = self._search.survey(self._target(beta))
            pilot = self._pilot(terrain)
        if pilot and self._tuner.suffices(pilot):
            self._first_draws(run := self._tuner.from_pilot(terrain.target, pilot), ess)
            if self.deadline.passed or not self._tuner.held_up(run, pilot):
                return self._warm(lambda: run, terrain)
        with progress.opening():
            if pilot and not terrain.searched:
                run = self._tuner.around(terrain.target, terrain.peaks[0], pilot)
            else:
                run, terrain = self._settle(terrain)
        self._first_draws(run, ess)
        return self._warm(lambda: run, terrain)

    def outline(self, beta: float = 1.0) -> Warm:
        """One rough draw for each walker, and a proposal: the start of a run that adapts by
        itself, as that of group effects does where Laplace's method integrates them."""
        if not self.model.fixed:
            return self._nothing_to_sample(beta)
        with progress.opening():
            terrain = self._search.survey(self._target(beta))
            if self._costly and not terrain.population and len(terrain.peaks) == 1:
                self.integrated.anchor_at(terrain.peaks[0].point)
                return self._warm(partial(self._first_step, terrain), terrain, lone=True)
            if terrain.population:
                run, terrain = self._settle(terrain)
                run.extend(1)
            else:
                run = self._first_step(terrain)
        return self._warm(lambda: run, terrain)

    def _pilot(self, terrain: Terrain) -> Pilot | None:
        """Of a proposal that may serve alone."""
        chart, population, deadline = terrain.chart, terrain.population, self.deadline.share(0.3)
        if not chart:
            return None if population else self._tuner.pilot(terrain.target, terrain.peaks)
        if not (population or chart.refined):
            bent = self._tuner.pilot(terrain.target, terrain.peaks)
            if self._tuner.suffices(bent) and chart.census.is_covered_by(bent):
                return bent
        if not (pilot := chart.refine(deadline)) or not chart.faithful:
            return None
        missed = population and not Census.of(self.model, population).is_covered_by(pilot)
        return None if missed else pilot

    def _first_step(self, terrain: Terrain) -> Run:
        fit = self._tuner.sketch if self._costly else self._tuner.pilot
        pilot = fit(terrain.target, terrain.peaks)
        run = self._tuner.start(terrain.target, terrain.peaks[0], pilot)
        run.extend(1)
        return run

    def _target(self, beta: float) -> Target:
        return Target(self.integrated.likelihood, self.integrated.prior, beta)

    def _settle(self, terrain: Terrain) -> tuple[Run, Terrain]:
        terrain = terrain if terrain.population else self._search.complete(terrain)
        run, population = self._tuner.from_terrain(terrain)
        self._search.resume_from(population, terrain.folding)
        return run, terrain

    def _warm(self, begin: Callable[[], Run], terrain: Terrain, lone: bool = False) -> Warm:
        faults = (_HURRIED,) if self._search.hurried else ()
        chart = terrain.chart
        annealed = terrain.annealed or bool(chart and chart.refined)
        census = chart.census if chart else None
        return Warm(begin, terrain.folding, annealed, faults, terrain if lone else None, census)

    def _nothing_to_sample(self, beta: float) -> Warm:
        """A model without parameters goes the same way as any other, with draws of length 0."""
        target, empty = self._target(beta), Proposal.single(np.empty(0), np.empty((0, 0)))
        if not np.isfinite(target.log_density(np.empty((1, 0)))[0]):
            raise InputError(
                "impossible_data", "The model gives the data probability 0.", self.model.path
            )
        moves = [(IndependenceMove(target, self.rng, empty), 1.0)]
        start = np.empty((self._tuner.walkers, 0))
        run = Run(target, start, moves, self.rng, self.deadline, empty)
        run.extend(FEWEST_STEPS)
        return Warm(lambda: run, Folding(self.model, [], []), annealed=False)

    def _first_draws(self, run: Run, ess: float) -> None:
        """Takes enough steps to reach `ess`, most times, with no second round of diagnostics."""
        # With exact group effects a kept step costs more than a step.
        if self.model.effects and self.integrated.exact and run.efficiency < 0.5:
            stride = min(round(1.3 / run.efficiency), 5) | 1  # odd, to keep opposite pairs mixed
            run.keep(slice(None, None, stride))
            run.efficiency = min(0.75, stride * run.efficiency)
        walkers, _, size = run.points.shape
        wanted = draws_for(run, ess) / walkers
        steps = max(FEWEST_STEPS, math.ceil(min(wanted, 4e6 / walkers / size)))
        steps += steps % 2  # an opposite pair is paid for whole
        with progress.toward(0.8 * steps / max(wanted, steps)):
            run.extend(steps)
