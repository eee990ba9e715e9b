"""Annealing may be left out, or stop early, only where that hides no mode."""

from itertools import permutations

import numpy as np
import pytest
from scipy import special, stats

from core.deadline import Deadline
from core.groups.marginal import integrated
from core.kernel.surface import Total
from core.model import ModelSpec, build_model
from core.posterior import sample_posterior
from core.sample.annealing import Annealing
from core.sample.folding import Folding
from core.sample.peaks import find_peak
from core.sample.search import Search
from core.sample.strays import strays
from core.sample.target import Target
from core.table import Table

RNG = np.random.default_rng(3)
X, NOISE = RNG.standard_normal((2, 2000))
X, NOISE = X - X.mean(), NOISE - NOISE.mean()
HEAVY = RNG.standard_t(3, 2000)
ROUNDED_RIDGE = {
    "likelihood": "y ~ mixture(w, normal(a, 1), normal(b, 1))",
    "priors": {"w": "beta(2, 2)", "a": "normal(0, 2)", "b": "normal(0, 2)"},
}
TWO_NORMALS = {"formula": "y ~ 1", "components": 2}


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


def sigmoid(slope_prior, rise_prior="normal(1, 3)"):
    priors = {"c": "normal(0, 3)", "a": rise_prior, "k": slope_prior, "m": "normal(0, 2)"}
    data = {"x": 2 * X[:400], "y": 1 + 3 * special.expit(3 * X[:400]) + 0.2 * NOISE[:400]}
    return built(data, likelihood="y ~ normal(c + a * logistic(k * (x - m)), 0.2)", priors=priors)


def mixture(gap, rows=600):
    return built({"y": np.resize(NOISE, rows) + gap * np.resize(X > 0, rows)}, **TWO_NORMALS)


@pytest.mark.parametrize(
    ("model", "annealed"),
    [
        (lambda: built({"x": X, "y": X + HEAVY}, formula="y ~ x", family="student_t"), False),
        (lambda: sigmoid("lognormal(0, 1)"), False),
        (lambda: mixture(5), False),
        (lambda: mixture(0), True),
        (lambda: built({"y": NOISE[:60]}, **ROUNDED_RIDGE), True),
    ],
    ids=[
        "heavy tails",
        "curve",
        "mixture",
        "spare component",
        "firm priors on one",
    ],
)
def test_only_a_plainly_lone_peak_goes_without_annealing(model, annealed):
    search = Search(model := model(), np.random.default_rng(0), Deadline(60), frugal=False)
    terrain = search.survey(target_of(model))
    assert (terrain.annealed, terrain.population is not None) == (annealed, annealed)


def test_a_curve_with_an_image_is_charted():
    search = Search(model := sigmoid("normal(1, 2)"), np.random.default_rng(0), Deadline(60), False)
    terrain = search.survey(target_of(model))
    assert (terrain.population, len(terrain.peaks)) == (None, 2)
    assert terrain.chart.pilot


def test_annealing_ends_early_at_a_lone_peak():
    """Under normal errors only the prior holds the degrees of freedom, so the peak is not plain."""
    model = built({"x": X, "y": X + NOISE}, formula="y ~ x", family="student_t")
    search = Search(model, np.random.default_rng(0), Deadline(60), frugal=False)
    terrain = search.survey(target_of(model))
    assert (terrain.annealed, terrain.population, len(terrain.peaks)) == (True, None, 1)


def test_a_sigmoid_may_fall_by_a_negative_amount():
    """The likelihood is the same either way, so the odds are the priors' at the two fits."""
    rising, falling = (
        stats.norm.logpdf(each, [0, 1, 1], [3, 3, 2]).sum() for each in ([1, 3, 1.5], [4, -3, -1.5])
    )
    for seed in range(3):
        k = sample_posterior(sigmoid("normal(1, 2)"), seed=seed).draws["k"]
        assert (k < 0).mean() == pytest.approx(special.expit(falling - rising), abs=0.04)


def log_evidence(shapes, y):
    """Of y ~ normal(a * shape, 1) with a ~ normal(0, 10), for each shape, up to a constant."""
    precision = np.vecdot(shapes, shapes) + 0.01
    return (shapes @ y) ** 2 / (2 * precision) - np.log(precision) / 2


def evenly_matched(shapes, log_cells, narrow, broad, sharp):
    """Data in which the `narrow` cells of a grid hold about half the mass, and that share."""
    for height in np.arange(1, 30, 0.05):
        y = broad + height * sharp + NOISE[: len(broad)]
        if (share := special.softmax(log_evidence(shapes, y) + log_cells)[narrow].sum()) > 0.3:
            break
    assert 0.3 < share < 0.9
    return y, share


