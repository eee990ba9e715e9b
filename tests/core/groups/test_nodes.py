"""One effect for each group, against sums over a grid of it, its mean and its sd."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, softmax

from tests.core.evaluation.conjugate import assert_near, run

FAMILIES = {
    "poisson(exp({}))": lambda eta: stats.poisson(np.exp(eta)),
    "bernoulli(logistic({}))": lambda eta: stats.bernoulli(expit(eta)),
}


def simulated(family, sd, seed, rows=600, groups=50):
    """Some groups have one row, and some only zeros."""
    rng = np.random.default_rng(seed)
    shares = softmax(rng.normal(size=groups))
    g = np.repeat(np.arange(groups), 1 + rng.multinomial(rows - groups, shares))
    x = rng.normal(0, 0.4, rows)
    y = FAMILIES[family](x + rng.normal(0, sd, groups)[g]).rvs(random_state=rng)
    priors = {"a": "normal(mu, tau)", "mu": "normal(0, 2)", "tau": "half_normal(2)"}
    model = {"likelihood": f"y ~ {family.format('a[g] + x')}", "priors": priors, "weights": "w"}
    return model, {"g": g, "x": x, "y": y, "w": rng.choice([1, 1, 2], rows)}


def grid(low, high, count):
    """Midpoints, and their relative widths."""
    even = low + (high - low) * (np.arange(count) + 0.5) / count
    return np.sinh(even) / 2, np.cosh(even)


def exact(family, data):
    """Each row's deviances, and WBIC."""
    g, x, y, w = (data[name] for name in "gxyw")
    a, widths = grid(-5, 5, 900)
    (mu, by_mu), (tau, by_tau) = grid(-3.4, 3.4, 90), grid(0, 3.6, 70)
    mu, tau = (each.reshape(-1, 1) for each in np.meshgrid(mu, tau))
    prior = np.log(np.outer(by_tau, by_mu)).ravel() - (mu**2 + tau**2).ravel() / 8
    rows = FAMILIES[family](x[:, None] + a).logpmf(y[:, None]).clip(min=-700)
    groups = (w * (np.arange(g.max() + 1)[:, None] == g)) @ rows
    tops, spread = groups.max(axis=1), softmax(np.log(widths) - ((a - mu) / tau) ** 2 / 2, axis=1)
    groups = np.exp(groups - tops[:, None])
    masses = spread @ groups.T + 1e-300
    heights = np.log(masses).sum(axis=1) + tops.sum()
    posterior = groups * (softmax(heights + prior) / masses.T @ spread)

    def average(values):
        return np.vecdot(posterior[g], values)

    mean, at_mean = average(rows), FAMILIES[family](x + average(a)).logpmf(y)
    return {
        "loo": 2 * np.log(average(np.exp(-rows))),
        "waic": 2 * (average((rows - mean[:, None]) ** 2) - np.log(average(np.exp(rows)))),
        "dic": 2 * at_mean - 4 * mean,
    }, -2 * softmax(heights / np.log(w.sum()) + prior) @ heights


@pytest.mark.parametrize("family", FAMILIES)
def test_averaged_effects_give_the_exact_criteria(family):
    model, data = simulated(family, 0.8, seed=0)
    found = run(model, data, "dic waic wbic loo", pointwise=True)
    truths, wbic = exact(family, data)
    for name, truth in truths.items():
        assert_near(found.criteria[name], data["w"] @ truth)
    assert_near(found.criteria["wbic"], wbic)
    assert found.criteria["loo"].mcse < 0.15  # the draws of 50 effects would leave 0.3
    np.testing.assert_allclose(found.pointwise.deviance["loo"], truths["loo"], atol=0.15)
    assert np.nanmax(found.pointwise.pareto_k) < 0.7


@pytest.mark.parametrize(("sd", "rows"), [(0, 600), (1.5, 200)])
def test_a_loose_sd_or_small_groups_do_too(sd, rows):
    family = "poisson(exp({}))"
    model, data = simulated(family, sd, seed=1, rows=rows)
    assert_near(
        run(model, data, "loo").criteria["loo"], data["w"] @ exact(family, data)[0]["loo"], 0.05
    )
