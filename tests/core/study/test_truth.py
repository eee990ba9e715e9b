import numpy as np
import pytest
from scipy import special, stats

from core.errors import InputError
from core.model import ModelSpec
from core.study.design import Design
from core.study.truth import Truth
from core.table import Table

ORDINAL = {"formula": "y ~ x", "family": "ordinal", "levels": ["low", "mid", "high"]}
MIXTURE = {"likelihood": "y ~ mixture(w, poisson(1), poisson(5), poisson(9))"}


def sample(spec, values, rows=2000, data=None, predictors=None):
    rng = np.random.default_rng(0)
    design = Design.read(predictors or {"x": "normal(0, 1)"}, data and Table(data), bool(data))
    truth = Truth(ModelSpec(**spec), values, design, rng)
    return truth.sample(design.sample(rows, rng), rng)


@pytest.mark.parametrize(
    ("spec", "values", "law"),
    [
        (
            {"formula": "log(y) ~ x"},
            {"Intercept": 1, "x": 2, "sigma": 0.5},
            lambda x: stats.lognorm(0.5, scale=np.exp(1 + 2 * x)),
        ),
        (
            {"formula": "y ~ x", "family": "gamma"},
            {"Intercept": 0, "x": 1, "shape": 3},
            lambda x: stats.gamma(3, scale=np.exp(x) / 3),
        ),
        ({"likelihood": "y ~ uniform(0, top)"}, {"top": 0.1}, lambda x: stats.uniform(0, 0.1)),
        ({"likelihood": "y ~ laplace(b * x, 2)"}, {"b": 3}, lambda x: stats.laplace(3 * x, 2)),
    ],
)
def test_responses_and_densities_are_the_models(spec, values, law):
    found = sample(spec, values)
    exact, y = law(found.columns["x"]), found.columns["y"]
    assert found.log_density == pytest.approx(exact.logpdf(y))
    assert stats.kstest(exact.cdf(y), "uniform").pvalue > 1e-3


def test_levels_come_as_their_labels():
    found = sample(ORDINAL, {"x": 1, "cut[1]": -1, "cut[2]": 2})
    low = found.columns["y"] == "low"
    assert np.exp(found.log_density[low]) == pytest.approx(
        special.expit(-1 - found.columns["x"][low])
    )


def test_a_basis_is_the_same_in_every_sample():
    values = {"Intercept": 0, "scale(x)": 1, "sigma": 1e-9}
    few, many = (
        sample({"formula": "y ~ scale(x)"}, values, n, {"x": [1, 2, 6]}, {"z": "poisson(1)"})
        for n in (2, 30)
    )
    assert few.columns["y"] == pytest.approx(many.columns["y"][:2])


def test_group_effects_without_values_are_drawn():
    values = {"Intercept": 0, "sigma": 1e-6, "sd(Intercept|g)": 2, "sd(t|g)": 0.5}
    values |= {"cor(Intercept,t|g)": -0.6, "Intercept|g[0]": 7}
    data = {"g": np.repeat(np.arange(3000), 2), "t": [0, 10] * 3000}
    y = sample({"formula": "y ~ (1 + t | g)"}, values, 6000, data).columns["y"]
    assert y[0] == pytest.approx(7)
    exact = [[4, -0.6], [-0.6, 0.25]]
    assert np.cov(y[::2], (y[1::2] - y[::2]) / 10) == pytest.approx(np.array(exact), rel=0.12)


@pytest.mark.parametrize(
    ("spec", "values", "code"),
    [
        ({"formula": "y ~ 1"}, {"Intercept": 0}, "missing_parameter"),
        ({"formula": "y ~ 1"}, {"intercept": 0, "sigma": 1}, "unknown_parameter"),
        ({"formula": "y ~ 1"}, {"Intercept": 0, "sigma": -1}, "out_of_range"),
        ({"formula": "y ~ 1"}, {"Intercept": 0, "sigma": 0}, "out_of_range"),
        ({"likelihood": "y ~ normal(0, 1)"}, {"mu": 0}, "unknown_parameter"),
        ({"likelihood": "y ~ poisson(b * x)"}, {"b": 1}, "out_of_range"),
        ({"likelihood": "y ~ poisson(exp(b * x))"}, {"b": 900}, "out_of_range"),
        (ORDINAL, {"x": 1, "cut[1]": 1, "cut[2]": -1}, "out_of_range"),
        (MIXTURE, {"w[1]": 0.5, "w[2]": 0.3, "w[3]": 0.3}, "out_of_range"),
        (ORDINAL | {"levels": None}, {}, "levels_needed"),
        (ORDINAL | {"levels": []}, {}, "levels_needed"),
        ({"formula": "x ~ 1"}, {}, "bad_response"),
        ({"log_likelihood": "-x"}, {}, "model_form"),
    ],
)
def test_a_truth_that_cannot_be_simulated_is_refused(spec, values, code):
    with pytest.raises(InputError) as refusal:
        sample(spec, values)
    assert (refusal.value.code, refusal.value.field[0]) == (code, "truth")
