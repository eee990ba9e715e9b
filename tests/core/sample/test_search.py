"""Annealing may stop early only where that hides no mode."""

import numpy as np
import pytest
from scipy import special, stats

from core.deadline import Deadline
from core.groups.marginal import integrated
from core.model import ModelSpec, build_model
from core.posterior import sample_posterior
from core.sample.annealing import Annealing
from core.sample.basin import strays
from core.sample.folding import Folding
from core.sample.peaks import find_peak
from core.sample.search import Search
from core.sample.target import Target
from core.table import Table

RNG = np.random.default_rng(3)
X, NOISE = RNG.standard_normal((2, 2000))
X, NOISE = X - X.mean(), NOISE - NOISE.mean()


def built(data, **model):
    return build_model(ModelSpec(**model), Table(data))


def target_of(model):
    surfaces = integrated(model)
    return Target(surfaces.likelihood, surfaces.prior)


def two_wells(depth):
    """The prior is off centre, so the wells are no mirror images."""
    priors = {"m": "normal(0.5, 1)", "b": "normal(0, 3)"}
    data = {"x": X, "y": depth + X + NOISE}
    return built(data, likelihood="y ~ normal(m^2 + b * x, 1)", priors=priors, start={"m": 1})


def test_annealing_ends_early_at_a_lone_peak():
    model = built({"x": X, "y": X + NOISE}, formula="y ~ x", family="student_t")
    search = Search(model, np.random.default_rng(0), Deadline(60), frugal=False)
    terrain = search.survey(target_of(model))
    assert (terrain.annealed, terrain.population, len(terrain.peaks)) == (True, None, 1)


@pytest.mark.parametrize("depth", [0.08, 0.15, 0.3, 1])
def test_wells_that_look_like_one_while_hot_are_both_found(depth):
    grid = np.linspace(-2, 2, 8000)
    weights = special.softmax(-len(X) * (grid**2 - depth) ** 2 / 2 - (grid - 0.5) ** 2 / 2)
    for seed in range(3):
        result = sample_posterior(two_wells(depth), seed=seed)
        found = result.parameters["m"]
        assert result.converged
        assert abs(found.mean - weights @ grid) < 4 * found.mcse


def test_only_the_points_in_another_well_stray():
    model = two_wells(1)
    target = target_of(model)
    peak = find_peak(target, np.ones(2), model.basis)
    m = np.array([0.4, -0.6, 1.8, -1.2])
    points = np.where(np.array(model.names) == "m", m[:, None], 1.3)
    assert strays(points, target, peak)[0].tolist() == [False, True, False, True]


@pytest.mark.parametrize("rows", [150, 300])
def test_the_luck_of_a_sample_of_the_rows_does_not_decide_between_modes(rows):
    """Two lines fit equally well, so their odds are the prior's."""
    x, y = X[:rows], 3 * X[:rows] + 0.3 * NOISE[:rows]
    priors = {"a": "normal(0, 2)", "b": "normal(1, 3)"}
    data = {"x": np.append(x, x), "y": np.append(y, -y)}
    model = built(data, likelihood="y ~ cauchy(a + b * x, 0.5)", priors=priors)
    for seed in range(20):
        b = sample_posterior(model, seed=seed).draws["b"]
        assert (b > 0).mean() == pytest.approx(special.expit(2 * abs(b).mean() / 9), abs=0.08)


def test_labels_that_only_the_priors_tell_apart_are_found_in_both_orders():
    """The likelihood is the same either way, so the odds are the priors' at the clusters' means."""
    low, high = NOISE[:600], 6 + NOISE[600:1200]
    priors = {"a": "normal(2.5, 2)", "b": "normal(3.5, 2)", "w": "beta(2, 2)"}
    likelihood = "y ~ mixture(w, normal(a, s), normal(b, u))"
    priors |= dict.fromkeys("su", "lognormal(0, 1)")
    model = built({"y": np.append(low, high)}, likelihood=likelihood, priors=priors)
    swapped = special.expit((low.mean() - high.mean()) / 4)
    for seed in range(4):
        a = sample_posterior(model, seed=seed).draws["a"]
        assert (a > 3).mean() == pytest.approx(swapped, abs=0.06)


def test_a_faint_ripple_is_not_hidden_by_a_strong_trend():
    """While hot, the posterior is a clean normal: the trend's likelihood times the prior of f."""
    t = np.linspace(0, 30, len(X))
    y = 2 * X + 0.25 * np.sin(2.6 * t) + NOISE
    priors = {"b": "normal(0, 5)", "f": "normal(2, 0.5)"}
    likelihood = "y ~ normal(b * x + 0.25 * sin(f * t), 1)"
    model = built({"x": X, "t": t, "y": y}, likelihood=likelihood, priors=priors, start={"f": 1.5})
    assert sample_posterior(model).parameters["f"].mean == pytest.approx(2.6, abs=0.03)


@pytest.mark.parametrize(("rows", "far"), [(700, 130), (60, 12)])
def test_heavy_tails_may_give_up_a_cluster_of_high_leverage(rows, far):
    x = np.append(X[:rows], 8 + 0.3 * X[-far:])
    y = np.where(x < 5, x, -3) + 0.1 * NOISE[: len(x)]
    b, s, nu = np.ix_(np.linspace(-0.6, 1.1, 35), *np.geomspace([0.03, 0.3], [3, 60], 10).T)
    heights = stats.t.logpdf((y - b[..., None] * x), nu[..., None], 0, s[..., None]).sum(axis=-1)
    assert heights[b.ravel() > 0.9].max() > heights[b.ravel() < 0.5].max() + 15
    model = built({"x": x, "y": y}, formula="y ~ x", family="student_t")
    for seed in range(4):
        assert sample_posterior(model, seed=seed).parameters["x"].interval[0] > 0.9


def test_annealing_starts_again_where_a_row_left_out_rules_out_every_point():
    x = np.append(np.linspace(0, 1, 20_000), 3)
    y = np.sqrt(np.abs(9 - 8 * x)) + 0.1 * np.resize(NOISE, len(x))
    priors = {"a": "normal(9, 3)", "b": "normal(0, 5)"}
    model = built({"x": x, "y": y}, likelihood="y ~ normal(sqrt(a + b * x), 1)", priors=priors)
    rng, target, deadline = np.random.default_rng(0), target_of(model).tempered(0.1), Deadline(60)
    around = np.array([9.0, 0]), np.ones(2)
    annealing = Annealing(model, target, Folding(model, [], []), around, rng, deadline)
    *_, population = annealing.stages(target, deadline)
    assert population.target.beta == 0.1
    assert (population.points @ [1, 3] >= 0).all()
