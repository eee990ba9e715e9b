import numpy as np
import pytest
from scipy import optimize, special, stats

from core.model import ModelSpec, build_model
from core.table import Table

X = np.arange(1.0, 13)
NOISE = np.cos(7 * X)
GROUPS = np.repeat(list("abc"), 4)


def summary(result):
    unknown = [name for name, each in result.parameters.items() if each.estimate is None]
    for name in unknown:
        assert any(f"'{name}'" in warning.message for warning in result.warnings)
    return result.warnings[0].code, unknown, result.converged


def least_squares(y, *columns):
    residuals = y - np.column_stack(columns) @ np.linalg.lstsq(np.column_stack(columns), y)[0]
    return stats.norm.logpdf(residuals, 0, np.sqrt(np.mean(residuals**2))).sum()


@pytest.mark.parametrize(
    ("family", "link", "y"),
    [
        ("bernoulli", "logit", X > 6),
        ("bernoulli", "probit", X > 6),
        ("bernoulli", "cloglog", X > 6),
        ("ordinal", "logit", (X - 1) // 4),
        ("categorical", "logit", (X - 1) // 4),
    ],
)
def test_complete_separation_leaves_no_estimate_and_no_criterion(fit, family, link, y):
    result = fit("y ~ x", {"x": X + 2000, "y": 1 * y}, family=family, link=link)
    assert summary(result) == ("separation", list(result.parameters), False)
    assert result.log_likelihood is result.criteria["aic"].deviance is None
    assert result.criteria["bic"].reasons[0].code == "separation"


def test_partial_separation_keeps_the_other_estimates(fit):
    y = [1, 1, 1, 0, 0, 0, 0, 0, 1, 0, 1, 0]
    result = fit("y ~ g", {"g": GROUPS, "y": y}, family="bernoulli")
    assert summary(result) == ("separation", ["g[T.b]"], False)
    intercept = result.parameters["Intercept"]
    assert [intercept.estimate, intercept.se] == pytest.approx([np.log(3), np.sqrt(1 / 3 + 1)])


def test_a_level_of_zero_counts_keeps_the_supremum(fit):
    y = np.array([1, 2, 3, 2, 0, 0, 0, 0, 5, 4, 6, 5])
    result = fit("y ~ g", {"g": GROUPS, "y": y}, family="poisson")
    assert summary(result) == ("infinite_estimate", ["g[T.b]"], False)
    assert result.log_likelihood == pytest.approx(
        stats.poisson.logpmf(y, np.repeat([2, 0, 5], 4)).sum()
    )


def test_a_curve_that_never_bends_has_no_finite_estimate(fit):
    y, positive = X + 0.03 * X**2, [0, None]
    result = fit(
        "y ~ normal(v * x / (k + x), s)", {"x": X, "y": y}, bounds=dict.fromkeys("vk", positive)
    )
    assert summary(result) == ("infinite_estimate", ["v", "k"], False)
    assert result.log_likelihood == pytest.approx(least_squares(y, X))


@pytest.mark.parametrize(
    ("slope", "code"),
    [("a * b", "flat_direction"), ("a * exp(b)", "flat_direction"), ("a + b", "collinear")],
)
def test_a_flat_direction_keeps_what_is_identified(fit, slope, code):
    y, derived = 2 * X + NOISE, {"slope": slope, "gap": "a - b"}
    model = f"y ~ normal(({slope}) * x + c, s)"
    result = fit(model, {"x": X, "y": y}, parameters=list("abc"), derived=derived)
    assert summary(result) == (code, ["a", "b"], True)
    assert result.log_likelihood == pytest.approx(least_squares(y, X, X**0))
    line = stats.linregress(X, y)
    assert result.derived["slope"].estimate == pytest.approx(line.slope)
    assert result.derived["slope"].se == pytest.approx(line.stderr * np.sqrt(10 / 12))
    assert result.derived["gap"].estimate is None
    assert not result.criteria["aic"].reliable


def test_a_formula_drops_a_collinear_column(fit):
    result = fit("y ~ x + z", {"x": X, "z": 3 * X - 1, "y": X + NOISE})
    assert summary(result) == ("collinear", ["z"], True)
    assert result.criteria["aic"].deviance == pytest.approx(
        6 - 2 * least_squares(X + NOISE, X, X**0)
    )


def test_a_dispersion_at_infinity_reaches_the_poisson(fit):
    y = np.array([3, 4, 5, 4, 3, 5, 4, 4])
    result = fit("y ~ 1", {"y": y}, family="negative_binomial")
    assert summary(result) == ("boundary", ["phi"], True)
    assert result.log_likelihood == pytest.approx(stats.poisson.logpmf(y, 4).sum(), abs=1e-8)
    lower, upper = result.parameters["phi"].interval
    drop = result.log_likelihood - stats.nbinom.logpmf(y, lower, lower / (lower + 4)).sum()
    assert upper is None
    assert 2 * drop == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-5)


@pytest.mark.parametrize("seed", [3, 4, 6])
def test_rounding_is_no_curvature_far_along_a_range(fit, seed):
    """With censored rows, the derivatives by nu are differences, and far out they are noise."""
    rng = np.random.default_rng(seed)
    data = {f"x{i}": x for i, x in enumerate(rng.normal(size=(5, 16)))}
    data |= {"y": (y := rng.uniform(size=16)).clip(max=0.7), "c": y > 0.7}
    result = fit("y ~ .", data, interval="wald", family="student_t", censored="c")
    assert summary(result) == ("boundary", ["nu"], True)
    limit = fit("y ~ .", data, censored="c")
    assert result.log_likelihood == pytest.approx(limit.log_likelihood, abs=1e-6)


def test_light_tails_bound_nu_from_below(fit, rng):
    y = rng.uniform(size=60)
    result = fit("y ~ 1", {"y": y}, family="student_t")
    assert summary(result) == ("boundary", ["nu"], True)
    lowest = result.parameters["nu"].interval[0]
    drop = result.log_likelihood - stats.t.logpdf(y, *stats.t.fit(y, fdf=lowest)).sum()
    assert 2 * drop == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-4)


