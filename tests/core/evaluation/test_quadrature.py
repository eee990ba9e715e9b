"""Pairs of binary rows, on which Laplace's approximation is at its worst."""

import numpy as np
import pytest
from scipy import special, stats

from core.likelihood import likelihood_at
from core.mle import fit_mle
from core.model import ModelSpec, build_model
from core.table import Table
from tests.core.evaluation.conjugate import assert_near, run

PAIRS = np.repeat([[0, 0], [1, 1], [0, 1], [1, 0]], [15, 14, 5, 6], axis=0)
DATA = {"y": PAIRS.ravel(), "g": np.repeat(np.arange(40), 2), "x": np.tile([-1, 1], 40)}


@pytest.mark.parametrize(
    ("predictor", "slope_sd"), [("tau * u[g]", 0), ("tau * u[g] + v[g] * x", 0.7)]
)
def test_the_evidence_is_that_of_the_exact_integral(predictor, slope_sd):
    effects = {"u": "normal(0, 1)"} | ({"v": f"normal(0, {slope_sd})"} if slope_sd else {})
    model = {
        "likelihood": f"y ~ bernoulli(logistic({predictor}))",
        "priors": {"tau": "half_normal(2)", **effects},
        "group_effects": list(effects),
    }
    found = run(model, DATA, "wbic free_energy loo", 0.2, leave_out="g")

    tau, z = np.arange(0.02, 12, 0.04), np.linspace(-7, 7, 71)
    u, v, mass = tau[:, None, None] * z[:, None], slope_sd * z, special.softmax(-(z**2) / 2)
    alike = (special.expit(u - v) * special.expit(u + v)) @ mass @ mass
    height = 29 * np.log(alike) + 11 * np.log(0.5 - alike)
    prior = stats.halfnorm.logpdf(tau, 0, 2) + np.log(0.04)
    assert_near(found.criteria["free_energy"], -2 * special.logsumexp(height + prior), 0.03)
    assert_near(found.criteria["wbic"], -2 * special.softmax(height / np.log(80) + prior) @ height)
    posterior = special.softmax(height + prior)
    left_out = 29 * np.log(posterior @ (1 / alike)) + 11 * np.log(posterior @ (1 / (0.5 - alike)))
    assert_near(found.criteria["loo"], 2 * left_out)
    assert not found.warnings


def test_crossed_effects_keep_the_approximation_and_say_so():
    model = {"formula": "y ~ 1 + (1 | g) + (1 | x)", "family": "bernoulli"}
    found = run(model, DATA, "free_energy", seconds=0.1)
    assert "laplace_approximation" in {warning.code for warning in found.warnings}


def test_aic_keeps_the_approximation_and_says_so():
    found = run({"formula": "y ~ 1 + (1 | g)", "family": "bernoulli"}, DATA, "aic")
    assert [warning.code for warning in found.warnings] == ["laplace_approximation"]


def test_the_mle_and_the_likelihood_say_so_too_unless_the_integral_is_exact():
    at = {"Intercept": 0.1, "sd(Intercept|g)": 0.5}
    for family, further in (("bernoulli", {}), ("normal", {"sigma": 0.5})):
        model = build_model(ModelSpec("y ~ 1 + (1 | g)", family=family), Table(DATA))
        for found in (fit_mle(model), likelihood_at(model, at | further)):
            codes = [warning.code for warning in found.warnings]
            assert codes.count("laplace_approximation") == (family == "bernoulli")


def test_aic_is_unreliable_where_the_approximation_is_far_from_the_integral():
    data = {"y": np.tile(DATA["y"], 5), "g": np.repeat(np.arange(200), 2)}
    found = fit_mle(build_model(ModelSpec("y ~ 1 + (1 | g)", family="bernoulli"), Table(data)))
    mean, sd = (each.estimate for each in found.parameters.values())
    z = np.linspace(-10, 10, 2001)
    chances = stats.bernoulli.pmf(PAIRS[..., None], special.expit(mean + sd * z)).prod(axis=1)
    exact = 5 * np.log(np.trapezoid(chances * stats.norm.pdf(z), z)).sum()
    error = 2 * (exact - found.log_likelihood)
    assert f"{error:.2f} too high" in found.warnings[0].message
    for criterion in found.criteria.values():
        assert "laplace_approximation" in [reason.code for reason in criterion.reasons]
