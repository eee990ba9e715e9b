import numpy as np
import pytest
from scipy.special import digamma, polygamma

from core.criteria.controls import Regression, stein_controls
from core.criteria.criterion import series_error
from core.criteria.tempered import tempered
from tests.core.criteria.normal_mean import NormalMean, assert_calibrated

pytestmark = pytest.mark.filterwarnings("error")
MODEL = NormalMean(np.random.default_rng(0).normal(0.5, 1, 20), prior_sd=1)


def check(results, wbic, rlct):
    assert_calibrated([r.wbic.deviance for r in results], [r.wbic.mcse for r in results], wbic)
    assert_calibrated([r.rlct.estimate for r in results], [r.rlct.mcse for r in results], rlct)


def test_errors_are_calibrated():
    rng = np.random.default_rng(1)
    draws = (MODEL.sample(rng, (4, 1000), MODEL.beta, rho=0.5) for _ in range(200))
    results = [tempered(MODEL.log_likelihood(mu).sum(axis=2), 20) for mu in draws]
    check(results, MODEL.exact()["wbic"], MODEL.exact()["rlct"])


def poisson_rates(rng, shape, size):
    """Log rates with gamma(2, 1) priors, each with 40 events in an exposure of 10; n is 100."""
    beta = 1 / np.log(100)
    a, b = 2 + 40 * beta, 1 + 10 * beta
    rates = rng.gamma(a, 1 / b, (*shape, size))
    points = np.log(rates)
    log_density = (a * points - b * rates).sum(axis=2)
    controls = stein_controls(points, log_density, a - b * rates, np.full(size, np.log(a / b)))
    mean = 40 * (digamma(a) - np.log(b)) - 10 * a / b
    variance = 1600 * polygamma(1, a) + 100 * a / b**2 - 800 / b
    truth = -2 * size * mean, beta**2 * size * variance
    return (40 * points - 10 * rates).sum(axis=2), controls, truth


@pytest.mark.parametrize(
    ("shape", "size", "wbic_gain", "rlct_gain"),
    [
        ((4, 500), 3, 3, 2),
        ((1, 2000), 3, 3, 2),
        ((2, 500), 20, 3, 1),  # too few draws for the controls aimed at the variance
        ((2, 400), 40, 1, 1),  # or for any but the radial ones
    ],
)
def test_controls_cut_the_errors_and_keep_them_honest(shape, size, wbic_gain, rlct_gain):
    rng, results, plain = np.random.default_rng(2), [], []
    for _ in range(200):
        series, controls, truth = poisson_rates(rng, shape, size)
        results.append(tempered(series, 100, controls=controls))
        plain.append(tempered(series, 100))
    check(results, *truth)
    before, after = ([(r.wbic.mcse, r.rlct.mcse) for r in runs] for runs in (plain, results))
    assert (np.median(np.divide(before, after), axis=0) > (wbic_gain, rlct_gain)).all()


def test_false_or_useless_controls_are_ignored():
    rng = np.random.default_rng(3)
    series = rng.standard_normal((4, 500))
    for controls in (series[None] + 1, rng.standard_normal((200, 4, 500)), series[None] * np.nan):
        assert Regression(controls).steady(series) is series


def test_controls_may_repeat_vanish_and_have_any_units():
    noise = np.random.default_rng(3).standard_normal((4, 500))
    controls = np.array([1e-30 * noise, 1e30 * noise, 0 * noise])
    assert Regression(controls).steady(7 + noise) == pytest.approx(7, abs=1e-9)


def test_scales_and_the_error_over_rows():
    rows = MODEL.log_likelihood(MODEL.sample(np.random.default_rng(4), power=MODEL.beta))
    totals, means = rows.sum(axis=2), rows.mean(axis=(0, 1))
    result = tempered(totals, 20, row_means=means)
    assert result.wbic.watanabe == pytest.approx(-totals.mean())
    assert result.wbic.se == pytest.approx(2 * np.sqrt(20) * means.std(ddof=1))
    assert result.rlct.estimate == pytest.approx(MODEL.beta**2 * totals.var(ddof=1))


@pytest.mark.parametrize(
    ("value", "n", "code"), [(-1, 2, "too_few_rows"), (-np.inf, 9, "not_finite")]
)
def test_absent(value, n, code):
    result = tempered(np.full((2, 10), value), n)
    assert (result.wbic.deviance, result.rlct.estimate, result.rlct.reliable) == (None, None, False)
    assert result.wbic.reasons[0].code == code


def test_the_error_of_a_controlled_mean_includes_that_of_the_fitted_slopes():
    """The controls miss the fourth power of a normal, which its far draws dominate."""
    rng, errors = np.random.default_rng(0), []
    for _ in range(1000):
        points = rng.normal(size=(4, 100, 3))
        squares = (points**2).sum(axis=2)
        controls = stein_controls(points, -squares / 2, -points, np.zeros(3))
        steadied = Regression(controls).steady((points**4).sum(axis=2))
        errors.append((steadied.mean() - 9) / series_error(steadied))
    assert np.mean(np.abs(errors) < 2) == pytest.approx(0.954, abs=0.02)
