"""Curves whose priors leave room for a plateau, against quadrature."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq

from core.evaluate import evaluate
from core.model import ModelSpec, build_model
from core.posterior import sample_posterior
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


@pytest.mark.parametrize(("errors", "share"), [("normal", 0.0003), ("all but normal", 0.003)])
def test_a_far_plateau_counts_in_wbic_and_its_error(errors, share):
    model, mass, deviances = faint_bump(errors, share, 1 / np.log(len(X)))
    found = [evaluate(model, ["wbic"], seed=seed).criteria["wbic"] for seed in range(8)]
    scores = [(each.deviance - mass @ deviances) / each.mcse for each in found]
    assert np.square(scores).sum() < stats.chi2.isf(1e-4, len(scores))
