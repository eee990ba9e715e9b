import numpy as np
import pytest
from scipy import optimize, special, stats

from benchmarks.coverage import CASES, coverage
from core.evaluate import evaluate
from core.mle import fit_mle
from core.model import ModelSpec, build_model
from core.optimize.options import OptimizerOptions
from core.table import Table

DROP = stats.chi2.ppf(0.95, 1) / 2


def test_normal_errors_get_exact_intervals_and_criteria(fit, rng):
    x = rng.normal(size=9)
    y = rng.normal(x)
    result, line = fit("y ~ x", {"x": x, "y": y}), stats.linregress(x, y)
    residuals = y - line.intercept - line.slope * x
    squares = residuals @ residuals
    assert result.parameters["x"].interval == pytest.approx(
        stats.t.interval(0.95, 7, line.slope, line.stderr)
    )
    assert result.parameters["sigma"].interval == pytest.approx(
        np.sqrt(squares / stats.chi2.ppf([0.975, 0.025], 7))
    )
    rows = -2 * stats.norm.logpdf(residuals, 0, np.sqrt(squares / 9))
    aic, bic = result.criteria["aic"], result.criteria["bic"]
    assert [aic.deviance, aic.se] == pytest.approx([rows.sum() + 6, 3 * rows.std(ddof=1)])
    assert bic.watanabe == pytest.approx(rows.sum() / 2 + 1.5 * np.log(9))


def test_a_wald_interval_stays_inside_the_range(fit):
    p = fit("y ~ binomial(20, p)", {"y": [1]}).parameters["p"]
    assert p.interval == pytest.approx(
        (0, 0.05 + stats.norm.ppf(0.975) * np.sqrt(0.05 * 0.95 / 20))
    )


def test_a_boundary_gets_a_profile_interval(fit):
    result = fit("y ~ binomial(15, p)", {"y": [15]}, derived={"q": "1 - p"})
    lower = np.exp(-DROP / 15)
    assert (result.parameters["p"].estimate, result.parameters["p"].se) == (1, None)
    assert result.parameters["p"].interval == pytest.approx((lower, 1))
    assert result.derived["q"].interval == pytest.approx((0, 1 - lower), abs=1e-6)


def test_profile_intervals_refit_the_rest_and_follow_a_transformation(fit, rng):
    y = rng.gamma(2, 3, 12)
    derived = {"log_shape": "log(shape)"}
    result = fit("y ~ gamma(shape, rate)", {"y": y}, interval="profile", derived=derived)
    ends = result.parameters["shape"].interval
    for shape in ends:
        best = stats.gamma.logpdf(y, shape, scale=y.mean() / shape).sum()
        assert result.log_likelihood - best == pytest.approx(DROP, rel=1e-5)
    assert ends[0] < result.parameters["shape"].estimate < ends[1]
    assert result.derived["log_shape"].interval == pytest.approx(np.log(ends), abs=1e-5)


@pytest.mark.parametrize("origin", [0, 2000])
def test_a_separated_slope_has_a_one_sided_profile_interval(fit, origin):
    x, y = np.arange(8.0), np.arange(8) > 3
    result = fit("y ~ x", {"x": x + origin, "y": 1 * y}, interval="profile", family="bernoulli")
    lower = optimize.brentq(lambda b: special.log_expit(b * np.abs(x - 3.5)).sum() + DROP, 0, 9)
    assert result.parameters["x"].interval == (pytest.approx(lower, rel=1e-4), None)


def test_weights_equal_repeated_rows(fit):
    data = {"x": [1, 2, 3, 4], "y": [2.2, 2.9, 4.4, 4.8], "w": [3, 1, 4, 2]}
    weighted = fit("log(y) ~ x", data, weights="w")
    repeated = fit("log(y) ~ x", {name: np.repeat(data[name], data["w"]) for name in "xy"})
    assert weighted.parameters["x"].interval == pytest.approx(repeated.parameters["x"].interval)
    for field in ("deviance", "se"):
        assert getattr(weighted.criteria["bic"], field) == pytest.approx(
            getattr(repeated.criteria["bic"], field)
        )


