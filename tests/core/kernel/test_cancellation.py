"""Moving a predictor's origin changes no likelihood."""

import numpy as np
import pytest

from core.kernel.cancellation import cancels
from core.kernel.predictor import Predictor
from core.mle import fit_mle
from core.model import ModelSpec, build_model
from core.table import Table

EPOCH = 1.7e9


@pytest.mark.parametrize(
    ("spec", "rows", "seconds"),
    [
        (ModelSpec("y ~ t", family="poisson"), 100_003, 10),
        (ModelSpec("size ~ t", family="gamma"), 30_000, 10),
        (ModelSpec("y ~ t"), 50_000, 1),
        (ModelSpec("y ~ g + g:t", family="poisson"), 30_000, 10),
        (ModelSpec("y ~ t + I(t^2)", family="poisson"), 30_000, 100_000),
        (ModelSpec("y ~ t", family="poisson", weights="w"), 30_000, 10),
        (ModelSpec(likelihood="y ~ poisson(exp(a + b * t))", parameters=["a", "b"]), 30_000, 10),
    ],
)
def test_unix_times_fit_as_the_seconds_since_the_first_do(spec, rows, seconds):
    rng = np.random.default_rng(0)
    times = EPOCH + seconds * rng.random(rows)
    mean = np.exp(0.3 + (times - EPOCH) / seconds)
    data = {"y": rng.poisson(mean), "size": rng.gamma(3, mean / 3), "w": rng.integers(1, 3, rows)}
    data["g"] = rng.random(rows) < 0.5
    far, near = (fit_mle(build_model(spec, Table(data | {"t": t}))) for t in (times, times - EPOCH))
    assert far.converged
    assert far.log_likelihood == pytest.approx(near.log_likelihood, abs=5e-5)


@pytest.mark.parametrize("formula", ["y ~ t", "y ~ g + g:t", "y ~ t + I(2 * t)"])
def test_a_normal_regression_on_unix_times_keeps_its_digits_in_a_few_rows(formula):
    rng, rows = np.random.default_rng(0), 50_000
    times, g = EPOCH + rng.random(rows), rng.random(rows) < 0.5
    y = times - EPOCH + rng.normal(size=rows)
    model = build_model(ModelSpec(formula), Table({"y": y, "t": times, "g": g}))
    assert max(part.rows for part in model.likelihood.parts) < 10
    design = np.column_stack([np.ones(rows), times - EPOCH])
    design = np.hstack([design, design * g[:, None]]) if "g" in formula else design
    sd = np.sqrt(np.linalg.lstsq(design, y)[1] / rows)
    expected = -rows * (np.log(2 * np.pi * sd**2) + 1) / 2
    assert fit_mle(model).log_likelihood == pytest.approx(expected.item(), abs=1e-6)


def test_ordinary_columns_keep_their_sufficient_statistics():
    rng, rows = np.random.default_rng(0), 10**5
    years, rare = rng.integers(1990, 2020, rows), np.arange(rows) == 5
    over_a_year = EPOCH + 3e7 * rng.random(rows)
    matrix = np.array([np.ones(rows), years, 2 * years, rare, over_a_year])
    assert not cancels(Predictor(rows, np.arange(5), matrix))
