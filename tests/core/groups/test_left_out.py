"""A row's density given the others, against sums over a fine grid and conjugate forms."""

import numpy as np
import pytest
from scipy import special, stats

from core.groups.left_out import left_out
from core.groups.marginal import integrated

RNG = np.random.default_rng(0)
G = np.repeat(np.arange(5), [1, 2, 3, 6, 8])
DATA = {"g": G, "x": RNG.normal(size=20), "y": RNG.poisson(3, 20), "w": [1, 1, 2, 1] * 5}


def by_grid(log_prior, log_rows):
    """From a prior over the nodes, and rows × nodes."""
    wholes = [log_prior + (DATA["w"] * (group == G)) @ log_rows for group in G]
    return special.logsumexp(wholes, axis=1) - special.logsumexp(wholes - log_rows, axis=1)


def test_counts_with_varying_intercepts(build, point):
    model = build(DATA, formula="y ~ x + offset(x^2 / 9) + (1 | g)", family="poisson", weights="w")
    at = point(model, {"Intercept": 1, "x": 0.2, "sd(Intercept|g)": 0.9})
    u, x = np.linspace(-8, 6, 2000), DATA["x"][:, None]
    rows = stats.poisson.logpmf(DATA["y"][:, None], np.exp(1 + 0.2 * x + x**2 / 9 + u))
    found = left_out(integrated(model).joint, np.arange(20), at)[0]
    assert found == pytest.approx(by_grid(stats.norm.logpdf(u, 0, 0.9), rows), abs=3e-3)


def test_counts_with_varying_slopes(build, point):
    model = build(DATA, formula="y ~ (1 + x | g)", family="poisson", weights="w")
    values = {"sd(Intercept|g)": 0.6, "sd(x|g)": 0.3, "cor(Intercept,x|g)": 0.5}
    u = np.reshape(np.meshgrid(np.linspace(-4, 4, 161), np.linspace(-2, 2, 161)), (2, -1))
    prior = stats.multivariate_normal.logpdf(u.T, cov=[[0.36, 0.09], [0.09, 0.09]])
    rows = stats.poisson.logpmf(DATA["y"][:, None], np.exp(1 + u[0] + DATA["x"][:, None] * u[1]))
    at = point(model, {"Intercept": 1} | values)
    found = left_out(integrated(model).joint, np.arange(20), at)[0]
    assert found == pytest.approx(by_grid(prior, rows), abs=3e-3)


def test_bounded_effects(build, point):
    priors = {"r": "gamma(k, 1)", "k": "lognormal(1, 1)"}
    model = build(DATA, likelihood="y ~ poisson(r[g])", priors=priors, weights="w")
    y, w = DATA["y"], np.array(DATA["w"])
    shape, rate = 3 + np.bincount(G, w * y)[G] - y, np.bincount(G, w)[G]
    found = left_out(integrated(model).joint, np.arange(20), point(model, {"k": 3}))[0]
    assert found == pytest.approx(stats.nbinom.logpmf(y, shape, rate / (1 + rate)), abs=3e-3)


def test_a_tail_that_the_nodes_cannot_reach_gives_no_number(build, point):
    priors = {"a": "cauchy(1, tau)", "tau": "lognormal(0, 1)"}
    model = build(DATA, likelihood="y ~ poisson(exp(a[g]))", priors=priors, weights="w")
    found = left_out(integrated(model).joint, np.arange(20), point(model, {"tau": 1}))[0]
    assert np.isnan(found[0])  # alone in its group, so that only the prior is left
    assert np.isfinite(found[G > 2]).all()
