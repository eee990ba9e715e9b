"""Spreads a population along the arms that a model's form foretells: a curve's ridge, or the places
of a spare component. Annealing leaves their far ends empty, and no proposal would then go there."""

from dataclasses import replace

import emcee
import numpy as np

from core.deadline import Deadline
from core.sample.annealing import prior_points
from core.sample.exploration import Terrain
from core.sample.moves import ChartMove, MetropolisMove, RidgeMove, SpareMove
from core.sample.population import MOVING, Population
from core.sample.run import Moves

_ROUNDS = 4
_TRIED, _USEFUL = 128, 0.1  # points, and the acceptance there that shows a component to be spare


def spread_out(
    terrain: Terrain, rng: np.random.Generator, deadline: Deadline
) -> tuple[Population, Moves]:
    """Also gives the moves that did it, with their shares of a run."""
    population = terrain.population
    assert population
    target, ridge, chart = population.target, terrain.ridge, terrain.chart
    state = emcee.State(population.points, log_prob=population.log_density, copy=True)

    def advance(*moves: MetropolisMove) -> None:
        for move in moves:
            if not deadline.passed:
                move.propose(None, state)

    moves: Moves = []
    if chart:
        advance(charted := ChartMove(target, rng, chart.proposal))
        if charted.acceptance > MOVING:
            advance(*[charted] * (_ROUNDS - 1))
            local = RidgeMove(target, rng, chart.ridge, state.coords)
            moves = [(local, 0.1), (ChartMove(target, rng, chart.proposal), 0.35)]
    if ridge and not moves:
        for _ in range(_ROUNDS):  # its strides grow as the points spread
            advance(*[local := RidgeMove(target, rng, ridge, state.coords)] * 5)
        moves = [(local, 0.3)]
    elif (units := terrain.folding.components) is not None:
        draws = prior_points(terrain.folding.model, 64, rng)
        spare = SpareMove(target, rng, terrain.folding, units, draws)
        spare.propose(None, emcee.State(state.coords[:_TRIED], log_prob=state.log_prob[:_TRIED]))
        if spare.acceptance > _USEFUL:
            advance(*[spare] * _ROUNDS)
            moves = [(spare, 0.3)]
    return replace(population, points=state.coords, known=state.log_prob), moves
