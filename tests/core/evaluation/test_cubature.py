import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logsumexp

from core.criteria.predictive import predictive
from core.deadline import NEVER
from core.evaluation import reading
from core.evaluation.cubature import sweep_by_cubature
from core.evaluation.units import Rows
from core.model import ModelSpec, build_model
from core.sample.chains import Chains
from core.sample.options import SamplerOptions
from core.sample.sampler import Sampler
from core.table import Table
from tests.core.evaluation.conjugate import assert_near, run

N = 1500


def columns(seed=0):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, N))
    y = 1 + x + rng.normal(size=N)
    return {
        "x": x,
        "z": z,
        "y": y,
        "wild": np.append(y[:-2], [14, -9]),
        "count": rng.poisson(rng.gamma(3, np.exp(x / 2))),
        "hit": rng.binomial(1, expit(x - 2)),
        "rare": np.where(np.arange(N) < 4, "b", "a"),
        "w": rng.integers(1, 4, N),
        "bulk": np.where(np.arange(N) % 500 == 1, 2000, 1),
        "two": np.where(rng.random(N) < 0.3, 4, 0) + z,
    }


def sampled(model, data, seed=0):
    built = build_model(ModelSpec(**model), Table(data))
    chains = Chains(Sampler(built, SamplerOptions(), np.random.default_rng(seed), NEVER))
    chains.sample(NEVER)
    return chains


def assert_as_at_every_draw(chains):
    found, weights = Rows(chains.model).read(chains, "plain"), chains.model.rows.weights
    values = chains.model.rows.pointwise(chains.flat)
    log_draws = np.log(len(values))
    waic = -2 * (logsumexp(values, axis=0) - log_draws - values.var(axis=0, ddof=1))
    loo = 2 * (logsumexp(-values, axis=0) - log_draws)
    for criterion, truth in [(found.waic(), waic), (found.loo(), loo)]:
        assert criterion.deviance == pytest.approx(weights @ truth, abs=0.75 * criterion.mcse)
        # Each row is off by less than its own Monte Carlo error.
        assert (abs(criterion.pointwise - truth) < 2 * values.std(axis=0) / 40).all()
    assert weights @ found.by_row.mean == pytest.approx(values.mean(axis=0) @ weights, abs=1e-6)
    series = (values - (values - values.mean(axis=0)) ** 2 / 2) @ weights
    if found.by_row.variance.max() < 0.1:
        assert np.corrcoef(series, found.by_draw.left_out)[0, 1] > 0.97
        assert found.by_draw.left_out.std() == pytest.approx(series.std(), rel=0.1)


@pytest.mark.parametrize(
    "model",
    [
        {"formula": "y ~ x + z"},
        {"formula": "y ~ x + z", "weights": "w"},
        {"formula": "y ~ x + z", "weights": "bulk"},
        {"formula": "wild ~ x + rare"},
        {"formula": "log(count) ~ x"},
        {"formula": "hit ~ x + z", "family": "bernoulli"},
        {"formula": "count ~ x + z", "family": "negative_binomial"},
        {"formula": "two ~ 1", "components": 2},
    ],
    ids=str,
)
def test_few_points_answer_for_all_the_draws(model):
    data = columns()
    data["count"] += "log" in model["formula"]
    chains = sampled(model, data)
    assert_as_at_every_draw(chains)
    assert "components" in model or sweep_by_cubature(chains, "plain")


@pytest.mark.parametrize("mean", ["a * b * x", "a * tanh(b * z)", "(a^2 - b) * x"])
def test_a_posterior_far_from_normal_is_read_at_every_draw(mean):
    priors = {"a": "normal(0.3, 1)", "b": "normal(0, 1)"}
    chains = sampled({"likelihood": f"y ~ normal(1 + {mean}, 1)", "priors": priors}, columns())
    assert sweep_by_cubature(chains, "plain") is None


def test_loo_of_a_long_regression_matches_its_closed_form():
    data = columns(1)
    priors = dict.fromkeys("abc", "normal(0, 2)")
    found = run({"likelihood": "y ~ normal(a + b*x + c*z, 1)", "priors": priors}, data, "loo", 0.05)
    design = np.column_stack([np.ones(N), data["x"], data["z"]])
    solved = np.linalg.solve(design.T @ design + np.eye(3) / 4, design.T)
    spare = 1 - np.vecdot(design, solved.T)
    residuals = (data["y"] - design @ (solved @ data["y"])) / spare
    assert_near(found.criteria["loo"], -2 * stats.norm.logpdf(residuals, 0, spare**-0.5).sum())


