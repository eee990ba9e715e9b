import math

import mpmath as mp
import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy import integrate, stats

from core.belief.conjugate import conjugate
from core.belief.sample import Sample
from core.errors import InputError, TooLargeError
from core.language.constants import read_call

NIG = "normal_inverse_gamma(1, 0.5, 2, 3)"
PAIRS = {
    "bernoulli": ("beta(0.5, 2)", "bernoulli", {}, lambda rng, n: rng.binomial(1, 0.3, n)),
    "binomial": ("beta(3, 2)", "binomial", {"trials": 9}, lambda rng, n: rng.binomial(9, 0.3, n)),
    "poisson": (
        "gamma(0.001, 0.001)",
        "poisson",
        {"exposure": 2.5},
        lambda rng, n: rng.poisson(4, n),
    ),
    "exponential": ("gamma(2, 3)", "exponential", {}, lambda rng, n: rng.exponential(5, n)),
    "known": ("normal(1, 3)", "normal", {"sigma": 2}, lambda rng, n: rng.normal(4, 2, n)),
    "unknown": (NIG, "normal", {}, lambda rng, n: rng.normal(4, 2, n)),
    "categorical": (
        "dirichlet(1, 2, 0.5)",
        "categorical",
        {"categories": [0, 1, 2]},
        lambda rng, n: rng.integers(3, size=n),
    ),
}


def arguments(summary):
    return read_call(summary.distribution, ())[1]


@pytest.mark.parametrize("pair", PAIRS)
def test_updating_twice_equals_updating_once_in_any_order(pair):
    prior, family, extra, draw = PAIRS[pair]
    rng = np.random.default_rng(1)

    def update(prior, values):
        return conjugate(prior, family, Sample(values.tolist(), **extra))

    for _ in range(8):
        values = draw(rng, rng.integers(1, 40))
        cut = rng.integers(values.size + 1)
        once, shuffled = update(prior, values), update(prior, rng.permutation(values))
        first = update(prior, values[:cut])
        second = update(first.posterior.distribution, values[cut:])
        for other in (shuffled, second):
            assert arguments(other.posterior) == approx(arguments(once.posterior), rel=1e-12)
        assert shuffled.log_evidence == approx(once.log_evidence, abs=1e-11)
        assert first.log_evidence + second.log_evidence == approx(once.log_evidence, abs=1e-11)


@pytest.mark.parametrize("pair", PAIRS)
def test_no_data_leaves_the_prior(pair):
    prior, family, *_ = PAIRS[pair]
    result = conjugate(prior, family, Sample(sigma=2 if pair == "known" else None))
    assert arguments(result.posterior) == approx(read_call(prior, ())[1], rel=1e-15)
    assert result.log_evidence == approx(0, abs=1e-14)


@pytest.mark.parametrize(
    ("prior", "family", "sample", "density", "likelihood"),
    [
        (
            "beta(2, 3)",
            "binomial",
            Sample([1, 4], trials=[3, 5]),
            stats.beta(2, 3),
            lambda p: stats.binom.pmf([1, 4], [3, 5], p),
        ),
        ("beta(2, 3)", "bernoulli", Sample([1, 0, 1]), stats.beta(2, 3), lambda p: p * p * (1 - p)),
        (
            "gamma(2, 4)",
            "poisson",
            Sample([0, 3], exposure=[1, 2]),
            stats.gamma(2, scale=0.25),
            lambda r: stats.poisson.pmf([0, 3], [r, 2 * r]),
        ),
        (
            "gamma(2, 4)",
            "exponential",
            Sample([1, 2.5]),
            stats.gamma(2, scale=0.25),
            lambda r: r * r * np.exp(-3.5 * r),
        ),
        (
            "gamma(2, 4)",
            "exponential",
            Sample(events=0, exposure=3),
            stats.gamma(2, scale=0.25),
            lambda r: np.exp(-3 * r),
        ),
        (
            "normal(1, 2)",
            "normal",
            Sample([0, 3], sigma=1.5),
            stats.norm(1, 2),
            lambda m: stats.norm.pdf([0, 3], m, 1.5),
        ),
        (
            "normal(1, 2)",
            "normal",
            Sample(n=4, mean=3, sigma=1.5),
            stats.norm(1, 2),
            lambda m: stats.norm.pdf(3, m, 0.75),
        ),
    ],
)
def test_against_quadrature(prior, family, sample, density, likelihood):
    def moments(x):
        return x ** np.arange(3) * density.pdf(x) * np.prod(likelihood(x))

    total, first, second = integrate.quad_vec(moments, *density.interval(1 - 1e-15), epsrel=1e-11)[
        0
    ]
    result = conjugate(prior, family, sample)
    assert result.log_evidence == approx(math.log(total), rel=1e-9)
    assert result.posterior.mean == approx(first / total, rel=1e-9)
    assert result.posterior.sd == approx(math.sqrt(second / total - (first / total) ** 2), rel=1e-9)


