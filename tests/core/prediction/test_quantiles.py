"""Every family's quantiles, means and simulations, against SciPy at known parameters."""

import numpy as np
import pytest
from scipy import stats

from core.algebra import symbol
from core.distributions import FAMILIES
from core.distributions.law import Single
from core.prediction.balance import Balance
from core.prediction.filled import Filled, fill
from core.prediction.means import conditional_mean
from core.prediction.quantiles import quantiles
from core.prediction.scale import scale_of
from core.prediction.simulate import simulate
from tests.core.prediction.fits import model_of

LEVELS = (0.0005, 0.025, 0.5, 0.975, 0.9995)
A = np.random.default_rng(0).lognormal(0, 0.5, (300, 1))  # the draws of the one parameter
X = np.array([0.08, 1.0, 30.0, 4000.0])
M = A * X
LAWS = {
    "normal(m, 1)": stats.norm(M, 1),
    "normal(1e9 + a, x)": stats.norm(1e9 + A, X),
    "student_t(1 + m, a, 2)": stats.t(1 + M, A, 2),
    "cauchy(m, a)": stats.cauchy(M, A),
    "laplace(m, x)": stats.laplace(M, X),
    "half_normal(m)": stats.halfnorm(0, M),
    "half_cauchy(m)": stats.halfcauchy(0, M),
    "lognormal(log(m), 3)": stats.lognorm(3, 0, M),
    "exponential(exp(60 * log(a)))": stats.expon(0, A**-60 + 0 * X),
    "exponential(m)": stats.expon(0, 1 / M),
    "gamma(m, 2)": stats.gamma(M, 0, 0.5),
    "inverse_gamma(3, m)": stats.invgamma(3, 0, M),
    "weibull(m, 2)": stats.weibull_min(M, 0, 2),
    "beta(m, 2)": stats.beta(M, 2),
    "uniform(-a, 2 + m)": stats.uniform(-A, 2 + M + A),
    "poisson(m)": stats.poisson(M),
    "poisson(1000 * m)": stats.poisson(1000 * M),
    "negative_binomial(m, 0.3)": stats.nbinom(0.3, 0.3 / (0.3 + M)),
    "binomial(50, m / (1 + m))": stats.binom(50, M / (1 + M)),
}


def filled_of(law):
    text = law.replace("(m", "((a * x)").replace(" m", " (a * x)")
    y = 1 if law.startswith(("poi", "neg", "bin", "mix")) else 0.5
    data = {"x": X, "y": [y] * len(X)}
    model = model_of(data, likelihood=f"y ~ {text}", priors={"a": "lognormal(0, 0.5)"})
    return model, fill(model.law, model.inputs, A, len(X))


def assert_quantiles(filled, cdf):
    found = quantiles(filled, LEVELS, len(A), np.random.default_rng(0))
    for level, values in zip(LEVELS, found, strict=True):
        if filled.law.discrete:
            assert (values == values.round()).all()
            assert (cdf(values - 1).mean(axis=0) < level).all()
            assert (cdf(values).mean(axis=0) >= level).all()
        else:
            assert cdf(values).mean(axis=0) == pytest.approx(
                level, abs=2e-3 * min(level, 1 - level)
            )


@pytest.mark.parametrize("law", LAWS)
def test_a_family(law):
    (model, filled), truth = filled_of(law), LAWS[law]
    assert_quantiles(filled, truth.cdf)
    (means,) = filled.at([conditional_mean(filled.law, scale_of(model))])
    exact = np.where(np.isfinite(truth.mean()), truth.mean(), np.nan)
    assert means == pytest.approx(np.broadcast_to(exact, M.shape), nan_ok=True)
    rng = np.random.default_rng(0)
    drawn = simulate(model, A, rng)
    below = truth.cdf(drawn - model.law.discrete)
    shares = below + rng.random(M.shape) * (truth.cdf(drawn) - below)
    assert stats.kstest(shares.ravel(), "uniform").pvalue > 1e-3


@pytest.mark.parametrize(
    ("law", "share", "first", "second"),
    [
        ("mixture(0.4, normal(0, 0.1), normal(m, 1))", 0.4, stats.norm(0, 0.1), stats.norm(M)),
        ("mixture(0.9, gamma(2, m), normal(-9, 1))", 0.9, stats.gamma(2, 0, 1 / M), stats.norm(-9)),
        ("mixture(0.6, bernoulli(0.5), poisson(m))", 0.6, stats.bernoulli(0.5), stats.poisson(M)),
        ("zero_inflated_poisson(m, 0.3)", 0.3, stats.poisson(0), stats.poisson(M)),
    ],
)
def test_a_mixture(law, share, first, second):
    text = law if law.startswith("mix") else f"mixture(0.5, {law}, {law})"
    assert_quantiles(
        filled_of(text)[1], lambda y: share * first.cdf(y) + (1 - share) * second.cdf(y)
    )


def test_counts_too_large_to_be_whole_follow_their_rate():
    found = quantiles(filled_of("poisson(1e30 * m)")[1], [0.025], len(A), np.random.default_rng(0))
    assert found[0] == pytest.approx(1e30 * np.sort(M, axis=0)[7], rel=1e-9)


@pytest.mark.parametrize("sd", [0.02, 0.1, 1.0])
def test_a_row_takes_as_many_draws_as_its_noise_needs(sd):
    """Within 1% of the observation's sd of what all the draws give; 128 would leave sd / 11."""
    theta = np.random.default_rng(0).normal(0, sd, (4000, 1))
    model = model_of({"y": [0.0]}, likelihood="y ~ normal(mu, 1)")
    errors = []
    for rng in np.random.default_rng(1).spawn(20):
        filled = fill(model.law, model.inputs, rng.permutation(theta), 1)
        few, all_ = (quantiles(filled, [0.025, 0.975], least, rng) for least in (128, 4000))
        errors.append(few - all_)
    assert np.sqrt(np.mean(np.square(errors))) < 0.01


@pytest.mark.parametrize("sd", [0.05, 0.2, 1.5])
def test_balanced_draws_give_the_quantiles_of_all(sd):
    """By SciPy's CDFs, with a location of each row's own and a shared scale."""
    rng = np.random.default_rng(0)
    mu, sigma = rng.normal(0, sd, (2000, 40)), rng.lognormal(0, sd / 3, (2000, 1))
    law = Single(FAMILIES["normal"], (symbol("mu"), symbol("sigma")))
    filled = Filled(law, {"mu": mu, "sigma": sigma}, mu.shape)
    for level, found in zip((0.025, 0.5), quantiles(filled, (0.025, 0.5), 128, rng), strict=True):
        truth = stats.norm(mu, sigma)
        errors = (truth.cdf(found).mean(axis=0) - level) / truth.pdf(found).mean(axis=0)
        assert np.sqrt(np.mean(errors**2)) < 0.003 * np.hypot(1, sd)

    balance = Balance.of(filled, 128)
    assert (balance.weights > 0).all()
    assert balance.weights.sum(axis=0) == pytest.approx(1)
    assert (balance.weights * mu[:128]).sum(axis=0)[balance.inverse.any(axis=(1, 2))] == (
        pytest.approx(mu.mean(axis=0)[balance.inverse.any(axis=(1, 2))], abs=1e-7)
    )
