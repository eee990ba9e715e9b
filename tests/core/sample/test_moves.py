"""Every move goes through the same test of its stationary distribution."""

from dataclasses import replace

import emcee
import numpy as np
import pytest
from scipy import stats

from core.deadline import Deadline
from core.kernel.surface import Total
from core.model import ModelSpec, build_model
from core.sample import SamplerOptions
from core.sample.bend import Bend
from core.sample.chains import Chains
from core.sample.moves import AntitheticMove, DifferentialMove, HamiltonianMove, IndependenceMove
from core.sample.pilot import try_proposal
from core.sample.proposal import Proposal
from core.sample.run import Run
from core.sample.sampler import Sampler
from core.sample.target import Target
from core.table import Table

SHAPE = 3.0
WALKERS = 2000


class Skewed:
    """exp(a) is gamma(3, 1), and b is normal about a with sd 1."""

    def value(self, points):
        return self.gradient(points)[0]

    def gradient(self, points):
        a, b = points.T
        with np.errstate(all="ignore"):
            value = SHAPE * a - np.exp(a) - (b - a) ** 2 / 2
            return value, np.column_stack([SHAPE - np.exp(a) + b - a, a - b])


TARGET = Target(Skewed(), Total([]))
ONE = replace(Proposal.single(np.array([0.7, 1.2]), np.array([[0.8, 0], [0.5, 1.1]])), heavy=0.3)
TWO = ONE.joined(Proposal.single(np.array([1.5, 2.0]), 0.3 * np.eye(2)), 0.5)
# Shifts by 1, a and a², stretches by 1 and a, skew, and log power: none of them suits the target.
BEND = Bend(1, np.array([[0.1, 0, 0, 0.1, 0, -0.2, -0.2], [-0.2, 0.2, 0.1, 0, 0.2, 0.2, 0.1]]))
BENT = ONE.bent(BEND, np.random.default_rng(0))
ALL = BENT.joined(Proposal.single(np.array([1.5, 2.0]), 0.3 * np.eye(2)), 0.3)


class WithoutHastingsRatio(IndependenceMove):
    def offer(self, points, log_density):
        offered, density, _ = super().offer(points, log_density)
        return offered, density, density - log_density


class AlwaysTrading(AntitheticMove):
    def offer(self, points, log_density):
        offered, density, odds = super().offer(points, log_density)
        return offered, density, odds if self._trading else np.zeros(len(odds))


class WithoutTheWayBack(HamiltonianMove):
    """Chooses a component by nearness, and forgets to correct for it."""

    def offer(self, points, log_density):
        self.calls = 0
        return super().offer(points, log_density)

    def _log_nearness(self, points):
        self.calls += 1
        if self.calls == 1:
            self.nearness = 4 * super()._log_nearness(points)
        return self.nearness


def walk(make_move, walkers=WALKERS, steps=80):
    """Where the walkers end, from a start far off."""
    rng = np.random.default_rng(1)
    start = rng.normal([-0.5, 2], 0.3, (walkers, 2))
    moves = [(move, 1) for move in np.atleast_1d(make_move(rng, start))]
    run = Run(TARGET, start, moves, rng, Deadline(60))
    run.extend(steps)
    return run.points[:, -1].T


def least_p_value(a, b):
    """Against the exact marginals."""
    return min(
        stats.kstest(np.exp(a), stats.gamma(SHAPE).cdf).pvalue,
        stats.kstest(b - a, stats.norm.cdf).pvalue,
        stats.kstest((b - a) ** 2, stats.chi2(1).cdf).pvalue,
        stats.pearsonr(a, b - a).pvalue,
    )


def paired(kind, rng, proposal, start):
    pairs = np.vstack([start, proposal.opposite(start, rng)])
    return kind(
        TARGET, rng, proposal, pairs, TARGET.log_density(pairs), proposal.log_density(pairs)
    )


MOVES = {
    "independence": lambda rng, start: IndependenceMove(TARGET, rng, ONE),
    "independence from a mixture": lambda rng, start: IndependenceMove(TARGET, rng, TWO),
    "independence from a bent normal": lambda rng, start: IndependenceMove(TARGET, rng, BENT),
    "antithetic": lambda rng, start: paired(AntitheticMove, rng, ONE, start),
    "antithetic from a bent mixture": lambda rng, start: paired(AntitheticMove, rng, ALL, start),
    "antithetic among other moves": lambda rng, start: [
        paired(AntitheticMove, rng, ALL, start),
        IndependenceMove(TARGET, rng, ONE),
    ],
    "differential": lambda rng, start: DifferentialMove(TARGET, rng, ONE.draw(rng, 200)),
    "hamiltonian": lambda rng, start: HamiltonianMove(TARGET, rng, ONE),
    "hamiltonian with local scales": lambda rng, start: HamiltonianMove(TARGET, rng, TWO),
    "stretch": lambda rng, start: emcee.moves.StretchMove(),
    "de": lambda rng, start: emcee.moves.DEMove(),
}
BIASED = {
    "no Hastings ratio": lambda rng, start: WithoutHastingsRatio(TARGET, rng, ONE),
    "always trading": lambda rng, start: paired(AlwaysTrading, rng, ONE, start),
    "no way back": lambda rng, start: WithoutTheWayBack(TARGET, rng, TWO),
}


