import numpy as np
import pytest
from scipy import integrate, special, stats

from core.groups.left_out import left_out
from core.groups.marginal import integrated
from core.model import ModelSpec, build_model
from core.table import Table
from tests.core.evaluation.conjugate import assert_near, codes, gaussian_left_out, run

LINE = {
    "likelihood": "y ~ normal(a + b * x, 1)",
    "priors": {"a": "normal(0, 3)", "b": "normal(0, 3)"},
}


def leveraged():
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=19), 25)
    return x, np.append(rng.normal(size=19), 14)


def test_a_row_of_high_leverage_is_refitted_exactly():
    x, y = leveraged()
    found = run(LINE, {"x": x, "y": y}, "loo", 0.1, pointwise=True)
    truth = gaussian_left_out(y, np.eye(20) + 9 + 9 * np.outer(x, x), np.arange(20))
    loo = found.criteria["loo"]
    assert found.pointwise.refitted == [20]
    assert found.pointwise.pareto_k[19] > np.nanmax(found.pointwise.pareto_k[:19])
    assert found.pointwise.deviance["loo"][19] == pytest.approx(truth[19], abs=0.1)
    assert loo.reliable
    assert loo.mcse <= 0.1
    assert_near(loo, truth.sum())


def test_a_refit_leaves_out_one_copy():
    y, w = np.array([0.0, 1, 60]), np.array([4, 3, 2])
    model = {"likelihood": "y ~ poisson(rate)", "priors": {"rate": "gamma(2, 1)"}, "weights": "w"}
    found = run(model, {"y": y, "w": w}, "loo", 0.2, pointwise=True)
    truth = -2 * stats.nbinom.logpmf(y, 2 + w @ y - y, w.sum() / (w.sum() + 1))
    assert 3 in found.pointwise.refitted
    assert_near(found.criteria["loo"], w @ truth)


def test_what_there_is_no_time_to_refit_is_flagged():
    x, y = leveraged()
    loo = run(LINE, {"x": x, "y": y}, "loo", seconds=1e-6).criteria["loo"]
    assert not loo.reliable
    assert "time_limit" in codes(loo)


def test_a_row_that_alone_makes_the_posterior_proper_leaves_no_loo():
    model = LINE | {"priors": {"a": "flat()", "b": "flat()"}}
    data = {"x": [0, 0, 0, 0, 0, 1], "y": [0.1, -0.5, 0.9, 0.3, -1.0, 2.0]}
    loo = run(model, data, "loo", 1).criteria["loo"]
    assert (loo.deviance, codes(loo)) == (None, {"improper_posterior"})


def test_a_hopeless_waic_leaves_the_refits_their_time():
    y = np.array([0.2, -0.5, 0.7, 0.3, -1.0, 0.1, 12])
    model = {"likelihood": "y ~ normal(mu, 0.3)", "priors": {"mu": "normal(0, 10)"}}
    found = run(model, {"y": y}, "waic loo", 0.1)
    assert {"imprecise", "unreached_rows"} <= codes(found.criteria["waic"])
    assert [each.code for each in found.warnings] == ["unreached_rows"]
    assert found.criteria["loo"].reliable
    truth = gaussian_left_out(y, 0.09 * np.eye(7) + 100, np.arange(7))
    assert_near(found.criteria["loo"], truth.sum())


def test_a_wall_towards_which_the_density_falls():
    def mass(rows):
        return np.ptp(stats.norm.cdf([max(rows) - 2, min(rows) + 2], 0, 3)) / 4 ** len(rows)

    y = [2.3, 3.1, 2.9, 5.0, 3.8]
    model = {"likelihood": "y ~ uniform(mid - 2, mid + 2)", "priors": {"mid": "normal(0, 3)"}}
    found = run(model, {"y": y}, "loo", 0.1, pointwise=True)
    assert found.pointwise.refitted == [1, 4]
    truth = -2 * sum(np.log(mass(y) / mass(np.delete(y, i))) for i in range(5))
    assert_near(found.criteria["loo"], truth)


def test_a_single_row_is_predicted_by_the_prior():
    model = {"likelihood": "y ~ normal(mu, 1)", "priors": {"mu": "normal(0, 10)"}}
    loo = run(model, {"y": [3.0]}, "loo", 0.1).criteria["loo"]
    assert_near(loo, -2 * stats.norm.logpdf(3, 0, np.sqrt(101)))


