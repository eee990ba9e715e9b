"""A fit to many rows takes shortcuts, which must change no answer and no judgement."""

import gc
import time
import tracemalloc
import weakref

import numpy as np
import pytest
from scipy import special, stats

from core.errors import InputError
from core.evaluation import regularity
from core.kernel import columns, tiles
from core.mle import fit_mle
from core.model import ModelSpec, build_model
from core.optimize.subsample import Subsample
from core.table import Table

ROWS = 100_003


def fit(formula, family, **data):
    return fit_mle(build_model(ModelSpec(formula, family=family), Table(data)))


def doubts(found):
    return [reason.code for reason in found.criteria["aic"].reasons]


@pytest.mark.parametrize("origin", [0, 300, 1e5, 1e7])  # each takes another route to the root
def test_least_squares_keep_their_digits_wherever_the_origin_is(origin):
    rng = np.random.default_rng(0)
    x, z = rng.integers(-500, 500, (2, ROWS)) / 256
    y = x - 2 * z + rng.normal(size=ROWS)
    design = np.column_stack([np.ones(ROWS), x, z])
    slopes, (squares,), *_ = np.linalg.lstsq(design, y)
    errors = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * squares / ROWS)
    found = fit("y ~ x + z", "normal", y=y, x=x + origin, z=z).parameters
    tolerance = 1e-12 * (1 + origin / 100)
    assert [found[name].estimate for name in "xz"] == pytest.approx(slopes[1:], rel=tolerance)
    assert [found[name].se for name in "xz"] == pytest.approx(errors[1:], rel=1e-7)
    assert found["sigma"].estimate == pytest.approx(np.sqrt(squares / ROWS), rel=tolerance)


@pytest.mark.parametrize("origin", [0, 2000])
def test_a_logistic_fit_of_sorted_rows_is_newtons(origin):
    rng = np.random.default_rng(1)
    x = np.sort(rng.normal(size=ROWS))
    y = 1.0 * (rng.random(ROWS) < special.expit(x - 1))
    design, exact = np.column_stack([np.ones(ROWS), x]), np.zeros(2)
    for _ in range(9):
        p = special.expit(design @ exact)
        covariance = np.linalg.inv(design.T * (p * (1 - p)) @ design)
        exact += covariance @ (design.T @ (y - p))
    found = fit("y ~ x", "bernoulli", y=y, x=x + origin)
    assert found.parameters["x"].estimate == pytest.approx(exact[1], rel=1e-10)
    assert found.parameters["x"].se == pytest.approx(np.sqrt(covariance[1, 1]), rel=1e-7)
    assert not doubts(found)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("fault", "expected"),
    [("none", []), ("far row", ["not_gaussian"]), ("wild counts", ["misspecified"])],
)
def test_a_few_rows_among_many_are_judged_as_by_all_rows(fault, expected, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, ROWS))
    y, some = 1.0 * rng.poisson(np.exp(x / 4)), rng.choice(ROWS, 3)
    if fault == "far row":  # a wall at 0, one standard error from the slope of the other rows
        residuals = y - np.exp(x / 4)
        z -= residuals * (z @ residuals + np.sqrt(ROWS)) / (residuals @ residuals)
        z[some[0]], y[some[0]] = 1e6, 0
    elif fault == "wild counts":
        y[some] = 300
    quick = doubts(fit("y ~ x + z", "poisson", y=y, x=x, z=z))
    monkeypatch.setattr(regularity, "stand_in", lambda *_: None)
    assert quick == doubts(fit("y ~ x + z", "poisson", y=y, x=x, z=z)) == expected


@pytest.mark.parametrize(
    "spec",
    [
        ModelSpec("y ~ x", family="student_t"),
        ModelSpec(likelihood="y ~ normal(a * exp(k * x), sigma)", parameters=["a", "k"]),
    ],
)
def test_a_fit_leaves_no_cycle_that_would_keep_its_rows_in_memory(spec):
    x, noise = np.random.default_rng(0).normal(size=(2, ROWS))
    gc.disable()
    try:
        table = Table({"x": x, "y": np.exp(x / 3) + noise})
        model = build_model(spec, table)
        kept = [weakref.ref(each) for each in (table, model.rows, model.weights)]
        assert fit_mle(model).converged
        del table, model
        end = time.monotonic() + 5  # a helper thread lets go of its last task when it next runs
        while any(each() is not None for each in kept) and time.monotonic() < end:
            time.sleep(0.01)
        assert [each() for each in kept] == [None] * 3
    finally:
        gc.enable()


def test_the_slopes_of_many_levels_keep_their_errors_wherever_the_origin_is():
    rng = np.random.default_rng(0)
    x, y = rng.integers(-500, 500, 1500) / 256, rng.integers(12, size=1500)
    near, far = (fit("y ~ x", "categorical", y=y, x=x + origin).parameters for origin in (0, 1e6))
    for name in (name for name in near if name.endswith(":x")):
        assert far[name].se == pytest.approx(near[name].se, rel=1e-7)


