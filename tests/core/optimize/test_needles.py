"""A narrow, tall maximum beside a broad one is found without a start."""

import numpy as np
import pytest
from scipy import optimize, stats

from core.model import ModelSpec, build_model
from core.optimize.leads import by_chance, stretches
from core.optimize.problem import Problem
from core.optimize.regression import Regression
from core.table import Table


def bell(x, a, m, w):
    return a * np.exp(-(((x - m) / w) ** 2))


def wave(x, a, f, p):
    return a * np.sin(f * x + p)


CURVES = {  # the mean as text and as a function, a broad feature, and a narrow one that beats it
    "line": ("a * exp(-((x - m) / w)^2)", bell, [1.5, 30, 5], [7, 77, 0.3]),
    "dip": ("a * exp(-((x - m) / w)^2)", bell, [1.5, 30, 5], [-9, 77, 0.3]),
    "line in logs": (
        "a * exp(-w * (log(x) - m)^2)",
        lambda x, a, m, w: a * np.exp(-w * (np.log(x) - m) ** 2),
        [1.5, 3, 25],
        [7, 4.4, 6e4],
    ),
    "frequency": ("a * sin(m * x + w)", wave, [0.35, 0.2, 1], [0.5, 23.1, 2]),
    "period": (
        "a * sin(6.283 * (x - w) / m)",
        lambda x, a, m, w: wave(x - w, a, 6.283 / m, 0),
        [0.35, 40, 1],
        [0.5, 0.31, 0.1],
    ),
    "hinge": (
        "a * (x > m) * (x - m) + w",
        lambda x, a, m, w: a * np.maximum(x - m, 0) + w,
        [-0.005, 40, 0],
        [12, 99.4, 0],
    ),
}


def log_likelihood(residuals):
    return stats.norm.logpdf(residuals, 0, np.sqrt(np.mean(residuals**2))).sum()


@pytest.mark.parametrize("name", CURVES)
def test_a_curve_takes_its_sharpest_feature(fit, rng, name):
    mean, curve, broad, narrow = CURVES[name]
    x = rng.uniform(1, 100, 1200)
    y = rng.normal(curve(x, *broad) + curve(x, *narrow), 0.5)
    lesser, top = (
        log_likelihood(y - curve(x, *optimize.curve_fit(curve, x, y, start)[0]))
        for start in (broad, narrow)
    )
    assert top > lesser + 5
    found = fit(f"y ~ normal({mean}, s)", {"x": x, "y": y}, parameters=list("amw"))
    assert found.log_likelihood == pytest.approx(top, abs=0.01)


def test_a_faint_curve_is_searched_for_the_peaks_that_noise_makes(fit, rng):
    halves = np.linspace(-12, 12, 4001)[:, None]
    for _ in range(20):
        x = rng.uniform(0.05, 10, 20)
        y = rng.normal(x / (3 + x), 1)
        shapes = x / (halves + x)
        left = y - shapes * (shapes @ y / np.square(shapes).sum(axis=1))[:, None]
        top = log_likelihood(left[np.square(left).sum(axis=1).argmin()])
        found = fit("y ~ normal(a * x / (k + x), s)", {"x": x, "y": y}, parameters=["a", "k"])
        assert found.log_likelihood > top - 0.01


def test_a_line_between_the_rows_of_a_subsample_is_found(fit, rng):
    x = np.arange(50_000.0)
    y = rng.normal(bell(x, 0.3, 9000, 2000) + bell(x, 12, 40_012, 3), 1)
    top = log_likelihood(y - bell(x, *optimize.curve_fit(bell, x, y, [12, 40_012, 3])[0]))
    found = fit(f"y ~ normal({CURVES['line'][0]}, s)", {"x": x, "y": y}, parameters=list("amw"))
    assert found.log_likelihood == pytest.approx(top, abs=0.01)


