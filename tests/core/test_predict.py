"""Whole predictions, against closed forms and quadrature."""

import numpy as np
import pytest
from scipy import optimize, special, stats

from tests.core.prediction.fits import codes, column, run

rng = np.random.default_rng(1)
X = np.linspace(0, 4, 12)
Y = 1 + 0.5 * X + 0.4 * rng.standard_normal(12)
NEW_X, NEW_Y = np.array([2.0, 9.0]), np.array([2.3, 4.5])
ENDS = np.array([[0.025], [0.975]])
CONJUGATE = {
    "priors": {"a": "normal(0, 3 * sqrt(v))", "b": "normal(0, 3 * sqrt(v))"}
    | {"v": "inverse_gamma(3, 1)"},
    "min_ess": 100_000,
}


def conjugate_regression():
    """The Student t of a new observation, and that of its expected value."""
    design, new = (np.column_stack([np.ones_like(x), x]) for x in (X, NEW_X))
    covariance = np.linalg.inv(design.T @ design + np.eye(2) / 9)
    mean = covariance @ design.T @ Y
    shape, scale = 3 + len(Y) / 2, 1 + (Y @ Y - Y @ design @ mean) / 2
    leverage = np.einsum("ij,jk,ik->i", new, covariance, new)
    return [stats.t(2 * shape, new @ mean, np.sqrt(scale / shape * (k + leverage))) for k in (1, 0)]


