import numpy as np
import pytest
from scipy import stats

from core.prediction.checks import check_fit
from tests.core.prediction.fits import codes, model_of, run


def checked(data, theta, **spec):
    """At one known value of the parameters."""
    model, rng = model_of(data, **spec), np.random.default_rng(0)
    return check_fit(model, np.tile(theta, (1000, 1)), 0.9, rng)


def test_statistics_have_their_sampling_distributions():
    y = np.random.default_rng(3).standard_normal(25)
    found = checked({"y": y}, [0.0], likelihood="y ~ normal(mu, 1)")[0].statistics
    observed = [y.mean(), y.min(), y.max(), y.std(ddof=1), stats.skew(y)]
    assert [check.observed for check in found.values()] == pytest.approx(observed)
    assert found["mean"].interval == pytest.approx(stats.norm(0, 0.2).interval(0.9), abs=0.04)
    assert found["sd"].interval == pytest.approx(stats.chi(24, 0, 24**-0.5).interval(0.9), abs=0.03)
    below = stats.norm.cdf(y.max()) ** 25
    assert found["max"].tail_probability == pytest.approx(min(below, 1 - below), abs=0.04)


def test_weights_count_as_repeated_rows():
    y, w = np.array([0, 1, 4]), np.array([5, 0, 3])
    spec = {"likelihood": "y ~ poisson(rate)"}
    repeated = checked({"y": y.repeat(w)}, [1.5], **spec)
    assert checked({"y": y, "w": w}, [1.5], weights="w", **spec) == repeated
    truth = stats.binom(8, np.exp(-1.5)).sf(4)
    assert repeated[0].statistics["share_of_zeros"].tail_probability == pytest.approx(
        truth, abs=0.012
    )


def test_huge_weights_are_sampled():
    data = {"y": [0, 1], "w": [3e12, 1e12]}
    found, warnings = checked(data, [0.25], likelihood="y ~ bernoulli(p)", weights="w")
    assert found.observations == 20_000
    assert found.statistics["share[1]"].observed == pytest.approx(0.25, abs=0.01)
    assert not warnings


@pytest.mark.parametrize(
    ("statement", "kind", "limit", "mean"),
    [
        ("y ~ exponential(a)", "right", 0.1, 1.1),
        ("y ~ exponential(a)", "right", 9.0, 10),
        ("y ~ normal(a, 1)", "left", -2.0, stats.truncnorm(-np.inf, -3, 1).mean()),
        ("-y ~ normal(a, 1)", "right", 2.0, -stats.truncnorm(-np.inf, -3, 1).mean()),
        ("y ~ poisson(a)", "right", 3, stats.poisson(1).expect(lb=4, conditional=True)),
        ("y ~ poisson(4 * a)", "left", 1, 0.8),
    ],
)
def test_censored_values_are_drawn_from_beyond_their_limit(statement, kind, limit, mean):
    data = {"y": [limit] * 100, "c": [kind] * 100}
    spec = {"likelihood": statement, "censored": "c", "priors": {"a": "gamma(1, 1)"}}
    assert checked(data, [1.0], **spec)[0].statistics["mean"].observed == pytest.approx(
        mean, abs=0.015
    )


def test_a_misfit_is_named_and_a_right_model_passes():
    data = {"y": np.random.default_rng(0).negative_binomial(1, 0.2, 150)}
    wrong = run(data, formula="y ~ 1", family="poisson", checks=True)
    assert codes(wrong) == ["misfit"]
    assert "sd, share_of_zeros" in wrong.warnings[0].message
    right = run(data, formula="y ~ 1", family="negative_binomial", checks=True)
    assert (codes(right), right.predictions, right.held_out_loss) == ([], [], None)


def test_heavy_censoring_is_no_misfit():
    times = np.random.default_rng(0).weibull(1.5, 300)
    data = {"y": times.clip(max=0.7), "c": 1 * (times > 0.7)}
    assert codes(run(data, formula="y ~ 1", family="weibull", censored="c", checks=True)) == []