@pytest.mark.parametrize("name", MOVES)
def test_move_reaches_its_target(name):
    # emcee loops over the walkers, and lists all pairs of them for de.
    walkers = {"de": 600, "stretch": WALKERS}.get(name, 3 * WALKERS)
    assert least_p_value(*walk(MOVES[name], walkers)) > 1e-3


def test_the_move_of_group_effects_reaches_the_same_target():
    spec = ModelSpec(
        likelihood="y ~ normal(b - log(r[g]), 1)",
        priors={"b": "flat()", "r": f"gamma({SHAPE}, 1)"},
        group_effects=["r"],
    )
    model = build_model(spec, Table({"y": [0], "g": [0]}))
    options, rng = SamplerOptions(walkers=WALKERS), np.random.default_rng(1)
    draws = Chains(Sampler(model, options, rng, Deadline(60))).draws
    draws.extend(40)
    b, a = draws.points[:, -1].T
    assert (draws.moves[0], len(a)) == ("guided_metropolis", WALKERS)
    assert least_p_value(a, b) > 1e-3


@pytest.mark.parametrize("name", BIASED)
def test_a_biased_move_fails_the_same_test(name):
    assert least_p_value(*walk(BIASED[name])) < 1e-6


@pytest.mark.parametrize("proposal", [TWO, ALL], ids=["plain", "bent"])
def test_a_proposal_draws_from_its_own_density(proposal):
    """The mean of target over proposal is the target's mass, for opposites too."""
    rng = np.random.default_rng(0)
    draws, partners = np.split(proposal.draw_pairs(rng, 200_000), 2)
    for points in (draws, partners, proposal.opposite(proposal.draw(rng, 200_000), rng)):
        ratios = np.exp(TARGET.log_density(points) - proposal.log_density(points))
        assert ratios.mean() == pytest.approx(2 * np.sqrt(2 * np.pi), rel=0.01)


@pytest.mark.parametrize("size", [1, 2, 30])
def test_a_draw_and_its_opposite_are_alike_in_either_order(size):
    proposal = replace(Proposal.single(np.zeros(size), np.eye(size)), heavy=0.3)
    first, second = np.split(proposal.draw_pairs(np.random.default_rng(0), 40_000), 2)
    for own, other in [(first[:, 0], second[:, 0]), np.linalg.norm([first, second], axis=2)]:
        gaps = np.split(np.arctan(own) - 0.5 * np.arctan(other), 2)[0]
        swapped = np.split(np.arctan(other) - 0.5 * np.arctan(own), 2)[1]
        assert stats.ks_2samp(gaps, swapped).pvalue > 1e-3
        assert stats.spearmanr(own, other).statistic < -0.3


def test_a_bend_is_fitted_to_a_skewed_target_from_few_points():
    rng = np.random.default_rng(0)
    normal = Proposal.single(np.log([SHAPE, SHAPE]), np.array([[SHAPE**-0.5, 0], [SHAPE**-0.5, 1]]))
    pilot = try_proposal(TARGET, normal, 256, rng)
    standard = np.linalg.solve(normal.roots[0], (pilot.points - normal.means).T)
    bend = Bend.none(2, 1).fitted(standard, pilot.log_density, pilot.log_proposal)
    plain, bent = (try_proposal(TARGET, q, 20_000, rng) for q in (normal, normal.bent(bend, rng)))
    assert plain.share < 0.9
    assert bent.share > 0.98


def test_a_proposal_with_light_tails_is_not_trusted():
    def longest_wait(proposal):
        rng = np.random.default_rng(0)
        move = IndependenceMove(TARGET, rng, proposal)
        Run(TARGET, ONE.draw(rng, 100), [(move, 1)], rng, Deadline(60)).extend(100)
        return move.longest_wait

    assert longest_wait(ONE) < 10
    assert longest_wait(replace(ONE, roots=0.3 * ONE.roots, heavy=0)) > 100
