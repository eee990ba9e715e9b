"""A row's density given the others, against sums over a fine grid and conjugate forms."""

import numpy as np
import pytest
from scipy import special, stats

from core.deadline import NEVER
from core.groups.lattice import by_lattice
from core.groups.left_out import left_out
from core.groups.marginal import integrated

RNG = np.random.default_rng(0)
G = np.repeat(np.arange(5), [1, 2, 3, 6, 8])
DATA = {"g": G, "x": RNG.normal(size=20), "y": RNG.poisson(3, 20), "w": [1, 1, 2, 1] * 5}
DRAWS = 3000


def draws(model, values, effects):
    """Theta, from the values of the fixed parameters, and draws × levels × effects."""
    theta = np.tile(model.start, (len(effects), 1))
    theta[:, [model.names.index(name) for name in values]] = list(values.values())
    theta[:, np.concatenate([*model.effects.values()])] = effects
    return theta


def assert_agree(values, truth, spread=0.1):
    """The harmonic mean is the density, and the ratios are nearly even."""
    error = np.log(len(values)) - special.logsumexp(-values, axis=0) - truth
    assert (np.abs(error) < 3e-3 + 4 * np.sqrt(3 / DRAWS) * values.std(axis=0)).all()
    assert values.std(axis=0).max() < spread


def check_on_grid(model, values, nodes, log_prior, log_rows, spread=0.1):
    """From nodes × effects, a prior over the nodes, and rows × nodes."""
    wholes = np.array([log_prior + (DATA["w"] * (group == G)) @ log_rows for group in range(5)])
    truth = special.logsumexp(wholes[G], axis=1) - special.logsumexp(wholes[G] - log_rows, axis=1)
    rng = np.random.default_rng(1)
    picks = np.transpose([rng.choice(len(nodes), DRAWS, p=p) for p in special.softmax(wholes, 1)])
    theta = draws(model, values, nodes[picks])
    assert_agree(left_out(integrated(model).joint, np.arange(20), theta), truth, spread)


def test_counts_with_varying_intercepts(build):
    model = build(DATA, formula="y ~ x + offset(x^2 / 9) + (1 | g)", family="poisson", weights="w")
    values = {"Intercept": 1, "x": 0.2, "sd(Intercept|g)": 0.9}
    u, x = np.linspace(-8, 6, 2000), DATA["x"][:, None]
    rows = stats.poisson.logpmf(DATA["y"][:, None], np.exp(1 + 0.2 * x + x**2 / 9 + u))
    check_on_grid(model, values, u[:, None], stats.norm.logpdf(u, 0, 0.9), rows, spread=0.01)


def test_counts_with_varying_slopes(build):
    model = build(DATA, formula="y ~ (1 + x | g)", family="poisson", weights="w")
    values = {"sd(Intercept|g)": 0.6, "sd(x|g)": 0.3, "cor(Intercept,x|g)": 0.5, "Intercept": 1}
    u = np.reshape(np.meshgrid(np.linspace(-4, 4, 161), np.linspace(-2, 2, 161)), (2, -1))
    prior = stats.multivariate_normal.logpdf(u.T, cov=[[0.36, 0.09], [0.09, 0.09]])
    rows = stats.poisson.logpmf(DATA["y"][:, None], np.exp(1 + u[0] + DATA["x"][:, None] * u[1]))
    check_on_grid(model, values, u.T, prior, rows, spread=0.3)


def test_a_prior_with_heavy_tails(build):
    priors = {"a": "cauchy(1, tau)", "tau": "lognormal(0, 1)"}
    model = build(DATA, likelihood="y ~ poisson(exp(a[g]))", priors=priors, weights="w")
    x = np.linspace(-14, 14, 8000)
    a, y = np.sinh(x), DATA["y"][:, None]
    rows = y * a - np.exp(a.clip(max=30)) - special.gammaln(y + 1)
    prior = stats.cauchy.logpdf(a, 1) + np.log(np.cosh(x))
    check_on_grid(model, {"tau": 1}, a[:, None], prior, rows, spread=0.5)


def test_an_effect_with_two_peaks(build):
    y = DATA["y"] + 12 * (np.arange(20) == 2)
    priors = {"a": "normal(3, tau)", "tau": "lognormal(0, 1)"}
    text = "y ~ student_t(3, a[g], 1)"
    model = build(DATA | {"y": y + DATA["x"] / 9}, likelihood=text, priors=priors, weights="w")
    a = np.linspace(-40, 40, 8000)
    rows = stats.t.logpdf((y + DATA["x"] / 9)[:, None], 3, a)
    check_on_grid(model, {"tau": 5}, a[:, None], stats.norm.logpdf(a, 3, 5), rows, spread=1)


def test_bounded_effects(build):
    priors = {"r": "gamma(k, 1)", "k": "lognormal(1, 1)"}
    data = DATA | {"y": np.arange(20) % 9}
    model = build(data, likelihood="y ~ poisson(r[g])", priors=priors, weights="w")
    y, w = data["y"], np.array(DATA["w"])
    shapes, rates = 3 + np.bincount(G, w * y), np.bincount(G, w)
    rng = np.random.default_rng(1)
    theta = draws(model, {"k": 3}, rng.gamma(shapes, 1 / (1 + rates), (DRAWS, 5))[:, :, None])
    truth = stats.nbinom.logpmf(y, shapes[G] - y, rates[G] / (1 + rates[G]))
    assert_agree(left_out(integrated(model).joint, np.arange(20), theta), truth, spread=0.05)


def test_skipped_draws_follow_the_fixed_parameters(build):
    priors = {"r": "gamma(k, 1)", "k": "lognormal(1, 1)"}
    model = build(DATA, likelihood="y ~ poisson(r[g])", priors=priors)
    rng, y, sizes = np.random.default_rng(1), DATA["y"], np.bincount(G)
    k = rng.uniform(5.7, 6.3, (DRAWS, 1))
    shapes = k + np.bincount(G, y)
    theta = draws(model, {"k": 6}, rng.gamma(shapes, 1 / (1 + sizes))[:, :, None])
    theta[:, [model.names.index("k")]] = k
    rows = model.distinct_row
    found = left_out(integrated(model).joint, np.arange(rows.max() + 1), theta)[:, rows]
    truth = stats.nbinom.logpmf(y, shapes[:, G] - y, sizes[G] / (1 + sizes[G]))
    # Mere repeats would err by more than the truth varies.
    assert (found - truth).std() < truth.std(axis=0).mean() / 4


@pytest.mark.parametrize(("axes", "spread"), [(1, 0.6), (2, 0.5)])
def test_crossed_effects(build, axes, spread):
    """With normal errors, for which the truth is a closed form."""
    rng, h = np.random.default_rng(1), np.arange(20) % 4
    model = build({"y": DATA["x"], "g": G, "h": h}, formula="y ~ (1 | g) + (1 | h)")
    values = {"Intercept": 0, "sigma": 1, "sd(Intercept|g)": 1, "sd(Intercept|h)": 1}
    design, y = np.hstack([np.eye(5)[G], np.eye(4)[h]]), DATA["x"]
    covariance = np.linalg.inv(np.eye(9) + design.T @ design)
    effects = rng.multivariate_normal(covariance @ design.T @ y, covariance, DRAWS)
    precision = np.linalg.inv(np.eye(20) + design @ design.T)
    truth = stats.norm.logpdf(precision @ y / np.diag(precision), 0, np.diag(precision) ** -0.5)
    theta, standard = draws(model, values, effects[:, :, None]), integrated(model).joint.standard
    assert_agree(by_lattice(model, standard, np.arange(20), theta, axes, NEVER), truth, spread)
