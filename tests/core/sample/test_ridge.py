import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from core.deadline import NEVER
from core.model import ModelSpec, build_model
from core.optimize.problem import Problem
from core.optimize.regression import Regression
from core.posterior import sample_posterior
from core.sample.folding import Folding
from core.sample.moves import RidgeMove
from core.sample.ridge import Ridge
from core.sample.run import Run
from core.sample.target import Target
from core.table import Table


@pytest.mark.parametrize("beta", [1, 0.3])
def test_the_move_keeps_exact_draws_exact(beta):
    rng, x = np.random.default_rng(0), np.linspace(0, 3, 8)
    y = 2 * np.exp(-x) + rng.normal(size=8)
    priors = {"a": "exponential(0.5)", "b": "lognormal(0, 1)"}
    spec = ModelSpec(likelihood="y ~ student_t(5, a * exp(-b * x), 1)", priors=priors)
    model = build_model(spec, Table({"x": x, "y": y}))
    grid = np.linspace(-12, 6, 600)
    a, b = np.exp(grid)[:, None], np.exp(grid)
    rows = stats.t.logpdf(y - (a[..., None] * np.exp(-b[:, None] * x)), 5).sum(axis=2)
    mass = np.exp(beta * rows - a / 2 - grid**2 / 2) * a
    cells = rng.choice(mass.size, 3000, p=mass.ravel() / mass.sum())
    start = grid[np.column_stack(np.divmod(cells, 600))] + rng.uniform(-0.015, 0.015, (3000, 2))

    target = Target(model.log_likelihood, model.log_prior, beta)
    ridge = Ridge(Regression.of(Problem(model)), Folding(model, [], []), beta, start[0], rng)
    move = RidgeMove(target, rng, ridge, start)
    run = Run(target, start, [(move, 1)], rng, NEVER)
    run.extend(100)
    assert model.names == ["a", "b"]
    assert move.acceptance > 0.2
    for ends, marginal in zip(
        run.points[:, -1].T, [mass.sum(axis=1), mass.sum(axis=0)], strict=True
    ):
        shares = np.interp(ends, grid, (marginal.cumsum() - marginal / 2) / marginal.sum())
        assert stats.kstest(shares, "uniform").pvalue > 1e-3


def test_a_sigmoid_s_height_reaches_the_far_end_of_its_ridge():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 4, 40)
    y = 2 * expit(2 * (x - 2)) + rng.normal(size=40)
    priors = {
        "a": "normal(0, 20)",
        "c": "normal(0, 20)",
        "b": "half_normal(3)",
        "m": "normal(2, 5)",
    }
    spec = ModelSpec(
        likelihood="y ~ normal(c + a * logistic(b * (x - m)), 1)",
        priors=priors,
        derived={"square": "a^2"},
    )
    model = build_model(spec, Table({"x": x, "y": y}))
    found = [sample_posterior(model, seed=seed).derived["square"] for seed in range(3)]

    # Given b and m, the rest is a normal regression.
    b, m = np.geomspace(1e-3, 15, 150)[:, None], np.linspace(-20, 24, 441)
    curve = expit(b[..., None] * (x - m[:, None]))
    design = np.stack([curve, np.ones_like(curve)], axis=2)
    covariance = np.linalg.inv(design @ design.mT + np.eye(2) / 400)
    mean = np.vecdot(covariance, (design @ y)[:, :, None])
    log_mass = np.vecdot(mean, design @ y) / 2 - b**2 / 18 - (m - 2) ** 2 / 50
    mass = np.exp(log_mass) * np.sqrt(np.linalg.det(covariance)) * b
    truth = np.average(mean[..., 0] ** 2 + covariance[..., 0, 0], weights=mass)
    error = np.linalg.norm([each.mcse for each in found]) / 3
    assert np.mean([each.mean for each in found]) == pytest.approx(truth, abs=4 * error)
