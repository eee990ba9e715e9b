import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from core.exhibits.catalogue import exhibitors
from core.exhibits.conjugates import densities
from core.exhibits.fitted import Fitted
from core.exhibits.influence import influence_among
from core.mle import fit_mle
from core.model import ModelSpec, build_model
from core.posterior import sample_posterior
from core.table import Table


def exhibit(kind, data, sampled=False, **spec):
    model = build_model(ModelSpec(**spec), Table(data))
    if sampled:
        fitted = Fitted.of_posterior(model, 0.95, sample_posterior(model))
    else:
        fitted = Fitted.of_mle(model, 0.95, fit_mle(model))
    with np.errstate(all="ignore"):
        return exhibitors({"": fitted})[""][kind]()


@pytest.mark.parametrize("rows", [30, 30_000])
def test_the_curve_is_the_least_squares_one_on_the_scale_as_sent(rows):
    rng = np.random.default_rng(rows)
    x = rng.uniform(-2, 2, rows)
    z = x**2 / 2 - x + rng.normal(0, 0.4, rows)
    fit = exhibit("fit", {"x": x, "y": np.exp(z)}, formula="log(y) ~ poly(x, 2)")
    (series,), line = fit.series, np.polynomial.Polynomial.fit(x, z, 2)
    curve, sigma = series.curve, (z - line(x)).std()
    truth = stats.lognorm(sigma, scale=np.exp(line(np.array(curve.x))))
    assert (curve.x[0], curve.x[-1], curve.is_median) == (x.min(), x.max(), False)
    assert_allclose(curve.centre, truth.mean(), rtol=1e-5)
    assert_allclose(np.transpose(curve.band), truth.interval(0.95), rtol=1e-2)
    assert set(zip(series.points.x, series.points.y, strict=True)) <= set(
        zip(x, np.exp(z), strict=True)
    )
    assert (len(series.points.x), fit.sampled) == (min(rows, 400), rows > 400)


def test_a_mean_is_drawn_on_either_side_of_zero():
    data = {"x": [-2, -1, 0, 1, 2], "y": [-4.1, -1.8, 0, 2.2, 3.7]}
    curve = exhibit("fit", data, formula="y ~ x").series[0].curve
    assert not curve.is_median
    assert_allclose(curve.centre, 1.96 * np.array(curve.x), atol=1e-6)


def test_a_binomial_and_weighted_trials_give_the_same_shares():
    hits, trials = np.array([1, 6, 27]), np.array([10, 15, 30])
    counted = {"x": [0, 1, 2], "y": hits, "n": trials}
    singly = {"x": [0, 1, 2] * 2, "y": [1] * 3 + [0] * 3, "n": [*hits, *(trials - hits)]}
    (first,) = exhibit("fit", counted, formula="y ~ x", family="binomial", trials="n").series
    (second,) = exhibit("fit", singly, formula="y ~ x", family="bernoulli", weights="n").series
    assert_allclose([first.points.y, second.points.y], [hits / trials] * 2)
    assert_allclose(first.curve.centre, second.curve.centre, rtol=1e-5)


def test_a_numbered_factor_is_drawn_by_level():
    fit = exhibit("fit", {"g": [8, 4, 4, 8], "y": [1, 5, 7, 2]}, formula="y ~ C(g)")
    assert (fit.against, [each.label for each in fit.series]) == ("levels", ["4", "8"])
    assert_allclose([each.curve.centre[0] for each in fit.series], [6, 1.5])


def test_replicated_counts_follow_the_fitted_distribution():
    y = np.random.default_rng(0).poisson(2.5, 500)
    found = exhibit("replicates", {"y": y}, formula="y ~ 1", family="poisson")
    counts = np.arange(len(found.observed))
    assert_allclose(found.x[:-1], counts - 0.5)
    assert_allclose(found.observed, np.bincount(y, minlength=len(counts)) / 500)
    assert_allclose(found.expected, stats.poisson.pmf(counts, y.mean()), atol=0.006)


def test_censored_data_is_checked_by_kaplan_meier():
    rng = np.random.default_rng(0)
    life, limit = np.ceil(rng.exponential(5, (2, 200)))
    data = {"y": np.minimum(life, limit), "c": 1 * (life > limit)}
    found = exhibit("replicates", data, formula="y ~ 1", family="exponential", censored="c")
    truth = stats.ecdf(stats.CensoredData.right_censored(data["y"], life > limit)).sf
    mean = data["y"].sum() / (life <= limit).sum()
    assert_allclose(found.observed, truth.evaluate(found.x), atol=1e-12)
    assert_allclose(found.expected, stats.expon.sf(found.x, scale=mean), atol=0.012)


def test_sampled_densities_match_the_conjugate_ones():
    spec = {"likelihood": "y ~ poisson(rate)", "priors": {"rate": "gamma(3, 1)"}}
    found = exhibit("marginals", {"y": [1, 4, 2]}, sampled=True, **spec)["rate"]
    below = np.cumsum(found.density * np.diff(found.edges))
    assert_allclose(below, stats.gamma.cdf(found.edges[1:], 10, scale=1 / 4), atol=0.06)
    assert_allclose(found.prior[1:], stats.gamma.pdf(found.edges[1:], 3), atol=0.04)


@pytest.mark.parametrize(
    ("text", "truth"),
    [("gamma(0.5, 0.1)", stats.gamma(0.5, scale=10)), ("lognormal(0, 2)", stats.lognorm(2))],
)
def test_a_prior_that_piles_up_against_its_bound(text, truth):
    spec = {"likelihood": "y ~ poisson(k)", "priors": {"k": text}}
    found = exhibit("marginals", {"y": [0, 1, 0]}, sampled=True, **spec)["k"]
    assert_allclose(found.prior[1:], truth.pdf(found.edges[1:]), rtol=0.12)


def test_an_improper_prior_is_not_drawn():
    priors = {"mu": "flat()", "sigma": "exponential(1)"}
    spec = {"likelihood": "y ~ normal(mu, sigma)", "priors": priors}
    found = exhibit("marginals", {"y": [1, 4, 2, 3]}, sampled=True, **spec)
    assert (found["mu"].prior, len(found["sigma"].prior)) == (None, len(found["sigma"].edges))


@pytest.mark.parametrize(
    ("text", "family", "truth"),
    [
        ("beta(3, 40)", "binomial", stats.beta(3, 40)),
        ("gamma(5, 0.1)", "poisson", stats.gamma(5, scale=10)),
        ("normal(-3, 0.2)", "normal", stats.norm(-3, 0.2)),
        ("normal_inverse_gamma(1, 4, 3, 12)", "normal", stats.t(6, 1, 1)),
    ],
)
def test_conjugate_densities(text, family, truth):
    x, found = densities([text], family, text)
    assert_allclose(found, [truth.pdf(x)] * 2, rtol=1e-6)
    assert truth.cdf(x[-1]) - truth.cdf(x[0]) > 0.99


def test_the_highest_pareto_k_is_never_thinned_away():
    k = np.random.default_rng(0).uniform(0, 0.5, 100_000)
    k[[17, 54_321]] = np.nan, 0.9
    found = influence_among("row", k, np.arange(len(k)))
    assert (found.k[found.positions.index(54_322)], found.count) == (0.9, 99_999)
    assert len(found.k) <= 400