def test_unknown_variance_against_the_multivariate_t():
    values = [0.5, 2, 4.5, 3]
    marginal = stats.multivariate_t(np.ones(4), 3 / 2 * (np.eye(4) + 1 / 0.5), df=4)
    result = conjugate(NIG, "normal", Sample(values))
    summarised = conjugate(NIG, "normal", Sample(n=4, mean=2.5, sd=np.std(values, ddof=1)))
    assert [result.log_evidence, summarised.log_evidence] == approx([marginal.logpdf(values)] * 2)
    mu, kappa, shape, scale = 10.5 / 4.5, 4.5, 4, 3 + 8.5 / 2 + 0.5
    assert arguments(result.posterior) == approx((mu, kappa, shape, scale))
    assert_describes(result.posterior, stats.t(8, mu, math.sqrt(scale / shape / kappa)))
    assert_describes(result.predictive, stats.t(8, mu, math.sqrt(scale / shape * (1 + 1 / kappa))))
    assert_describes(result.variance, stats.invgamma(shape, scale=scale))


def assert_describes(summary, truth):
    found = summary.mean, summary.sd, *summary.interval
    assert found == approx((truth.mean(), truth.std(), *truth.interval(0.95)), rel=1e-9)


def test_predictive_distributions():
    coin = conjugate("beta(1, 1)", "binomial", Sample(successes=7, trials=10), future_trials=100)
    assert_describes(coin.predictive, stats.betabinom(100, 8, 4))
    for exposure in (0.5, 300):
        calls = conjugate("gamma(2, 1)", "poisson", Sample([5, 9]), future_exposure=exposure)
        assert_describes(calls.predictive, stats.nbinom(16, 3 / (3 + exposure)))
    waits = conjugate("gamma(2, 1)", "exponential", Sample([5, 9]))
    assert_describes(waits.predictive, stats.lomax(4, scale=15))
    known = conjugate("normal(0, 1)", "normal", Sample([2], sigma=1))
    assert_describes(known.predictive, stats.norm(1, math.sqrt(1.5)))