def test_a_narrow_line_beside_a_broad_one_gets_its_share():
    x = np.linspace(0, 100, 600)
    grids = [(np.linspace(27, 33, 40), 3, 8), (np.linspace(76.7, 77.3, 40), 0.1, 0.6)]
    cells = [np.meshgrid(m, np.geomspace(low, high, 40)) for m, low, high in grids]
    m, w = np.concatenate(cells, axis=1).reshape(2, -1, 1)
    areas = np.repeat([np.ptp(m) * np.log(high / low) for m, low, high in grids], 1600)
    log_cells = np.log(areas) + stats.norm.logpdf(np.log(w[:, 0]), 1, 1.5)
    shapes = np.exp(-(((x - m) / w) ** 2))
    bells = 3 * np.exp(-(((x - 30) / 5) ** 2)), np.exp(-(((x - 77) / 0.25) ** 2))
    y, share = evenly_matched(shapes, log_cells, m[:, 0] > 50, *bells)
    priors = {"a": "normal(0, 10)", "m": "uniform(0, 100)", "w": "lognormal(1, 1.5)"}
    likelihood = "y ~ normal(a * exp(-((x - m) / w)^2), 1)"
    model = built({"x": x, "y": y}, likelihood=likelihood, priors=priors)
    for seed in range(3):
        result = sample_posterior(model, seed=seed)
        assert result.converged
        assert (result.draws["m"] > 50).mean() == pytest.approx(share, abs=0.06)


def test_a_sharp_change_at_the_end_gets_its_share():
    x = np.arange(2000.0)
    shapes = 1.0 * (x > x[:-1, None] + 0.5)
    y, share = evenly_matched(shapes, 0, x[:-1] > 1900, 0.4 * (x > 800), x > 1997)
    priors = {"a": "normal(0, 10)", "m": "uniform(0, 1999)"}
    model = built({"x": x, "y": y}, likelihood="y ~ normal(a * (x > m), 1)", priors=priors)
    for seed in range(3):
        m = sample_posterior(model, seed=seed).draws["m"]
        assert (m > 1900).mean() == pytest.approx(share, abs=0.06)


def test_three_components_with_unlike_priors_take_every_order():
    """The likelihood is the same in each, so the odds are the priors' at the clusters' means."""
    clusters, centres = NOISE[:900].reshape(3, -1) + np.array([[0], [6], [12]]), [4, 6, 7]
    priors = {f"Intercept[{k}]": f"normal({centre}, 5)" for k, centre in enumerate(centres, 1)}
    model = built({"y": clusters.ravel()}, formula="y ~ 1", components=3, priors=priors)
    orders = np.array([*permutations(range(3))])
    odds = special.softmax(stats.norm.logpdf(clusters.mean(axis=1)[orders], centres, 5).sum(axis=1))
    for seed in range(2):
        result = sample_posterior(model, seed=seed)
        taken = np.round([result.draws[name].ravel() / 6 for name in priors]).T
        assert result.converged
        assert (taken[:, None] == orders).all(axis=2).mean(axis=0) == pytest.approx(odds, abs=0.05)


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


def test_a_search_that_is_out_of_time_reads_all_the_rows_at_few_points():
    class Counted(Total):
        def value(self, points):
            counts.append(len(points))
            return super().value(points)

    counts, model = [], mixture(0, rows=2000)
    search = Search(model, np.random.default_rng(0), Deadline(0), frugal=False)
    terrain = search.survey(Target(Counted([model.log_likelihood]), model.log_prior))
    assert search.hurried
    assert np.isfinite(terrain.population.log_density).all()
    assert 0 < sum(counts) < 400


def test_components_of_unlike_families_trade_clusters():
    """The clusters have the same shape, so either way round is as good."""
    priors = {"a": "normal(3, 5)", "b": "normal(3, 5)", "w": "beta(2, 2)"}
    priors |= dict.fromkeys("su", "lognormal(0, 1)")
    likelihood = "y ~ mixture(w, normal(a, s), student_t(8, b, u))"
    data = {"y": np.append(NOISE[:200], 6 - NOISE[:200])}
    draws = sample_posterior(built(data, likelihood=likelihood, priors=priors)).draws["a"]
    assert (draws > 3).mean() == pytest.approx(0.5, abs=0.06)


def test_two_components_on_three_small_clusters_take_either_side():
    """The data is its own mirror image."""
    half = np.append(0.8 * NOISE[:10], 7 + 0.8 * NOISE[10:30])
    model = built({"y": np.append(half, -half)}, **TWO_NORMALS)
    for seed in range(4):
        draws = sample_posterior(model, seed=seed).draws
        right = draws["Intercept[1]"] + draws["Intercept[2]"] > 0  # whichever way they are labelled
        assert right.mean() == pytest.approx(0.5, abs=0.06)