@pytest.mark.parametrize("noise", [1, 1e-3])  # a close fit needs a second pass
@pytest.mark.parametrize("intercept", ["1", "0"])
def test_a_cubic_in_calendar_years_keeps_its_digits(noise, intercept):
    rng = np.random.default_rng(0)
    t, g = 1.0 * rng.integers(-30, 31, ROWS), rng.integers(3, size=ROWS)
    y = 1e-4 * t**3 - 0.01 * t**2 + g + noise * rng.normal(size=ROWS)
    design = np.column_stack([t**3, t**2, t, g == 0, g == 1, g == 2])
    slopes, (squares,), *_ = np.linalg.lstsq(design, y)
    found = fit(f"y ~ {intercept} + C(g) + x + x^2 + x^3", "normal", y=y, x=t + 1990, g=g)
    cubic, error = found.parameters["I(x^3)"], np.linalg.norm(np.linalg.pinv(design)[0])
    assert cubic.estimate == pytest.approx(slopes[0], rel=1e-8, abs=0)
    assert cubic.se == pytest.approx(error * np.sqrt(squares / ROWS), rel=1e-6, abs=0)


@pytest.mark.parametrize("family", ["normal", "poisson"])
def test_neither_the_cores_nor_a_copy_of_the_design_change_a_digit(family, monkeypatch):
    rng = np.random.default_rng(2)
    x, z = rng.normal(size=(2, 3 * ROWS))
    data = {"y": rng.poisson(np.exp(x / 4)), "x": x, "z": z, "g": rng.integers(4, size=len(x))}
    gathered = fit("y ~ x * C(g) + z", family, **data)
    monkeypatch.setattr(columns, "_MOST_PASSES", -1)
    monkeypatch.setattr(tiles, "cores", lambda: 1)
    copied = fit("y ~ x * C(g) + z", family, **data)
    assert (gathered.parameters, gathered.covariance) == (copied.parameters, copied.covariance)
    assert gathered.criteria["aic"].se == copied.criteria["aic"].se


def test_each_rows_loss_comes_with_the_test_of_regularity():
    rng = np.random.default_rng(3)
    x, t, w = rng.normal(size=ROWS), rng.normal(size=ROWS), rng.integers(1, 4, ROWS)
    y = x + t + rng.normal(size=ROWS)
    table = Table({"y": y, "x": x, "t": t, "w": w})
    found = fit_mle(build_model(ModelSpec("y ~ x + offset(t)", weights="w"), table))
    a, b, sigma = (each.estimate for each in found.parameters.values())
    losses = -2 * stats.norm.logpdf(y, a + b * x + t, sigma)
    assert found.regularity.by_row is not None
    assert np.allclose(found.criteria["aic"].pointwise, losses + 6 / w.sum(), rtol=1e-12)


def test_a_fit_makes_no_copy_of_a_long_design(monkeypatch):
    monkeypatch.setattr(tiles, "cores", lambda: 1)
    values = np.random.default_rng(4).normal(size=(41, 3 * ROWS))
    tracemalloc.start()
    try:
        fit("y ~ .", "normal", y=values[0], **{f"x{j}": values[j] for j in range(1, 41)})
        assert tracemalloc.get_traced_memory()[1] < values.nbytes / 2
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("family", ["bernoulli", "poisson"])
def test_a_few_separated_rows_among_many_are_found(family):
    rng = np.random.default_rng(5)
    x, rare = rng.normal(size=ROWS), np.arange(ROWS) % 50_000 == 7
    y = (rng.random(ROWS) < special.expit(x)) * 1.0 * ~rare
    found = fit("y ~ x + rare", family, y=y, x=x, rare=1.0 * rare)
    assert found.parameters["rare"].se is None
    assert found.warnings


def test_known_sums_take_most_of_the_error_out_of_a_subsample():
    rng = np.random.default_rng(6)
    x, z = rng.normal(size=(2, ROWS))
    table = Table({"y": 1.0 * (rng.random(ROWS) < special.expit(x / 2)), "x": x, "z": z + 50})
    model = build_model(ModelSpec("y ~ x + z", family="bernoulli"), table)
    theta, basis, few = np.array([0, 0.5, 0]), model.basis, Subsample.of(model.rows, True)
    whole, part = (each.expand(theta, basis) for each in (model.rows, few.rows))
    gaps = (whole.gradient - part.gradient) @ basis, whole.hessian - part.hessian
    for gap, found in zip(gaps, few.error(model.rows, theta, basis), strict=True):
        assert np.linalg.norm(found - gap) < 0.3 * np.linalg.norm(gap)


@pytest.mark.parametrize("cell", [0.5, np.nan, np.inf, 1e200])
@pytest.mark.parametrize("column", ["y", "z"])
def test_one_cell_among_many_counts_whether_or_not_its_column_was_read_before(column, cell):
    data = dict(zip("yxz", np.random.default_rng(7).normal(size=(3, ROWS)), strict=True))
    data[column][-2] = cell

    def outcome(*read):
        try:
            table = Table(data)
            for name in read:
                table[name]
            found = fit_mle(build_model(ModelSpec("y ~ x + z"), table))
        except InputError as error:
            return error.row
        return found.n, found.parameters

    found = outcome()
    assert found == outcome("x", "z")
    assert found == ROWS - 1 if cell > 1 else found[0] == ROWS - np.isnan(cell)