def test_conjugate_regression():
    observation, expected = conjugate_regression()
    found = run(
        {"x": X, "y": Y},
        {"x": NEW_X, "y": NEW_Y},
        likelihood="y ~ normal(a + b * x, sqrt(v))",
        **CONJUGATE,
    )
    assert column(found, "mean") == pytest.approx(observation.mean(), abs=0.02)
    assert column(found, "median") == pytest.approx(observation.median(), abs=0.02)
    assert pytest.approx(observation.ppf(ENDS), abs=0.04) == column(found, "interval").T
    assert pytest.approx(expected.ppf(ENDS), abs=0.06) == column(found, "mean_interval").T
    assert column(found, "log_density") == pytest.approx(observation.logpdf(NEW_Y), abs=0.03)
    losses = -column(found, "log_density")
    assert (found.held_out_loss, found.held_out_se) == pytest.approx(
        (losses.mean(), stats.sem(losses))
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_a_transform_is_undone_and_its_jacobian_counted(sign):
    observation, _ = conjugate_regression()
    found = run(
        {"x": X, "y": np.exp(sign * Y)},
        {"x": NEW_X, "y": np.exp(sign * NEW_Y)},
        likelihood=f"{sign} * log(y) ~ normal(a + b * x, sqrt(v))",
        **CONJUGATE,
    )
    ends = np.exp(sign * observation.ppf(ENDS))[::sign]
    assert pytest.approx(ends, rel=0.04) == column(found, "interval").T
    densities = observation.logpdf(NEW_Y) - sign * NEW_Y
    assert column(found, "log_density") == pytest.approx(densities, abs=0.03)


@pytest.mark.parametrize(
    ("left", "inverse"),
    [
        ("log(y)", np.exp),
        ("log10(y + 1)", lambda z: 10**z - 1),
        ("sqrt(y)", lambda z: max(z, 0) ** 2),
        ("log(y / (9 - y))", lambda z: 9 * special.expit(z)),
        ("log(y) - log(9 - y)", lambda z: 9 * special.expit(z)),
    ],
)
def test_the_mean_is_that_of_the_column_as_sent(left, inverse):
    priors = {"mu": "normal(2, 0.00001)"}
    found = run({"y": [3.0]}, {"y": [None]}, likelihood=f"{left} ~ normal(mu, 0.6)", priors=priors)
    truth = stats.norm(2, 0.6).expect(inverse, lb=-5, ub=9)
    simulated = found.predictions[0].mean_interval is None
    assert simulated == left.startswith("log(y) -")
    assert found.predictions[0].mean == pytest.approx(truth, rel=2e-3 if simulated else 1e-4)


def test_beta_binomial():
    found = run(
        {"y": [3, 5], "n": [10, 12]},
        {"y": [1, 20], "n": [4, 40]},
        likelihood="y ~ binomial(n, p)",
        priors={"p": "beta(2, 3)"},
        min_ess=16_000,
    )
    truth = stats.betabinom([4, 40], 10, 17)
    assert column(found, "mean") == pytest.approx(truth.mean(), rel=0.01)
    ends = column(found, "interval").T  # a CDF this near the level may fall on either side of it
    assert ((truth.ppf(ENDS - 0.002) <= ends) & (ends <= truth.ppf(ENDS + 0.002))).all()
    assert column(found, "median").tolist() == truth.median().tolist()
    assert column(found, "log_density") == pytest.approx(truth.logpmf([1, 20]), abs=0.03)
    assert all(type(end) is int for end in found.predictions[1].interval)


def test_gamma_poisson_with_exposure_weights_and_censoring():
    found = run(
        {"y": [2, 7], "t": [1, 2], "w": [3, 1], "c": [0, 0]},
        {"y": [4, 4, 4, 4], "t": [1] * 4, "w": [1, 0, 3, 1], "c": [0, 0, 1, None]},
        likelihood="y ~ poisson(rate * t)",
        priors={"rate": "gamma(2, 1)"},
        weights="w",
        censored="c",
        min_ess=16_000,
    )
    truth, (first, *_, last) = stats.nbinom(15, 6 / 7), found.predictions
    assert first.interval == truth.interval(0.95)
    assert first.mean == pytest.approx(2.5, rel=0.01)
    assert first.mean_interval == pytest.approx(
        stats.gamma(15, scale=1 / 6).interval(0.95), rel=0.03
    )
    densities = [truth.logpmf(4), truth.logpmf(4), truth.logsf(4)]
    assert column(found, "log_density")[:3] == pytest.approx(densities, abs=0.03)
    assert (last.log_density, last.interval) == (None, first.interval)
    assert found.held_out_n == 4
    assert found.held_out_loss == pytest.approx(-np.dot(densities, [1, 0, 3]) / 4, abs=0.03)


def test_a_log_likelihood_gives_only_densities():
    found = run(
        {"y": [1.0, 2.0, 3.0]},
        {"y": [0.5, None]},
        log_likelihood="log(k) - k * y",
        priors={"k": "gamma(2, 1)"},
        min_ess=8000,
        checks=True,
    )
    assert found.predictions[0].log_density == pytest.approx(
        stats.lomax(5, scale=7).logpdf(0.5), abs=0.02
    )
    assert (found.predictions[0].mean, found.checks) == (None, None)
    assert "only a density" in found.predictions[0].cause
    assert "'y' is null" in found.predictions[1].cause


GROUPS = np.repeat(list("abcde"), 3)
GROUPED = {"g": GROUPS, "y": np.repeat([-1.5, 0.2, 2.0, 0.7, -0.4], 3) + rng.standard_normal(15)}
POPULATION = {"mu": "normal(0, 2)", "tau": "half_normal(1)"}


def hierarchy_by_quadrature(group):
    """The predictive distribution at σ = 1, as a mixture of normals over a grid of mu and tau."""
    means = GROUPED["y"].reshape(5, 3).mean(axis=1)
    mu, tau = np.meshgrid(np.linspace(-6, 6, 241), np.arange(0.01, 5, 0.02))
    mass = stats.norm.pdf(mu, 0, 2) * stats.halfnorm.pdf(tau)
    mass *= np.prod([stats.norm.pdf(mean, mu, np.sqrt(tau**2 + 1 / 3)) for mean in means], axis=0)
    variance = tau**2 if group is None else 1 / (3 + tau**-2)
    centre = mu if group is None else variance * (3 * means[group] + mu / tau**2)
    return mass / mass.sum(), stats.norm(centre, np.sqrt(variance + 1))


@pytest.mark.parametrize(
    "spec",
    [
        {"likelihood": "y ~ normal(a[g], 1)", "priors": POPULATION | {"a": "normal(mu, tau)"}},
        {
            "likelihood": "y ~ normal(mu + tau * z[g], 1)",
            "priors": POPULATION | {"z": "normal(0, 1)"},
        },
        {
            "formula": "y ~ 1 + (1 | g)",
            "priors": {"Intercept": "normal(0, 2)", "sd(g)": "half_normal(1)"}
            | {"sigma": "normal(1, 0.001)"},
        },
    ],
)
def test_known_and_new_groups(spec):
    found = run(GROUPED, {"g": ["c", "bb"], "y": [1.0, 1.0]}, min_ess=12_000, **spec)
    for row, group in zip(found.predictions, (2, None), strict=True):
        mass, parts = hierarchy_by_quadrature(group)

        def gap(y, level, mass=mass, parts=parts):
            return (mass * parts.cdf(y)).sum() - level

        ends = [optimize.brentq(gap, -9, 9, (level,), xtol=1e-3) for level in ENDS.ravel()]
        assert row.interval == pytest.approx(ends, abs=0.08)
        assert row.mean == pytest.approx((mass * parts.mean()).sum(), abs=0.04)
        assert row.log_density == pytest.approx(np.log((mass * parts.pdf(1.0)).sum()), abs=0.03)
        assert row.new_group == (group is None)
    assert not any("bb" in name for name in found.parameters)
    assert "new_groups" in codes(found)


def test_a_new_group_has_the_covariance_of_correlated_effects():
    g, x = np.repeat(np.arange(12), 6), np.tile(np.arange(10.0, 16), 12)
    own = np.random.default_rng(2)
    y = own.normal(0, 1, 12)[g] + own.normal(0, 0.5, 12)[g] * (x - 12) + own.normal(0, 0.3, 72)
    found = run({"g": g, "x": x, "y": y}, {"g": [-1, 50], "x": [12, 0]}, formula="y ~ x + (x | g)")
    draws = {name: values.ravel() for name, values in found.draws.items()}
    first, slope = draws["sd(Intercept|g)"], draws["sd(x|g)"]
    for row, at in zip(found.predictions, (12, 0), strict=True):
        variance = first**2 + (at * slope) ** 2 + draws["sigma"] ** 2
        variance += 2 * at * first * slope * draws["cor(Intercept,x|g)"]
        parts = stats.norm(draws["Intercept"] + at * draws["x"], np.sqrt(variance))
        assert [parts.cdf(end).mean() for end in row.interval] == pytest.approx(
            [0.025, 0.975], abs=0.004
        )


def test_a_new_group_follows_its_own_predictor_and_its_parent():
    priors = {"a": "normal(top[h] + 2 * u, 0.01)", "top": "normal(mu, 3)", "mu": "normal(0, 0.01)"}
    data = {"g": [1, 2, 3], "h": [1, 1, 2], "u": [0, 1, 0], "y": [5.0, 7.0, -1.0]}
    new = {"g": [4, 5], "h": [1, 3], "u": [10, 1]}
    found = run(data, new, likelihood="y ~ normal(a[g], 0.01)", priors=priors)
    assert found.predictions[0].interval == pytest.approx((25, 25), abs=0.05)
    assert found.predictions[1].interval == pytest.approx(stats.norm(2, 3).interval(0.95), abs=0.25)


def test_a_text_response_matches_the_beta_bernoulli():
    found = run(
        {"y": ["no", "yes", "yes", "yes"]},
        {"y": ["no"]},
        likelihood="y ~ bernoulli(p)",
        priors={"p": "beta(1, 1)"},
        min_ess=8000,
    )
    (row,) = found.predictions
    assert row.probabilities == pytest.approx({"no": 1 / 3, "yes": 2 / 3}, abs=0.01)
    assert row.log_density == pytest.approx(np.log(row.probabilities["no"]))
    assert (row.most_likely, row.median, row.interval) == ("yes", "yes", ("no", "yes"))


@pytest.mark.parametrize(
    ("cells", "spec", "median", "mean"),
    [
        ([0, 5, 20], {"family": "ordinal"}, 5, 9.5),
        (["lo", "mid", "hi"], {"family": "ordinal", "levels": ["lo", "mid", "hi"]}, "mid", None),
        (["b", "c", "a"], {"family": "categorical"}, None, None),
    ],
)
def test_levels_come_back_as_they_were_sent(cells, spec, median, mean):
    data = {"y": cells, "w": [3000, 3000, 4000]}
    (row,) = run(data, {"y": cells[:1]}, formula="y ~ 1", weights="w", **spec).predictions
    shares = dict(zip(map(str, cells), [0.3, 0.3, 0.4], strict=True))
    assert row.probabilities == pytest.approx(shares, abs=0.002)
    assert (row.median, row.most_likely) == (median, cells[2])
    assert row.mean == (mean and pytest.approx(mean, rel=0.01))
    assert (row.cause is None) == (mean is not None)


@pytest.mark.parametrize(
    "statement",
    [
        "y ~ cauchy(mu, 1)",
        "y ~ student_t(0.9, mu, 1)",
        "log(y) ~ student_t(30, mu, 0.1)",
        "sqrt(y) ~ student_t(2, mu, 0.1)",
        "1 / y ~ normal(mu, 0.2)",
        "y ~ mixture(0.99, normal(mu, 1), cauchy(0, 1))",
    ],
)
def test_a_mean_that_does_not_exist_is_null(statement):
    (row,) = run({"y": [1.0, 1.2, 0.9]}, {"y": [1.0]}, likelihood=statement).predictions
    assert row.mean is None
    assert "mean does not exist" in row.cause
    assert row.interval[0] < row.median < row.interval[1]


def test_a_mean_that_the_posterior_makes_infinite_is_null():
    """Each draw has a mean, 1 / rate, but under a gamma(0.6, ...) posterior their mean is not."""
    spec = {"likelihood": "y ~ exponential(rate)", "priors": {"rate": "gamma(0.6, 1)"}}
    (row,) = run({"y": [1.0], "c": [1]}, {"y": [None]}, censored="c", **spec).predictions
    assert row.mean is None
    assert "may be infinite" in row.cause


def test_an_argument_outside_its_domain_spoils_only_its_row():
    priors = {"b": "normal(1, 0.1)"}
    new = {"x": [-9, 2], "y": [1, 1]}
    found = run({"x": [1], "y": [2]}, new, likelihood="y ~ poisson(1 + b * x)", priors=priors)
    assert "outside its domain" in found.predictions[0].cause
    assert (found.predictions[0].interval, found.held_out_loss) == (None, None)
    assert found.predictions[1].mean == pytest.approx(3, abs=0.03)
    assert {"rows_not_predicted", "not_finite"} <= set(codes(found))


def test_a_response_that_cannot_be_undone_is_predicted_as_written():
    found = run({"y": Y}, {"y": [0.0]}, formula="I(y > 2) ~ 1", family="bernoulli")
    assert found.predictions[0].probabilities.keys() == {"0", "1"}
    assert "response_not_inverted" in codes(found)