def test_a_group_sd_of_zero_reaches_the_plain_regression(fit):
    y = np.tile([1.0, 4, 2, 7], 3) + 0.01 * NOISE
    result = fit("y ~ 1 + (1 | g)", {"g": GROUPS, "y": y})
    assert summary(result) == ("boundary", [], True)
    assert result.parameters["sd(Intercept|g)"].estimate == 0
    assert result.log_likelihood == pytest.approx(least_squares(y, X**0))


def test_effects_that_vanish_have_no_correlation(fit):
    data = {"g": GROUPS, "x": np.tile(X[:4], 3), "y": np.tile([1.0, 4, 2, 7], 3) + 0.01 * NOISE}
    result = fit("y ~ x + (1 + x | g)", data, interval="wald")
    assert summary(result) == ("flat_direction", ["cor(Intercept,x|g)"], True)
    assert result.log_likelihood == pytest.approx(least_squares(data["y"], X**0, data["x"]))


def test_a_start_on_a_bound_does_not_hide_an_interior_maximum(fit):
    data, start = {"x": X, "y": 2 * X + NOISE}, {"b": 1e-200}
    result = fit(
        "y ~ normal(b * x, 1)", data, {"restarts": 0}, start=start, bounds={"b": [0, None]}
    )
    assert result.parameters["b"].estimate == pytest.approx(X @ data["y"] / (X @ X))


@pytest.mark.parametrize("x", [X, X / 7, np.arange(300.0)])
def test_a_perfect_fit_is_unbounded_but_determines_the_mean(fit, x):
    result = fit("y ~ x", {"x": x, "y": 3 + 2 * x})
    assert summary(result) == ("unbounded_likelihood", ["sigma"], False)
    assert result.parameters["x"].estimate == pytest.approx(2)
    assert result.log_likelihood is None


@pytest.mark.parametrize("text", ["k * y", "log(k) * y"])
def test_a_likelihood_that_only_rises_is_unbounded(fit, text):
    assert summary(fit(text, {"y": X}, parameters=["k"])) == ("unbounded_likelihood", ["k"], False)


def test_a_component_that_collapses_is_named(fit):
    y = [-1.5, -0.8, -0.4, 0.1, 0.3, 0.6, 1.0, 1.7, 9]
    result = fit("y ~ mixture(w, normal(a, s), normal(b, t))", {"y": y})
    assert result.warnings[0].code == "component_collapse"
    assert not result.criteria["aic"].reliable


def test_a_spare_component_keeps_the_maximum(fit):
    result = fit("y ~ mixture(w, normal(a, 1), normal(b, 1))", {"y": NOISE})
    assert result.warnings[0].code == "flat_direction"
    assert result.log_likelihood == pytest.approx(stats.norm.logpdf(NOISE, NOISE.mean()).sum())


def test_a_support_that_depends_on_parameters(fit):
    y = np.array([0.4, 2.7, 1.9, 3.6, 0.8])
    top = fit("y ~ uniform(0, top)", {"y": y}).parameters["top"]
    assert (top.estimate, top.se) == (3.6, None)
    assert top.interval == pytest.approx((3.6, 3.6 * np.exp(stats.chi2.ppf(0.95, 1) / 10)))
    result = fit("y ~ uniform(m - h, m + h)", {"y": y}, parameters=["m", "h"])
    assert summary(result) == ("boundary", [], True)
    assert [each.estimate for each in result.parameters.values()] == pytest.approx([2, 1.6])


