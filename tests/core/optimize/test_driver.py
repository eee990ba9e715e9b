import numpy as np
import pytest
from scipy import optimize, special, stats

from core.errors import InputError

MIXTURE = "y ~ mixture(w, normal(a, s), normal(b, t))"


def estimates(result):
    return np.array([each.estimate for each in result.parameters.values()], float)


@pytest.mark.parametrize(("across", "up"), [(1e-6, 1), (1, 1e-5), (1e5, 1e8)])
@pytest.mark.parametrize(
    ("mean", "curve", "truth", "powers"),
    [
        ("a * exp(-b * x)", lambda x, a, b: a * np.exp(-b * x), [5, 0.4], [-1]),
        ("a * x / (b + x)", lambda x, a, b: a * x / (b + x), [5, 2], [1]),
        ("a * sin(b * x)", lambda x, a, b: a * np.sin(b * x), [2, 1.7], [-1]),
        (
            "a * logistic((x - b) / c)",
            lambda x, a, b, c: a * special.expit((x - b) / c),
            [5, 6, 0.8],
            [1, 1],
        ),
    ],
)
def test_curves_are_found_without_a_start_in_any_units(
    fit, rng, mean, curve, truth, powers, across, up
):
    x = rng.uniform(0, 10, 40)
    y = rng.normal(curve(x, *truth), 0.2)
    best = optimize.curve_fit(curve, x, y, truth, xtol=1e-13, ftol=1e-13)[0]
    names = list("abc"[: len(truth)])
    result = fit(f"y ~ normal({mean}, s)", {"x": x * across, "y": y * up}, parameters=names)
    assert result.converged
    assert not result.warnings
    assert estimates(result)[:-1] == pytest.approx(
        best * [up, *across ** np.array(powers, float)], 1e-5
    )


@pytest.mark.parametrize("family", ["normal", "student_t", "poisson", "negative_binomial", "gamma"])
def test_units_and_origin_change_only_the_coefficients_that_they_should(fit, rng, family):
    x, z = rng.normal(size=(2, 80))
    y = 1 + rng.negative_binomial(2, 1 / (1 + np.exp(1 + 0.5 * x)))
    plain = fit("y ~ x + z", {"x": x, "z": z, "y": y}, family=family)
    moved = fit("y ~ x + z", {"x": 1e6 * x + 1e10, "z": 1e-8 * z, "y": y}, family=family)
    a, b, c, *rest = estimates(plain)
    expected = [a - 1e4 * b, b / 1e6, c * 1e8, *rest]
    assert estimates(moved) == pytest.approx(expected, rel=1e-6, nan_ok=True)
    assert moved.parameters["x"].se == pytest.approx(plain.parameters["x"].se / 1e6, rel=1e-6)
    assert moved.log_likelihood == pytest.approx(plain.log_likelihood, abs=1e-7)


def test_a_restart_leaves_a_local_maximum_and_says_so(fit):
    data = {"y": [-10, -9.9, 3, 20, 20.1, 20.05]}
    local = fit("y ~ cauchy(m, 0.1)", data, {"restarts": 0}, start={"m": -10})
    best = fit("y ~ cauchy(m, 0.1)", data, start={"m": -10})
    assert [*estimates(local), *estimates(best)] == pytest.approx([-9.95, 20.05], abs=0.02)
    assert [warning.code for warning in best.warnings] == ["better_maximum"]


@pytest.mark.parametrize("rates", [(0.1, 3), (3, 0.1)])
def test_the_start_decides_among_equal_maxima(fit, rng, rates):
    x = np.linspace(0, 10, 50)
    y = rng.normal(4 * np.exp(-0.2 * x) + 9 * np.exp(-2 * x), 0.01)
    start = {"a": -1, "k": rates[0], "b": 1, "r": rates[1]}
    model = "y ~ normal(a^2 * exp(-k * x) + b^2 * exp(-r * x), s)"
    found = estimates(fit(model, {"x": x, "y": y}, start=start))[:4]
    assert found == pytest.approx([-2, 0.2, 3, 2] if rates[0] < 1 else [-3, 2, 2, 0.2], rel=0.02)


def test_a_mixture_is_a_fixed_point_of_em_in_order_unless_started_otherwise(fit, rng):
    y = np.concatenate([rng.normal(4, 0.5, 80), rng.normal(0, 1, 120)])
    w, a, s, b, t = estimates(fit(MIXTURE, {"y": y}))
    first, second = w * stats.norm.pdf(y, a, s), (1 - w) * stats.norm.pdf(y, b, t)
    shares = first / (first + second)
    assert [w, a] == pytest.approx([shares.mean(), shares @ y / shares.sum()])
    assert [a, b] == pytest.approx([0, 4], abs=0.3)
    assert estimates(fit(MIXTURE, {"y": y}, start={"a": 3, "b": 1})) == pytest.approx(
        [1 - w, b, t, a, s]
    )


def test_a_subsample_start_reaches_the_same_maximum_despite_a_rare_level(fit, rng):
    x, rare = rng.normal(size=50_000), np.arange(50_000) < 6
    y = np.where(rare, np.arange(50_000) % 2, rng.binomial(1, special.expit(x)))
    result = fit("y ~ x + rare", {"x": x, "rare": 1 * rare, "y": y}, family="bernoulli")
    design = np.array([np.ones(50_000), x, rare])
    assert design @ (y - special.expit(estimates(result) @ design)) == pytest.approx(
        [0] * 3, abs=1e-6
    )


