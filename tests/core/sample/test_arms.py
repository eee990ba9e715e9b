"""Overlapping components have one peak, and an arm that its curvature does not foretell."""

import numpy as np
import pytest
from scipy import special, stats

from core.model import ModelSpec, build_model
from core.posterior import sample_posterior
from core.table import Table

PRIORS = {"Intercept": "normal(0, 3)", "sigma": "lognormal(0, 1)", "w": "dirichlet(2, 2)"}
NAMES = ["Intercept[1]", "Intercept[2]", "sigma[1]", "sigma[2]", "w[1]"]


def mixture(gap):
    rng = np.random.default_rng(342)
    y = rng.normal(size=320) + gap * (rng.random(320) < 0.4)
    return y, build_model(ModelSpec("y ~ 1", components=2, priors=PRIORS), Table({"y": y}))


def log_density(points, y):
    a, b, log_s, log_t, odds = points.T[:, :, None]
    first = special.expit(odds) * np.exp(-log_s - ((y - a) / np.exp(log_s)) ** 2 / 2)
    second = special.expit(-odds) * np.exp(-log_t - ((y - b) / np.exp(log_t)) ** 2 / 2)
    prior = 2 * special.log_expit(odds) + 2 * special.log_expit(-odds)
    prior -= (a**2 + b**2) / 18 + (log_s**2 + log_t**2) / 2
    return np.where(a < b, prior, -np.inf)[:, 0] + np.log(first + second + 1e-300).sum(axis=1)


def test_the_arm_of_overlapping_components_has_its_mass():
    y, model = mixture(2.2)
    runs = [sample_posterior(model, seed=seed).draws for seed in range(4)]
    draws = np.hstack([[run[name].ravel() for name in NAMES] for run in runs])
    seen = np.vstack([draws[:2], np.log(draws[2:4]), special.logit(draws[4:])])
    wide = stats.multivariate_t(seen.mean(axis=1), 1.5 * np.cov(seen), df=2, seed=0)
    points = wide.rvs(150_000)
    points = points[np.abs(points).max(axis=1) < 20]
    densities = np.concatenate([log_density(some, y) for some in np.array_split(points, 300)])
    weights = special.softmax(densities - wide.logpdf(points))
    truth = np.sqrt(np.cov(special.expit(points[:, 4]), aweights=weights))
    assert draws[4].std() == pytest.approx(truth, rel=0.06)


def test_components_that_stand_apart_are_not_annealed():
    assert not sample_posterior(mixture(6)[1]).diagnostics.annealed