def test_a_balanced_hierarchy_has_its_closed_form(fit, rng):
    y = rng.normal(rng.normal(0, 2, (8, 1)), 1, (8, 5))
    result = fit("y ~ 1 + (1 | g)", {"g": np.repeat(list("abcdefgh"), 5), "y": y.ravel()})
    within, means = y.var(axis=1, ddof=1).mean(), y.mean(axis=1)
    between = means.var() - within / 5
    assert [each.estimate for each in result.parameters.values()] == pytest.approx(
        [y.mean(), between**0.5, within**0.5]
    )
    shrunk = (means - y.mean()) * between / means.var()
    assert [each.estimate for each in result.effects.values()] == pytest.approx(shrunk)
    assert result.criteria["aic"].conditional is False


def test_a_model_with_no_parameters(fit):
    result = fit("y ~ poisson(2)", {"y": [1, 0, 4]})
    assert (result.converged, result.d, result.parameters) == (True, 0, {})
    assert result.criteria["aic"].deviance == pytest.approx(
        -2 * stats.poisson.logpmf([1, 0, 4], 2).sum()
    )


def test_default_intervals_cover():
    options = OptimizerOptions(restarts=0)  # the benchmark has the time for them
    shares = [share for case in CASES.values() for share in coverage(case, 250, options).values()]
    assert 0.93 < np.mean(shares) < 0.97
    assert shares == pytest.approx([0.95] * len(shares), abs=3.5 * np.sqrt(0.95 * 0.05 / 250))


def test_correlations_can_be_anything_where_their_sds_can_vanish(fit, rng):
    data = dict(zip("xzy", rng.normal(size=(3, 80)), strict=True), g=np.arange(80) % 8)
    found, without = fit("y ~ x + (1 + x + z | g)", data), fit("y ~ x", data)
    assert found.log_likelihood - without.log_likelihood < 1.92
    intervals = [
        each.interval
        for name, each in found.parameters.items()
        if name.startswith("cor") and each.interval_method == "profile"
    ]
    assert set(intervals) == {(-1, 1)}


def test_an_evaluation_leaves_the_profiles_of_group_effects_to_a_fit():
    data = {"y": [1, 2, 4, 4, 1, 2, 2, 4, 1], "g": list("aaabbbccc")}
    model = build_model(ModelSpec(formula="y ~ (1 | g)"), Table(data))
    assert fit_mle(model).parameters["sd(Intercept|g)"].interval[0] == 0
    within = evaluate(model, ["aic"]).mle
    assert within.parameters["sd(Intercept|g)"].interval is None
    assert "intervals_omitted" in [each.code for each in within.warnings]


CLUSTERS = np.random.default_rng(2).normal(np.tile([-4, 4], 100))


@pytest.mark.parametrize(
    ("options", "data", "aic", "bic"),
    [
        ({"formula": "y ~ 1", "components": 2}, {"y": CLUSTERS}, [], []),
        ({"formula": "y ~ 1"}, {"y": CLUSTERS[:6:2]}, ["small_sample"], ["small_sample"]),
        ({"likelihood": "y ~ binomial(900, p)"}, {"y": [410, 431, 450]}, [], ["few_binomial_rows"]),
        ({"likelihood": "y ~ normal(mu, 1)"}, {"y": CLUSTERS}, ["misspecified"], []),
    ],
)
def test_a_fit_judges_its_criteria_as_an_evaluation_does(options, data, aic, bic):
    table = Table({name: np.asarray(column).tolist() for name, column in data.items()})
    model = build_model(ModelSpec(**options), table)
    fitted, evaluated = fit_mle(model).criteria, evaluate(model, ["aic", "bic"]).criteria
    for name, codes in {"aic": aic, "bic": bic}.items():
        assert [each.code for each in fitted[name].reasons] == codes
        assert fitted[name].reasons == evaluated[name].reasons