def test_heavy_tails_close_in_on_a_tight_minority(fit, rng):
    x = rng.normal(size=400)
    y = np.where(np.arange(400) < 180, rng.normal(1 + x, 0.005), rng.normal(-x, 1))

    def loss(p):
        return -stats.t.logpdf(y, np.exp(p[3]), p[0] + p[1] * x, np.exp(p[2])).sum()

    broad, tight = (optimize.minimize(loss, p).fun for p in ([0, 0, 0, 2], [1, 1, -5, -1]))
    assert tight < broad - 5
    found = fit("y ~ x", {"x": x, "y": y}, family="student_t")
    assert found.log_likelihood == pytest.approx(-tight, abs=0.01)


def test_a_component_closes_in_on_a_tight_cluster(fit, rng):
    y = np.concatenate([rng.normal(0, 1, 400), rng.normal(3, 1, 400), rng.normal(2.2, 0.005, 40)])

    def loss(p):
        parts = stats.norm.pdf(y[:, None], p[:2], np.exp(p[2:4]))
        return -np.log(parts @ [1, np.exp(p[4])] / (1 + np.exp(p[4]))).sum()

    starts = [0, 3, 0, 0, 0], [1.5, 2.2, 0.6, -5, -3]
    broad, tight = (optimize.minimize(loss, p).fun for p in starts)
    assert tight < broad - 5
    assert fit("y ~ 1", {"y": y}, components=2).log_likelihood == pytest.approx(-tight, abs=0.01)


def test_noise_seldom_gives_a_lead(rng):
    x, weights = rng.random(500), np.ones(500)
    leads = [stretches(x, rng.normal(size=500), weights, by_chance(500)) for _ in range(100)]
    assert sum(map(bool, leads)) <= 15


@pytest.mark.parametrize("seed", range(4))
def test_an_outlier_does_not_take_the_peak_of_a_curve_with_heavy_tails(fit, seed):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.uniform(0, 10, 45))
    y = 3 * np.exp(-(((x - 4.7) / 1.4) ** 2)) + rng.normal(0, 0.2, 45)
    y[rng.integers(45)] += 40
    text = "y ~ student_t(4, a * exp(-((x - m) / w)^2) + c, s)"
    found = fit(text, {"x": x, "y": y}, parameters=list("amwc"))

    def loss(p):
        return -stats.t.logpdf(y, 4, p[0] * np.exp(-(((x - p[1]) / p[2]) ** 2)) + p[3], p[4]).sum()

    best = optimize.minimize(loss, [3, 4.7, 1.4, 0, 0.2], method="Nelder-Mead")
    assert found.log_likelihood > -best.fun - 1e-6


def test_a_column_that_underflows_counts_for_nothing(rng):
    x, y = np.linspace(0, 1, 30), rng.normal(5, 1, 30)
    spec = ModelSpec(likelihood="y ~ normal(a * exp(-x - m) + c, s)", parameters=list("amc"))
    problem = Problem(build_model(spec, Table({"x": x, "y": y})))
    point = np.where(np.array(problem.model.names) == "m", 400.0, problem.start)
    regression, level = Regression.of(problem), stats.norm.logpdf(y, y.mean(), y.std()).sum()
    fits = np.vstack([regression.solve(point[None])[0], regression.refine(point[None])])
    assert problem.height(fits) == pytest.approx(level)


@pytest.mark.parametrize("seed", range(8))
def test_each_of_three_steps_gets_a_unit(fit, seed):
    rng, heights = np.random.default_rng(seed), np.array([1, -2, 1])
    x, slopes, places = rng.uniform(0, 0.1, 60), np.array([200, 210, 300]), [0.013, 0.05, 0.084]
    mean = np.tanh(slopes * (x[:, None] - places)) @ heights
    y = rng.normal(mean, 0.02)
    units = " + ".join(f"a{k} * tanh(b{k} * x + c{k})" for k in range(3))
    names = ["c", *(f"{letter}{k}" for k in range(3) for letter in "abc")]
    found = fit(f"y ~ normal(c + {units}, s)", {"x": x, "y": y}, parameters=names)
    assert found.log_likelihood > stats.norm.logpdf(y, mean, 0.02).sum()