def test_data_that_no_parameter_allows_is_refused_with_its_row(fit):
    with pytest.raises(InputError) as refusal:
        fit("y ~ poisson(k * x)", {"x": [1, 0, 2], "y": [1, 3, 2]}, parameters=["k"])
    assert (refusal.value.code, refusal.value.row) == ("impossible_data", 2)


@pytest.mark.parametrize("seed", range(3))
def test_overlapping_peaks_are_told_apart_without_a_start(fit, seed):
    x = np.arange(1.0, 201)
    peaks = 90 * np.exp(-(((x - 95) / 21) ** 2)) + 65 * np.exp(-(((x - 126) / 17) ** 2))
    y = 80 * np.exp(-0.012 * x) + peaks + np.random.default_rng(seed).normal(0, 2, 200)
    mean = "c * exp(-k * x) + a1 * exp(-((x - m1) / w1)^2) + a2 * exp(-((x - m2) / w2)^2)"
    truth = {"c": 80, "k": 0.012, "a1": 90, "m1": 95, "w1": 21, "a2": 65, "m2": 126, "w2": 17}
    text, data = f"y ~ normal({mean}, sigma)", {"x": x, "y": y}
    led = fit(text, data, {"restarts": 0}, start=truth)
    found = fit(text, data, parameters=list(truth))
    assert found.log_likelihood == pytest.approx(led.log_likelihood, abs=1e-6)


@pytest.mark.parametrize("family", ["gamma", "poisson"])
def test_a_likelihood_that_is_nowhere_finite_is_refused_with_its_row(fit, family):
    with pytest.raises(InputError) as refusal:
        fit("y ~ 0", {"y": [2, 3]}, family=family, link="identity")
    assert (refusal.value.code, refusal.value.row) == ("impossible_data", 1)


@pytest.mark.parametrize(
    "wrong", [{"method": "newton"}, {"tolerance": 0}, {"restarts": -1}, {"max_iterations": 2.5}]
)
def test_a_wrong_option_is_refused_by_name(fit, wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        fit("y ~ 1", {"y": [1, 2, 4]}, optimizer=wrong)


@pytest.mark.parametrize("seed", range(4))
def test_a_rising_curve_is_not_reported_as_its_mirror_image(fit, seed):
    x, noise = np.linspace(0, 8, 15), np.random.default_rng(seed).normal(0, 0.15, 15)
    data = {"x": x, "y": 1 + 2 / (1 + np.exp(4 - x)) + noise}
    found = fit("y ~ normal(c + a * logistic(k * (x - m)), s)", data, parameters=list("ackm"))
    assert found.parameters["k"].estimate > 0


@pytest.mark.parametrize(("far", "slope"), [(-999, 0.2), (999, 0.2), (300, 0.5)])
def test_a_beta_regression_passes_by_a_row_of_high_leverage(fit, rng, far, slope):
    x = rng.normal(size=1000)
    y = rng.beta(500 * special.expit(slope * x), 500 * special.expit(-slope * x))
    x[0], y[0] = far, 0.5

    def loss(p):
        eta = p[0] + p[1] * x
        return -stats.beta.logpdf(y, *np.exp(p[2]) * special.expit([eta, -eta])).sum()

    starts = [[0, 0, 4], [0, slope, 6]]
    least = min(optimize.minimize(loss, each, method="Nelder-Mead").fun for each in starts)
    result = fit("y ~ x", {"x": x, "y": y}, family="beta")
    assert result.converged
    assert result.log_likelihood == pytest.approx(-least, abs=1e-3)


@pytest.mark.parametrize("levels", [3, 40])
@pytest.mark.parametrize("law", ["poisson(exp({}))", "bernoulli(logistic({}))"])
def test_a_statement_fits_calendar_years_as_it_does_their_distances(fit, rng, law, levels):
    x, g = rng.normal(size=2000), rng.integers(levels, size=2000)
    y = 1 * (rng.random(2000) < special.expit(0.4 * x))
    text = "y ~ " + law.format("a[g] + b * x")
    near, far = (
        fit(text, {"x": x + at, "g": g, "y": y}, parameters=["a", "b"]) for at in (0, 2000)
    )
    assert far.converged
    assert far.log_likelihood == pytest.approx(near.log_likelihood, abs=1e-6)
    assert far.parameters["b"].se == pytest.approx(near.parameters["b"].se, rel=1e-5)


def test_heavy_tails_give_up_a_cluster_of_high_leverage(fit, rng):
    x = np.append(rng.normal(size=700), rng.normal(8, 0.3, 130))
    y = np.where(x < 5, x, -3) + rng.normal(0, 0.1, 830)

    def loss(p):
        return -stats.t.logpdf(y, np.exp(p[3]), p[0] + p[1] * x, np.exp(p[2])).sum()

    best = optimize.minimize(loss, [0, 1, -2, 0])
    result = fit("y ~ x", {"x": x, "y": y}, family="student_t")
    assert result.log_likelihood == pytest.approx(-best.fun, abs=1e-3)