@pytest.mark.parametrize("n", [1, 30, 10**4, 10**9, 10**15])
@pytest.mark.parametrize(("a", "b"), [(1, 1), (0.001, 0.5), (3e8, 7e8)])
def test_evidence_does_not_cancel_at_huge_counts(n, a, b):
    for k in (0, 3 * n // 10, n):
        with mp.workdps(60):
            x, y, log = mp.mpf(a), mp.mpf(b), mp.log
            coin = log(mp.binomial(n, k) * mp.beta(x + k, y + n - k) / mp.beta(x, y))
            count = log(mp.binomial(x + k - 1, k)) + x * log(y / (y + n)) + k * log(n / (y + n))
        found = conjugate(f"beta({a}, {b})", "binomial", Sample(successes=k, trials=n))
        assert found.log_evidence == approx(float(coin), rel=1e-12, abs=1e-10)
        found = conjugate(f"gamma({a}, {b})", "poisson", Sample(events=k, exposure=n))
        assert found.log_evidence == approx(float(count), rel=1e-12, abs=1e-10)


def test_categories():
    counted = conjugate("dirichlet(1, 2, 3)", "categorical", Sample(counts=[2, 0, 1]))
    named = Sample(["z", "x", "z"], categories=["z", "y", "x"])
    listed = conjugate("dirichlet(1, 2, 3)", "categorical", named)
    assert counted.log_evidence == approx(
        stats.dirichlet_multinomial.logpmf([2, 0, 1], [1, 2, 3], 3)
    )
    assert listed.log_evidence == approx(math.log(1 / 6 * 3 / 7 * 2 / 8))
    assert listed.predictive.probabilities == approx({"z": 3 / 9, "y": 2 / 9, "x": 4 / 9})
    assert listed.posterior.interval[1] == approx(stats.beta(2, 7).interval(0.95))


def test_a_missing_moment_has_its_cause():
    result = conjugate("gamma(0.5, 1)", "exponential", Sample([2]))
    assert result.predictive.mean == approx(6)
    assert not math.isfinite(result.predictive.sd)
    assert "no finite sd" in result.warnings[0].message


@pytest.mark.parametrize(
    ("prior", "family", "sample", "field"),
    [
        ("gamma(1, 1)", "binomial", Sample(), ("prior",)),
        ("beta(1)", "binomial", Sample(), ("prior",)),
        ("beta(0, 1)", "binomial", Sample(), ("prior",)),
        ("dirichlet(1)", "categorical", Sample(), ("prior",)),
        ("beta(1, 1)", "binomial", Sample(successes=3), ("trials",)),
        ("beta(1, 1)", "binomial", Sample(successes=3, trials=2), ("successes",)),
        ("beta(1, 1)", "binomial", Sample(successes=0.5, trials=2), ("successes",)),
        ("beta(1, 1)", "binomial", Sample([1], successes=1), ("successes",)),
        ("beta(1, 1)", "binomial", Sample([1, 1], trials=[2]), ("trials",)),
        ("beta(1, 1)", "bernoulli", Sample([1, 2]), ("observations", 1)),
        ("beta(1, 1)", "bernoulli", Sample([1, "0"]), ("observations", 1)),
        ("gamma(1, 1)", "poisson", Sample(events=1, exposure=0), ("events",)),
        ("gamma(1, 1)", "exponential", Sample([1, -1]), ("observations", 1)),
        ("normal(0, 1)", "normal", Sample([1]), ("sigma",)),
        (NIG, "normal", Sample([1], sigma=1), ("sigma",)),
        (NIG, "normal", Sample(n=3, mean=1), ("sd",)),
        ("dirichlet(1, 2)", "categorical", Sample(["a", "b"]), ("categories",)),
        ("dirichlet(1, 2)", "categorical", Sample(["c"], categories=["a", "b"]), ("observations",)),
        ("dirichlet(1, 2)", "categorical", Sample(counts=[1, 2, 3]), ("counts",)),
        ("dirichlet(1, 1)", "categorical", Sample(counts={"a": 1, "b": -1}), ("counts", "b")),
    ],
)
def test_refusals_name_the_place(prior, family, sample, field):
    with pytest.raises(InputError) as refusal:
        conjugate(prior, family, sample)
    assert refusal.value.field == field


def test_limits():
    with pytest.raises(TooLargeError):
        conjugate("beta(1, 1)", "binomial", Sample(successes=1, trials=1e16))
    with pytest.raises(TooLargeError):
        conjugate("beta(1, 1)", "binomial", Sample(), future_trials=10**9)


def test_special_cases_of_a_conjugate_prior_are_accepted():
    flat = conjugate("uniform(0, 1)", "binomial", Sample(successes=3, trials=4))
    assert flat.posterior.distribution == "beta(4, 2)"
    waiting = conjugate("exponential(2)", "poisson", Sample(events=3, exposure=4))
    assert waiting.posterior.distribution == "gamma(4, 6)"
