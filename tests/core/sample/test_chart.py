"""Curves whose priors leave room for a plateau, against quadrature."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq
from scipy.special import expit

from core.deadline import NEVER
from core.evaluate import evaluate
from core.model import ModelSpec, build_model
from core.optimize.problem import Problem
from core.optimize.regression import Regression
from core.posterior import sample_posterior
from core.sample.chart import Chart
from core.sample.folding import Folding
from core.sample.peaks import find_peak
from core.sample.target import Target
from core.table import Table

X = np.linspace(0, 8, 60)
NOISE = np.random.default_rng(1).normal(size=60)
PLACES = np.arange(-100, 108, 0.02)
SHAPES = np.exp(-((X - PLACES[:, None]) ** 2))
ERRORS = {"normal": "normal({}, 1)", "all but normal": "student_t(100000, {}, 1)"}


def exact(y, beta=1):
    """The mass at each place of the bump, and the mean deviance there."""
    squares, products = np.vecdot(SHAPES, SHAPES), SHAPES @ y
    variances = 1 / (beta * squares + 1 / 25)
    heights = beta * products * variances
    logs = heights**2 / variances / 2 + np.log(variances) / 2 + stats.norm.logpdf(PLACES, 4, 20)
    mass = np.exp(logs - logs.max())
    misfit = y @ y - 2 * heights * products + (heights**2 + variances) * squares
    return mass / mass.sum(), misfit + len(y) * np.log(2 * np.pi)


def faint_bump(errors, share, beta=1):
    """With that share of the mass on the plateau, where the bump lies beyond the data."""

    def data(height):
        return height * np.exp(-((X - 4) ** 2)) + NOISE

    height = brentq(lambda h: exact(data(h), beta)[0] @ (np.abs(PLACES - 4) > 5) - share, 0.5, 20)
    priors = {"a": "normal(0, 5)", "m": "normal(4, 20)"}
    spec = ModelSpec(
        likelihood="y ~ " + ERRORS[errors].format("a * exp(-(x - m)^2)"), priors=priors
    )
    return build_model(spec, Table({"x": X, "y": data(height)})), *exact(data(height), beta)


@pytest.mark.parametrize("errors", ERRORS)
@pytest.mark.parametrize("share", [0.003, 0.001])
def test_a_far_plateau_counts_in_the_sd(errors, share):
    model, mass, _ = faint_bump(errors, share)
    mean = mass @ PLACES
    variance = mass @ (PLACES - mean) ** 2
    assert variance > 5 * np.average((PLACES - mean) ** 2, weights=mass * (abs(PLACES - 4) < 5))
    found = [sample_posterior(model, seed=seed).parameters["m"] for seed in range(5)]
    assert np.mean([each.sd for each in found]) == pytest.approx(np.sqrt(variance), rel=0.25)
    assert all(abs(each.mean - mean) < 4 * each.mcse for each in found)


def test_a_bounded_height_has_its_free_energy():
    rng = np.random.default_rng(2)
    y = rng.binomial(1, 0.8 * np.exp(-X / 6))
    priors = {"a": "beta(2, 2)", "b": "lognormal(-2, 2)"}
    spec = ModelSpec(likelihood="y ~ bernoulli(a * exp(-b * x))", priors=priors)
    found = evaluate(build_model(spec, Table({"x": X, "y": y})), ["free_energy"])
    shares = (np.arange(300) + 0.5) / 300
    a, b = stats.beta.ppf(shares, 2, 2), stats.lognorm.ppf(shares, 2, scale=np.exp(-2))
    chances = a[:, None, None] * np.exp(-b[:, None] * X)
    truth = -2 * np.log(np.where(y, chances, 1 - chances).prod(axis=2).mean())
    assert found.posterior.diagnostics.annealed
    energy = found.criteria["free_energy"]
    assert energy.deviance == pytest.approx(truth, abs=4 * energy.mcse + 0.005)


def test_a_height_has_its_mass_where_least_squares_would_take_it_past_its_bound():
    """The data falls, so a rise within its range must be all but flat."""
    y = 1 - X / 8 + NOISE / 5
    spec = ModelSpec(
        likelihood="y ~ normal(0.5 + a * logistic(3 * (x - m)), 0.2)",
        priors={"a": "half_normal(0.2)", "m": "normal(4, 2.2)"},
    )
    model = build_model(spec, Table({"x": X, "y": y}))
    target, folding = Target(model.log_likelihood, model.log_prior), Folding(model, [], [])
    peaks = [find_peak(target, np.array([-2.0, 9.0]), model.basis)]
    curve, rng = Regression.of(Problem(model)), np.random.default_rng(0)
    (chart := Chart.of(curve, target, folding, peaks, rng, NEVER)).refine(NEVER)

    a, m = np.geomspace(1e-7, 1.5, 300)[:, None], np.arange(-7.975, 16, 0.05)
    curves = expit(3 * (X - m[:, None]))
    logs = (a * (curves @ (y - 0.5)) - a**2 * np.vecdot(curves, curves) / 2) / 0.04
    mass = (np.exp(logs - a**2 / 0.08) * a).sum(axis=0) * stats.norm.pdf(m, 4, 2.2)
    truth = mass[m < 7.5].sum() / mass.sum()
    assert truth > 0.1
    assert chart.census.weights @ (chart.census.points[:, 1] < 7.5) == pytest.approx(
        truth, abs=0.05
    )


def test_a_spare_unit_has_its_mass_in_every_mirror_image():
    x = X / 2 - 2
    y = 1.5 * np.tanh(x) + NOISE / 2
    spec = ModelSpec(
        likelihood="y ~ normal(a1 * tanh(b1 * x) + a2 * tanh(b2 * x), 0.5)",
        priors=dict.fromkeys(["a1", "b1", "a2", "b2"], "normal(0, 2)"),
        derived={"squares": "b1^2 + b2^2"},
    )
    found = evaluate(build_model(spec, Table({"x": x, "y": y})), ["free_energy"])

    # Given the rates, y is normal. Their signs change nothing.
    rates = np.arange(0.01, 10, 0.02)
    units = np.tanh(rates[:, None] * x) / 0.5
    log_cells = stats.norm.logpdf(rates, 0, 2) + np.log(2 * 0.02)
    gram, cross = units @ units.T, units @ y / 0.5
    own = gram.diagonal() + 1 / 4
    determinants = np.outer(own, own) - gram**2
    alone = np.outer(cross**2, own)
    explained = (alone + alone.T - 2 * gram * np.outer(cross, cross)) / determinants
    logs = (explained - np.log(16 * determinants)) / 2 + log_cells[:, None] + log_cells
    mass = np.exp(logs + stats.norm.logpdf(y, 0, 0.5).sum())

    energy, squares = found.criteria["free_energy"], found.posterior.derived["squares"]
    assert found.posterior.diagnostics.moves[0] == "antithetic"
    assert energy.deviance == pytest.approx(-2 * np.log(mass.sum()), abs=4 * energy.mcse)
    truth = np.average(rates[:, None] ** 2 + rates**2, weights=mass)
    assert squares.mean == pytest.approx(truth, abs=4 * squares.mcse)


@pytest.mark.parametrize(("errors", "share"), [("normal", 0.0003), ("all but normal", 0.003)])
def test_a_far_plateau_counts_in_wbic_and_its_error(errors, share):
    model, mass, deviances = faint_bump(errors, share, 1 / np.log(len(X)))
    found = [evaluate(model, ["wbic"], seed=seed).criteria["wbic"] for seed in range(8)]
    scores = [(each.deviance - mass @ deviances) / each.mcse for each in found]
    assert np.square(scores).sum() < stats.chi2.isf(1e-4, len(scores))


def decay(y, errors, **priors):
    spec = ModelSpec(likelihood=f"y ~ normal(a * exp(-k * x), {errors})", priors=priors)
    return build_model(spec, Table({"x": X, "y": y}))


def test_a_large_scale_that_explains_a_conflict_with_the_prior_has_its_mass():
    rates = np.exp(-1 + 0.3 * (scores := np.linspace(-6, 6, 4001)))
    shapes, scales = np.exp(-rates[:, None] * X), np.geomspace(0.02, 30, 200)[:, None]

    def data(height):
        return height * np.exp(-0.4 * X) + NOISE / 10

    def noisy(y):
        precisions = np.vecdot(shapes, shapes) / scales**2 + 1
        squares = y @ y / scales**2 - (shapes @ y / scales**2) ** 2 / precisions + scores**2
        logs = -(squares + np.log(precisions)) / 2 - 59 * np.log(scales) - np.log1p(scales**2)
        return np.average(scales[:, 0] > 0.3, weights=np.exp(logs - logs.max()).sum(axis=1))

    y = data(brentq(lambda height: noisy(data(height)) - 0.3, 10, 30, xtol=1e-3))
    model = decay(y, "s", a="normal(0, 1)", k="lognormal(-1, 0.3)", s="half_cauchy(1)")
    for seed in range(8):
        found = sample_posterior(model, seed=seed)
        assert found.converged
        assert (found.draws["s"] > 0.3).mean() == pytest.approx(noisy(y), abs=0.06)


def test_a_spike_in_a_heights_prior_counts_in_wbic():
    y = 1.3 * np.exp(-0.6 * X) + NOISE / 2
    model = decay(y, 0.5, a="gamma(0.05, 0.05)", k="lognormal(0, 0.5)")
    shares = (np.arange(4000) + 0.5) / 4000
    a, k = stats.gamma.ppf(shares, 0.05, scale=20), stats.lognorm.ppf(shares[10::20], 0.5)
    shapes = np.exp(-k[:, None] * X)
    squares = y @ y - 2 * np.outer(a, shapes @ y) + np.outer(a**2, np.vecdot(shapes, shapes))
    deviances = 4 * squares + 60 * np.log(np.pi / 2)
    truth = np.average(deviances, weights=np.exp(-deviances / 2 / np.log(60)))
    for seed in range(8):
        found = evaluate(model, ["wbic"], seed=seed).criteria["wbic"]
        assert found.deviance == pytest.approx(truth, abs=4 * found.mcse)


def test_walkers_do_not_stick_in_the_neck_of_a_prior_with_an_unknown_scale():
    priors = dict.fromkeys("ab", "normal(0, tau)") | {"tau": "half_normal(2)"}
    spec = ModelSpec(
        likelihood="y ~ normal(b + a * exp(-k * x), 0.5)", priors=priors | {"k": "lognormal(0, 1)"}
    )
    model = build_model(spec, Table({"x": X, "y": 0.4 * np.exp(-0.6 * X) + NOISE / 2}))
    for seed in range(4):
        found = sample_posterior(model, seed=seed)
        assert found.converged
        assert found.diagnostics.draws < 30_000


def test_a_plateau_has_its_mass_where_a_firm_prior_holds_the_scale():
    """There the residuals are far larger than the scale may be."""
    x, shapes, scales = X[::5], SHAPES[:, ::5], stats.lognorm.ppf(np.arange(1, 40, 2) / 40, 0.02)
    y, far = 3 * np.exp(-((x - 4) ** 2)) + NOISE[:12], np.abs(PLACES - 4) > 5
    precisions = np.vecdot(shapes, shapes) / scales[:, None] ** 2 + 1 / 25
    squares = y @ y / scales[:, None] ** 2 - (shapes @ y / scales[:, None] ** 2) ** 2 / precisions
    mass = scales**-12 @ (np.exp(-squares / 2) / np.sqrt(precisions))
    truth = np.average(far, weights=mass * stats.norm.pdf(PLACES, 4, 20))
    priors = {"a": "normal(0, 5)", "m": "normal(4, 20)", "s": "lognormal(0, 0.02)"}
    spec = ModelSpec(likelihood="y ~ normal(a * exp(-(x - m)^2), s)", priors=priors)
    for seed in range(6):
        found = sample_posterior(build_model(spec, Table({"x": x, "y": y})), seed=seed)
        assert found.diagnostics.moves[0] == "antithetic"
        assert (np.abs(found.draws["m"] - 4) > 5).mean() == pytest.approx(truth, rel=0.5)


def test_a_faint_line_among_precise_rows_vies_with_a_tall_one_among_noisy_rows():
    sds, places = np.where(X < 4, 1, 0.01), np.arange(0.001, 8, 0.002)
    shapes = np.exp(-(((X - places[:, None]) / 0.3) ** 2)) / sds

    def share(y):
        precisions = np.vecdot(shapes, shapes) + 1 / 25
        mass = np.exp((shapes @ (y / sds)) ** 2 / precisions / 2) / np.sqrt(precisions)
        return np.average(places > 4, weights=mass)

    def data(height):
        return (4 * shapes[1000] + NOISE) * sds + height * shapes[3000] * sds / 100

    y = data(brentq(lambda height: share(data(height)) - 0.3, 1, 10))
    spec = ModelSpec(
        likelihood="y ~ normal(a * exp(-((x - m) / 0.3)^2), 1 / sqrt(w))",
        priors={"a": "normal(0, 5)", "m": "uniform(0, 8)"},
    )
    model = build_model(spec, Table({"x": X, "y": y, "w": sds**-2}))
    for seed in range(5):
        found = sample_posterior(model, seed=seed).draws["m"]
        assert (found > 4).mean() == pytest.approx(share(y), abs=0.06)
