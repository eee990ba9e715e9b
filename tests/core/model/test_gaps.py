"""Limits where the formula alone gives NaN."""

import numpy as np
import pytest
from scipy import stats

from tests.core.differences import check_derivatives
from tests.core.model.examples import DATA, build, refusal, theta_of

DOSE = DATA["dose"]
HILL_CURVES = [
    "dose^n / (k^n + dose^n)",
    "1 / (1 + (k / dose)^n)",
    "1 / (1 + (dose / k)^(-n))",
    "1 - 1 / (1 + (dose / k)^n)",
    "(dose / k)^n / (1 + (dose / k)^n)",
    "logistic(n * (log(dose) - log(k)))",
    "logistic(n * log(dose / k))",
    "1 / (1 + exp(-n * (log(dose) - log(k))))",
    "1 / (1 + 10^(n * (log10(k) - log10(dose))))",
    "exp(n * log(dose) - n * log(k)) / (1 + exp(n * log(dose) - n * log(k)))",
]


def check(likelihood, expected, **values):
    model = build(likelihood=likelihood, parameters=list(values))
    theta = theta_of(model, **values)
    np.testing.assert_allclose(model.all_rows.pointwise(theta)[0], expected, rtol=1e-9)
    check_derivatives(model.likelihood, theta[0])


@pytest.mark.parametrize("n", [0.6, 2.0, -1.4])
@pytest.mark.parametrize("curve", HILL_CURVES)
def test_a_hill_curve_at_dose_zero(curve, n):
    with np.errstate(divide="ignore"):
        share = 1 / (1 + (3 / DOSE) ** n)
    expected = stats.norm(1 + 4 * share, 2).logpdf(DATA["y"])
    check(f"y ~ normal(low + (top - low) * ({curve}), s)", expected, low=1, top=5, n=n, k=3, s=2)
    expected = stats.bernoulli(0.1 + 0.8 * share).logpmf(DATA["coin"])
    check(f"coin ~ bernoulli(0.1 + 0.8 * ({curve}))", expected, n=n, k=3)


@pytest.mark.parametrize("curve", HILL_CURVES)
def test_a_hill_curve_among_many_parameters(curve):
    others = {f"c{i}": 0.1 for i in range(8)}
    share = DOSE**0.6 / (3**0.6 + DOSE**0.6)
    expected = stats.norm(1e-8 + share, 2).logpdf(DATA["y"])
    check(f"y ~ normal({' * '.join(others)} + {curve}, 2)", expected, n=0.6, k=3, **others)


@pytest.mark.parametrize("curve", HILL_CURVES)
def test_a_probability_of_zero_at_dose_zero(curve):
    data = {"hits": np.where(DOSE > 0, DATA["count"], 0)}
    model = build(likelihood=f"hits ~ binomial(trials, {curve})", parameters=["n", "k"], data=data)
    theta = theta_of(model, n=0.7, k=3)
    expected = stats.binom(DATA["trials"], DOSE**0.7 / (3**0.7 + DOSE**0.7)).logpmf(data["hits"])
    assert model.likelihood.value(theta) == pytest.approx(expected.sum())
    check_derivatives(model.likelihood, theta[0])


@pytest.mark.parametrize(
    ("mean", "truth", "limit"),
    [
        ("(1 - exp(-k * dose)) / dose", lambda t: -np.expm1(-0.7 * t) / t, 0.7),
        ("(1 - exp(-k * dose^2)) / dose / dose", lambda t: -np.expm1(-0.7 * t**2) / t**2, 0.7),
        ("k * sin(dose) / dose", lambda t: 0.7 * np.sin(t) / t, 0.7),
        ("k * (sin(dose) / dose)", lambda t: 0.7 * np.sin(t) / t, 0.7),
        ("k * dose * log(dose)", lambda t: 0.7 * t * np.log(t), 0),
        ("(dose > 0) * k * log(dose)", lambda t: 0.7 * np.log(t), 0),
        ("dose^k", lambda t: t**0.7, 0),
        ("sqrt(k * dose)", lambda t: np.sqrt(0.7 * t), 0),
        ("exp(-k / dose)", lambda t: np.exp(-0.7 / t), 0),
    ],
)
def test_other_limits(mean, truth, limit):
    expected = np.where(DOSE > 0, truth(np.where(DOSE > 0, DOSE, 1)), limit)
    check(f"y ~ normal({mean}, 2)", stats.norm(expected, 2).logpdf(DATA["y"]), k=0.7)


@pytest.mark.parametrize("mean", ["k * log(dose)", "1 + k / dose", "k * sqrt(dose - 0.1)"])
def test_a_row_without_a_limit_is_refused(mean):
    error = refusal(likelihood=f"y ~ normal({mean}, 2)", parameters=["k"])
    assert (error.code, error.row) == ("bad_value", 1)