@pytest.mark.parametrize("upper", ["top", "top * one"])  # a limit of the range, and a wall
@pytest.mark.parametrize("y", [[0.4, 2.7, 1.9, 5.6, 0.8], [0.4, 2.7, 1.9, 2.7, 0.8]])
def test_a_support_that_moves_with_a_parameter(upper, y):
    def mass(rows):
        return integrate.quad(lambda top: top ** -len(rows), max(rows), 20)[0]

    model = {"likelihood": f"y ~ uniform(0, {upper})", "priors": {"top": "uniform(0, 20)"}}
    found = run(model, {"y": y, "one": [1] * 5}, "loo waic", 0.1).criteria
    assert_near(found["loo"], -2 * sum(np.log(mass(y) / mass(np.delete(y, i))) for i in range(5)))
    assert found["loo"].reliable
    assert ("moving_support" in codes(found["waic"])) == (y.count(max(y)) == 1)


def test_rows_alone_in_their_groups_with_normal_errors():
    g = np.repeat(np.arange(6), [5, 5, 5, 5, 1, 1])
    y = np.array([-3, 0, 1, 2, 5, -4.0])[g] + np.random.default_rng(1).normal(0, 0.5, len(g))
    priors = {"a": "normal(mu, 3)", "mu": "normal(0, 2)"}
    model = {"likelihood": "y ~ normal(a[g], 0.5)", "priors": priors}
    found = run(model, {"y": y, "g": g}, "loo", 0.3, pointwise=True)
    covariance = 0.25 * np.eye(len(g)) + 9 * (g[:, None] == g) + 4
    assert found.criteria["loo"].conditional
    assert_near(found.criteria["loo"], gaussian_left_out(y, covariance, np.arange(len(g))).sum())


def test_the_closed_form_spares_the_refits_of_many_lone_rows():
    g = np.repeat(np.arange(60), [5, 1] * 30)
    rng = np.random.default_rng(0)
    y = rng.uniform(-4, 4, 60)[g] + rng.normal(0, 0.5, len(g))
    priors = {"a": "normal(mu, 3)", "mu": "normal(0, 2)"}
    model = {"likelihood": "y ~ normal(a[g], 0.5)", "priors": priors}
    found = run(model, {"y": y, "g": g}, "loo", 0.5, pointwise=True)
    covariance = 0.25 * np.eye(len(g)) + 9 * (g[:, None] == g) + 4
    assert not found.pointwise.refitted
    assert_near(found.criteria["loo"], gaussian_left_out(y, covariance, np.arange(len(g))).sum())


@pytest.mark.parametrize("terms", ["(1 + x | g)", "(1 | g) + (1 | h)"])
def test_the_closed_form_is_the_ratio_of_marginal_likelihoods(terms):
    rng = np.random.default_rng(2)
    data = {"g": rng.integers(6, size=20), "h": rng.integers(4, size=20), "w": [1, 2] * 10}
    data |= {"x": rng.normal(size=20), "y": rng.normal(size=20)}
    model = build_model(ModelSpec(formula=f"y ~ x + {terms}", weights="w"), Table(data))
    whole, points = integrated(model), rng.normal(0, 0.5, (3, model.fixed))
    without = [integrated(model.reweighted(model.weights - one)) for one in np.eye(20)]
    ratios = [whole.likelihood.value(points) - each.likelihood.value(points) for each in without]
    theta = np.array([whole.effects(point)[0] for point in points])
    np.testing.assert_allclose(left_out(whole.joint, np.arange(20), theta).T, ratios, rtol=1e-8)


def test_rows_alone_in_their_groups_with_counts():
    y, grid = np.array([30, 2, 12]), np.linspace(-6, 9, 600)
    priors = {"a": "normal(mu, 1)", "mu": "normal(2, 1)"}
    model = {"likelihood": "y ~ poisson(exp(a[g]))", "priors": priors}
    found = run(model, {"y": y, "g": list("abc")}, "loo", 0.5, pointwise=True)
    effects = special.softmax(stats.norm.logpdf(grid[:, None], grid), axis=0)
    rows, prior = stats.poisson.pmf(y[:, None], np.exp(grid)) @ effects, stats.norm.pdf(grid, 2)
    whole = rows.prod(axis=0)
    assert found.pointwise.refitted
    assert_near(found.criteria["loo"], -2 * np.log(whole @ prior / (whole / rows @ prior)).sum())


def test_the_slight_biases_of_many_small_groups_do_not_add_up():
    rng, grid = np.random.default_rng(0), np.linspace(-7, 7, 700)
    y = rng.poisson(np.exp(rng.normal(0.7, 1, 120)))
    priors = {"a": "normal(mu, 1)", "mu": "normal(0, 1)"}
    model = {"likelihood": "y ~ poisson(exp(a[g]))", "priors": priors}
    found = run(model, {"y": y, "g": np.arange(len(y))}, "loo", 0.5)
    effects = special.softmax(stats.norm.logpdf(grid[:, None], grid), axis=0)
    rows = stats.poisson.pmf(y[:, None], np.exp(grid)) @ effects
    posterior = special.softmax(np.log(rows).sum(axis=0) + stats.norm.logpdf(grid))
    assert_near(found.criteria["loo"], 2 * np.log(1 / rows @ posterior).sum())