def grouped(seed):
    rng = np.random.default_rng(seed)
    g, x = rng.integers(8, size=600) * rng.integers(12, size=600), rng.normal(size=600)
    y = 1 + x / 2 + rng.normal(size=90)[g] + x * rng.normal(0, 0.4, 90)[g] + rng.normal(size=600)
    h = rng.integers(15, size=600)
    return {"g": g, "h": h, "x": x, "y": y + np.sin(h), "w": rng.integers(1, 3, 600)}


def test_the_criteria_of_a_long_hierarchy_match_their_closed_forms():
    data = grouped(0)
    priors = {"a": "normal(mu, 1)", "mu": "normal(0, 2)", "b": "normal(0, 2)"}
    model = {"likelihood": "y ~ normal(a[g] + b * x, 1)", "priors": priors}
    found = run(model, data, "dic waic loo", pointwise=True)
    g, x, y = data["g"], data["x"], data["y"]
    inverse = np.linalg.inv(np.eye(600) + (g[:, None] == g) + 4 + 4 * np.outer(x, x))
    residuals, h = inverse @ y, 1 - inverse.diagonal()  # the mean's are normal, with variance h
    loo = stats.norm.logpdf(residuals / (1 - h), 0, (1 - h) ** -0.5)
    waic = stats.norm.logpdf(residuals, 0, (1 + h) ** 0.5) - h * residuals**2 - h**2 / 2
    for name, truth in {"loo": loo, "waic": waic, "dic": stats.norm.logpdf(residuals) - h}.items():
        assert_near(found.criteria[name], -2 * truth.sum())
    assert found.criteria["loo"].mcse < 0.1  # the draws of 42 effects would leave 0.3
    np.testing.assert_allclose(found.pointwise.deviance["loo"], -2 * loo, atol=0.03)
    assert np.nanmax(found.pointwise.pareto_k) < 0.5


@pytest.mark.parametrize(
    "model",
    [
        {"formula": "y ~ x + (1 + x | g)"},
        {"formula": "y ~ x + (1 | g) + (1 | h)", "weights": "w"},
        {"formula": "y ~ x + (1 | g)", "formulas": {"sigma": "~ x"}},
    ],
    ids=str,
)
def test_averaged_effects_answer_for_many_draws_of_them(model):
    chains = sampled(model, grouped(1))
    assert sweep_by_cubature(chains, "plain")
    found = Rows(chains.model).read(chains, "uneven_rows")
    chains.draws.extend(100)
    chains.sample(NEVER)
    size = {"rows": chains.model.rows.rows, "draws": len(chains.flat), "chains": 4}
    truth = predictive(Rows(chains.model).block(chains.flat), **size, weights=found.weights)
    waic, other = found.waic(), truth.waic()
    assert abs(waic.deviance - other.deviance) < 4 * np.hypot(waic.mcse, other.mcse)
    assert waic.penalty == pytest.approx(other.penalty, rel=0.01)


def test_the_error_of_the_points_in_a_funnel_is_what_they_report():
    rng, g = np.random.default_rng(0), np.arange(N) // 20
    data = {"g": g, "h": g // 8, "y": rng.normal(size=N)[g] + rng.normal(size=N)}
    priors = {"a": "normal(c[h], tau)", "c": "normal(mu, top)", "mu": "normal(0, 5)"}
    priors |= dict.fromkeys(["tau", "top", "sigma"], "half_normal(1)")
    model, ratios = {"likelihood": "y ~ normal(a[g], sigma)", "priors": priors}, []
    for seed in range(4):
        chains = sampled(model, data, seed)
        if cubature := sweep_by_cubature(chains, "plain"):
            found, truth = cubature[0], reading.at_draws(chains)(np.arange(N), "plain")
            ratios.append((found.by_row.left_out - truth.by_row.left_out).sum() / found.error)
    assert ratios
    assert np.mean(np.square(ratios)) < 1.5


def test_every_pareto_k_does_not_solve_for_the_effects_at_every_draw(monkeypatch):
    chains = sampled({"formula": "y ~ x + (1 | g) + (1 | h)"}, grouped(1))
    found, cells, solve = Rows(chains.model).read(chains, "plain"), [], reading.over_effects

    def counted(joint, chosen, parameters):
        cells.append(len(chosen) * len(parameters))
        return solve(joint, chosen, parameters)

    monkeypatch.setattr(reading, "over_effects", counted)
    k = found.every_pareto_k()
    assert k.max() < 0.7
    assert 0 < sum(cells) < len(k) * len(chains.flat) / 4