def test_laplace_regression_solves_the_linear_programme(fit, rng):
    x, z = rng.normal(size=(2, 51))
    y, design = 1 + 2 * x + rng.laplace(size=51), np.column_stack([x**0, x, z])
    data = {"x": x, "z": z, "y": y}
    result = fit("y ~ laplace(a + b * x + c * z, s)", data, parameters=list("abc"))
    dual = optimize.linprog(-y, A_eq=design.T, b_eq=np.zeros(3), bounds=(-1, 1))
    expected = [*-dual.eqlin.marginals, -dual.fun / 51]
    assert summary(result) == ("non_smooth", [], True)
    assert [each.estimate for each in result.parameters.values()] == pytest.approx(
        expected, abs=1e-6
    )
    assert result.parameters["s"].se == pytest.approx(expected[-1] / np.sqrt(51), rel=1e-5)


@pytest.mark.parametrize("shift", [0.5, 1, 3])
def test_a_change_point_matches_trying_every_place(fit, rng, shift):
    x = np.arange(1900.0, 1980)
    y = rng.normal(shift * (x > 1927))
    result = fit("y ~ normal(a + d * (x > c), s)", {"x": x, "y": y}, parameters=list("adc"))
    assert summary(result) == ("non_smooth", [], True)
    assert result.log_likelihood == pytest.approx(max(least_squares(y, x**0, x > c) for c in x))


@pytest.mark.parametrize(
    ("predictor", "names"), [("k * (x - m)", "km"), ("(x - m) / s", "ms"), ("a + b * x", "ab")]
)
@pytest.mark.parametrize("x", [[1, 2, 3, 4, 5, 6], [1, 2, 3, 3, 4, 5]])
def test_separation_is_named_however_the_predictor_is_written(fit, predictor, names, x):
    data = {"x": x, "y": [0, 0, 0, 1, 1, 1]}
    found = fit(f"y ~ bernoulli(logistic({predictor}))", data, parameters=list(names))
    assert [each.code for each in found.warnings] == ["separation"]
    assert not found.converged
    assert all(each.se is None for each in found.parameters.values())


def test_certain_outcomes_do_not_make_a_flat_direction_separation(fit):
    data = {"x": [-90, -2, -1, -1, 1, 1, 2, 90], "y": [0, 0, 1, 0, 0, 1, 1, 1]}
    found = fit("y ~ bernoulli(logistic(a * b * x))", data, parameters=["a", "b"])
    assert [each.code for each in found.warnings] == ["flat_direction"]


@pytest.mark.parametrize("seed", range(4))
def test_a_curve_that_is_best_as_a_line_has_no_height(fit, seed):
    x = np.linspace(-2, 2, 50)
    y = 0.05 * x**3 + np.random.default_rng(seed).normal(0, 0.01, 50)
    found = fit("y ~ normal(a * tanh(b * x), 1)", {"x": x, "y": y}, parameters=["a", "b"])
    assert found.parameters["a"].estimate is None
    squares = y @ y - (x @ y) ** 2 / (x @ x)
    assert found.log_likelihood == pytest.approx(-squares / 2 - 25 * np.log(2 * np.pi), abs=1e-5)


@pytest.mark.parametrize(("rate", "weight"), [(3, 1e11), (3, 1e12), (1e11, 1), (1e12, 1)])
def test_a_maximum_is_found_where_values_round_too_coarsely_to_show_it(fit, rng, rate, weight):
    group = rng.random(3000) < 0.4
    y = rng.poisson(rate * (1 + group))
    data = {"x": 1.0 * group, "y": y, "w": np.full(3000, weight)}
    result = fit("y ~ x", data, family="poisson", weights="w")
    slope, se = result.parameters["x"], np.sqrt((1 / y[group].sum() + 1 / y[~group].sum()) / weight)
    assert result.converged
    assert slope.se == pytest.approx(se, rel=1e-6, abs=0)
    assert abs(slope.estimate - np.log(y[group].mean() / y[~group].mean())) < 1e-3 * se


def test_rare_events_in_very_many_trials_keep_their_digits(rng):
    x = rng.normal(size=5000)
    p = special.expit(x - 27)
    y = rng.binomial(10**12, p)
    spec = ModelSpec("y ~ x", family="binomial", trials=1e12)
    values = build_model(spec, Table({"x": x, "y": y})).likelihood.value(
        np.array([[-27.0, 1], [-27.01, 1]])
    )
    change = 0.01 * y.sum() + 1e12 * (np.log1p(np.exp(x - 27.01)) - np.log1p(np.exp(x - 27))).sum()
    assert values[0] - values[1] == pytest.approx(change, abs=1e-6)


