import numpy as np
import pytest
from scipy import special, stats

from tests.core.evaluation.conjugate import assert_near, codes, gaussian_deviance, run


@pytest.mark.parametrize("d", [2, 80])
def test_wbic_rlct_and_free_energy_of_a_gaussian_regression(d):
    rng, n = np.random.default_rng(d), 400
    x = rng.normal(size=(n, d))
    y = x @ rng.normal(size=d) + rng.normal(size=n)
    mean = " + ".join(f"b{j} * x{j}" for j in range(d))
    priors = {f"b{j}": "normal(0, 2)" for j in range(d)}
    data = {"y": y} | {f"x{j}": x[:, j] for j in range(d)}
    found = run(
        {"likelihood": f"y ~ normal({mean}, 1)", "priors": priors}, data, "wbic free_energy"
    )

    beta, gram = 1 / np.log(n), x.T @ x
    covariance = np.linalg.inv(beta * gram + np.eye(d) / 4)
    residuals = y - x @ covariance @ x.T @ y * beta
    spread, slope = gram @ covariance, x.T @ residuals
    wbic = n * np.log(2 * np.pi) + residuals @ residuals + np.trace(spread)
    rlct = beta**2 * (np.trace(spread @ spread) / 2 + slope @ covariance @ slope)
    assert_near(found.criteria["wbic"], wbic)
    assert_near(found.criteria["free_energy"], gaussian_deviance(y, np.eye(n) + 4 * x @ x.T))
    assert found.rlct.estimate == pytest.approx(rlct, abs=4 * found.rlct.mcse + 0.01)


def test_free_energy_where_the_mode_is_far_from_the_mass():
    rng, n, d = np.random.default_rng(0), 250, 120
    x, sigmas = rng.normal(size=(n, d)), np.arange(0.5, 2, 0.005)
    y = x @ rng.normal(size=d) + rng.normal(size=n)
    columns = {f"x{j}": x[:, j] for j in range(d)}
    priors = dict.fromkeys(columns, "normal(0, 2)") | {"sigma": "half_normal(2)"}
    found = run({"formula": "y ~ 0 + .", "priors": priors}, {"y": y} | columns, "free_energy")
    variances, axes = np.linalg.eigh(4 * x @ x.T)
    logs = stats.norm.logpdf(y @ axes, 0, np.sqrt(variances + sigmas[:, None] ** 2)).sum(axis=1)
    truth = -2 * special.logsumexp(logs, b=0.005 * stats.halfnorm.pdf(sigmas, 0, 2))
    assert_near(found.criteria["free_energy"], truth)
    assert found.criteria["free_energy"].mcse < 0.2


def test_free_energy_with_normal_group_effects():
    rng, g = np.random.default_rng(0), np.repeat(np.arange(10), 5)
    y, taus = rng.normal(0, 0.7, 10)[g] + rng.normal(size=50), np.arange(0.01, 5, 0.02)
    priors = {"a": "normal(mu, tau)", "mu": "normal(0, 2)", "tau": "half_normal(1)"}
    model = {"likelihood": "y ~ normal(a[g], 1)", "priors": priors}
    found = run(model, {"y": y, "g": g}, "loo free_energy", 0.2).criteria["free_energy"]
    logs = [-gaussian_deviance(y, np.eye(50) + t**2 * (g[:, None] == g) + 4) / 2 for t in taus]
    assert_near(found, -2 * special.logsumexp(logs, b=0.02 * stats.halfnorm.pdf(taus)))
    assert found.conditional is False
    assert found.reliable


def test_free_energy_with_poisson_group_effects():
    rng, g, grid = np.random.default_rng(0), np.repeat(np.arange(8), 6), np.arange(-3, 7, 0.02)
    y = rng.poisson(np.exp(rng.normal(2, 0.5, 8)[g]))
    priors = {"a": "normal(mu, 0.5)", "mu": "normal(0, 3)"}
    model = {"likelihood": "y ~ poisson(exp(a[g]))", "priors": priors}
    found = run(model, {"y": y, "g": g}, "free_energy", 0.1)
    groups = stats.poisson.pmf(y.reshape(8, 6, 1), np.exp(grid)).prod(axis=1)
    given_mu = (groups @ stats.norm.pdf(grid[:, None], grid, 0.5) * 0.02).prod(axis=0)
    truth = -2 * np.log(given_mu @ stats.norm.pdf(grid, 0, 3) * 0.02)
    assert_near(found.criteria["free_energy"], truth)


def test_what_does_not_exist_says_why():
    model = {"likelihood": "y ~ normal(mu, 1)", "priors": {"mu": "flat()"}}
    found = run(model, {"y": [0.3, 1.1]}, "wbic free_energy").criteria
    assert [each.deviance for each in found.values()] == [None, None]
    assert [codes(each) for each in found.values()] == [{"too_few_rows"}, {"improper_prior"}]