@pytest.mark.parametrize("family", ["normal", "lognormal"])
@pytest.mark.parametrize("seed", range(12))
def test_a_scale_that_vanishes_in_a_few_rows_is_no_flat_direction(fit, family, seed):
    """Six coefficients fit half of the rows exactly, and their sigma can fall to 0. That outweighs
    what the other half loses, so the only sound answer beside 'unbounded' is a local maximum."""
    x, *others, y = np.random.default_rng(seed).normal(size=(6, 12))
    data = {"y": np.exp(y), "x": x} | dict(zip("abcd", others, strict=True))
    result = fit("y ~ .", data, family=family, formulas={"sigma": "~ x + a"})
    if result.converged:
        assert all(each.se for each in result.parameters.values())
    else:
        assert (result.warnings[0].code, result.log_likelihood) == ("unbounded_likelihood", None)


def test_a_spike_on_some_rows_leaves_no_estimate(fit, rng):
    """Student's t gives up the rows that it cannot fit exactly, and any four others would do."""
    data = dict(zip("yabc", rng.normal(size=(4, 6)), strict=True))
    result = fit("y ~ .", data, {"restarts": 0}, family="student_t", bounds={"nu": [0.5, 1]})
    assert result.warnings[0].code == "unbounded_likelihood"
    assert all(each.estimate is None for each in result.parameters.values())


def test_scales_of_very_different_sizes_are_no_spike(fit, rng):
    sds = np.repeat([1e-9, 1e-4, 1], 4)
    y = rng.normal(1, sds)
    result = fit("y ~ g", {"y": y, "g": GROUPS}, formulas={"sigma": "~ g"})
    expected = sum(least_squares(each, np.ones(4)) for each in y.reshape(3, 4))
    assert result.log_likelihood == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("weight", [1e4, 1e6, 1e8])
@pytest.mark.parametrize("seed", range(4))
def test_a_few_heavy_rows_do_not_keep_a_fit_from_its_maximum(fit, weight, seed):
    rng, rows = np.random.default_rng(seed), 40
    design = np.column_stack([np.ones(rows), rng.normal(size=(rows, 5))])
    y = np.concatenate([[1, 1, 3, 3, 1], np.arange(rows - 5) % 4])
    weights = np.where(np.arange(rows) < 5, weight, 1)
    data = {"y": y, "w": weights} | dict(zip("abcde", design.T[1:], strict=True))
    result = fit("y ~ .", data, family="categorical", weights="w")
    assert result.converged
    # The likelihood is concave, so its maximum is where the score vanishes.
    estimates = np.reshape([each.estimate for each in result.parameters.values()], (3, 6))
    logs = special.log_softmax(design @ np.vstack([np.zeros(6), estimates]).T, axis=1)
    assert (design.T * weights) @ (np.eye(4)[y] - np.exp(logs)) == pytest.approx(0, abs=1e-3)
    assert result.log_likelihood == pytest.approx(logs[np.arange(rows), y] @ weights, abs=1e-5)
    assert result.iterations < 100


def test_a_scale_that_can_vanish_does_not_hide_a_sound_maximum(fit):
    x, u, noise = np.random.default_rng(33).normal(size=(3, 10))
    y, design = x + noise, np.column_stack([x**0, x, u])
    result = fit("y ~ x + u", {"x": x, "u": u, "y": y}, formulas={"sigma": "~ x + u"})
    assert (result.converged, result.warnings[0].code) == (True, "unbounded_likelihood")
    local = optimize.minimize(
        lambda b: -stats.norm.logpdf(y, design @ b[:3], np.exp(design @ b[3:])).sum(),
        [each.estimate + each.se / 100 for each in result.parameters.values()],
    )
    assert result.log_likelihood == pytest.approx(-local.fun)


@pytest.mark.parametrize("weight", [1e8, 1e11])
@pytest.mark.parametrize("seed", range(4))
def test_a_few_heavy_rows_leave_a_gamma_shape_finite(fit, seed, weight):
    """The line passes through the two heavy rows, and the shape is 1 over the mean deviance."""
    rng = np.random.default_rng(seed)
    x, w = np.append([-2, 2], rng.normal(size=28)), np.append([weight] * 2, np.ones(28))
    y = rng.gamma(3, np.exp(x))
    result = fit("y ~ x", {"x": x, "y": y, "w": w}, family="gamma", weights="w")
    logs = np.log(y) - np.polyval(np.polyfit(x[:2], np.log(y[:2]), 1), x)
    shape = w.sum() / (2 * (np.expm1(logs) - logs).sum())
    assert result.parameters["shape"].estimate == pytest.approx(shape, rel=3e-3)
    assert {each.code for each in result.warnings} <= {"not_converged"}
