"""Each family, link and option against SciPy, as a formula and as a statement."""

import numpy as np
import pytest
from scipy import special, stats

from core.model.families import FORMULA_FAMILIES
from tests.core.differences import check_derivatives
from tests.core.model.examples import DATA, ROWS, build, near_start, refusal, somewhere, theta_of

X, Y, SIDE = DATA["x"], DATA["y"], DATA["side"]
LINKS = {
    "identity": (lambda eta: eta, "{}"),
    "log": (np.exp, "exp({})"),
    "inverse": (np.reciprocal, "1 / ({})"),
    "logit": (special.expit, "logistic({})"),
    "probit": (special.ndtr, "normal_cdf({})"),
    "cloglog": (stats.gumbel_l.cdf, "(1 - exp(-exp({})))"),
}


def nbinom(m, phi):
    return stats.nbinom(phi, phi / (phi + m))


class Inflated:
    def __init__(self, counts, zero):
        self.logpmf = lambda y: np.log((1 - zero) * counts.pmf(y) + zero * (y == 0))
        self.logsf = lambda y: np.log((1 - zero) * counts.sf(y))
        self.logcdf = lambda y: np.log(zero + (1 - zero) * counts.cdf(y))


# By family: the response, the distribution from the mean m, and the arguments of a statement.
TRUTH = {
    "normal": ("share", stats.norm, "{m}, sigma"),
    "student_t": ("share", lambda m, sigma, nu: stats.t(nu, m, sigma), "nu, {m}, sigma"),
    "lognormal": ("positive", lambda m, sigma: stats.lognorm(sigma, 0, np.exp(m)), "{m}, sigma"),
    "gamma": ("positive", lambda m, a: stats.gamma(a, 0, m / a), "shape, shape / ({m})"),
    "exponential": ("positive", lambda m: stats.expon(0, m), "1 / ({m})"),
    "weibull": ("positive", lambda m, k: stats.weibull_min(k, 0, m), "shape, {m}"),
    "beta": ("share", lambda m, f: stats.beta(m * f, f - m * f), "({m}) * phi, (1 - ({m})) * phi"),
    "bernoulli": ("coin", stats.bernoulli, "{m}"),
    "binomial": ("count", lambda m: stats.binom(DATA["trials"], m), "trials, {m}"),
    "poisson": ("count", stats.poisson, "{m}"),
    "negative_binomial": ("count", nbinom, "{m}, phi"),
    "zero_inflated_poisson": ("count", lambda m, z: Inflated(stats.poisson(m), z), "{m}, zero"),
    "zero_inflated_negative_binomial": (
        "count",
        lambda m, phi, zero: Inflated(nbinom(m, phi), zero),
        "{m}, phi, zero",
    ),
}
PAIRS = [(family, link) for family in TRUTH for link in FORMULA_FAMILIES[family].links]


def regression(family, **options):
    trials = "trials" if family == "binomial" else None
    return build(f"{TRUTH[family][0]} ~ x", family=family, trials=trials, **options)


def log_density(truth, y):
    return truth.logpmf(y) if hasattr(truth, "logpmf") and y.dtype == int else truth.logpdf(y)


def by_side(exact, below, above):
    return np.select([SIDE == "left", SIDE == "right"], [below, above], exact)


def check(model, theta, expected):
    np.testing.assert_allclose(model.all_rows.pointwise(theta)[0], expected, 1e-9, 1e-12)
    assert model.likelihood.value(theta) == pytest.approx(expected.sum(), rel=1e-10)
    check_derivatives(model.log_likelihood, model.space.unconstrain(theta)[0], 1e-5)


def test_the_table_has_every_family():
    assert {*TRUTH, "ordinal", "categorical"} == set(FORMULA_FAMILIES)


@pytest.mark.parametrize(("family", "link"), PAIRS)
def test_a_formula_and_its_statement_equal_scipy(family, link):
    (column, distribution, arguments), (inverse, text) = TRUTH[family], LINKS[link]
    model = regression(family, link=link)
    theta, named = somewhere(model)
    a, b, *further = theta[0]
    expected = log_density(distribution(inverse(a + b * X), *further), DATA[column])
    check(model, theta, expected)
    likelihood = f"{column} ~ {family}({arguments.format(m=text.format('a + b * x'))})"
    statement = build(likelihood=likelihood, parameters=["a", "b", *model.names[2:]])
    assert statement.likelihood.value(theta_of(statement, a=a, b=b, **named)) == pytest.approx(
        expected.sum(), rel=1e-10
    )


@pytest.mark.parametrize("family", sorted(set(TRUTH) - {"bernoulli"}))
def test_censoring(family):
    model = regression(family, censored="side")
    theta, _ = somewhere(model)
    a, b, *further = theta[0]
    (column, distribution, _), link = TRUTH[family], FORMULA_FAMILIES[family].links[0]
    truth, y = distribution(LINKS[link][0](a + b * X), *further), DATA[column]
    check(model, theta, by_side(log_density(truth, y), truth.logcdf(y), truth.logsf(y)))
    assert model.censored == {kind: (kind == SIDE).sum() for kind in ("none", "left", "right")}


def test_one_marks_a_right_censored_row_even_at_time_zero():
    time = np.where(np.arange(ROWS) == DATA["coin"].argmax(), 0, DATA["positive"])
    model = build("time ~ 1", {"time": time}, family="weibull", censored="coin")
    truth = stats.weibull_min(1.5, 0, np.e)
    check(
        model, np.array([[1, 1.5]]), np.where(DATA["coin"], truth.logsf(time), truth.logpdf(time))
    )


@pytest.mark.parametrize(
    ("left", "truth"),
    [
        ("log(positive)", stats.lognorm(2, 0, np.e)),
        ("-log(positive)", stats.lognorm(2, 0, 1 / np.e)),
        ("I(positive / x - z)", stats.norm((1 + DATA["z"]) * X, 2 * X)),
    ],
)
def test_a_transformed_response_describes_the_column_as_sent(left, truth):
    y, theta = DATA["positive"], np.array([[1.0, 2]])
    check(build(f"{left} ~ 1"), theta, truth.logpdf(y))
    expected = by_side(truth.logpdf(y), truth.logcdf(y), truth.logsf(y))
    check(build(f"{left} ~ 1", censored="side"), theta, expected)


def test_the_jacobian_is_shown_and_is_of_the_column_that_predicts_nothing():
    model = build("log(x * positive) ~ x")
    assert model.response.column == "positive"
    assert model.log_jacobian == pytest.approx(-np.log(DATA["positive"]).sum())


@pytest.mark.parametrize("link", FORMULA_FAMILIES["ordinal"].links)
def test_ordinal(link):
    words = np.array(["low", "mid", "high"])[DATA["rating"] - 1]
    options = {"data": {"word": words}, "levels": ["low", "mid", "high"]}
    model = build("word ~ x", family="ordinal", link=link, **options)
    assert model.names == ["x", "cut[1]", "cut[2]"]
    theta = np.array([[0.4, -0.3, 0.9]])
    cumulative = LINKS[link][0](np.array([[-np.inf], [-0.3], [0.9], [np.inf]]) - 0.4 * X)
    expected = np.log(np.diff(cumulative, axis=0)[DATA["rating"] - 1, np.arange(ROWS)])
    check(model, theta, expected)
    name = "ordinal" if link == "logit" else f"ordinal_{link}"
    for cuts in ("cut", "c1, c2"):
        statement = build(likelihood=f"word ~ {name}(b * x, {cuts})", parameters=["b"], **options)
        check(statement, theta, expected)
        assert np.isfinite(statement.likelihood.value(statement.start[None]))


def test_categorical():
    model = build("g ~ x", family="categorical", priors={"x": "normal(0, 1)"})
    assert model.names == ["b:Intercept", "b:x", "c:Intercept", "c:x"]
    theta = np.array([[0.1, 0.2, -0.3, 0.4]])
    scores = special.log_softmax([0 * X, 0.1 + 0.2 * X, -0.3 + 0.4 * X], axis=0)
    expected = scores[np.searchsorted(["a", "b", "c"], DATA["g"]), np.arange(ROWS)]
    check(model, theta, expected)
    text = "g ~ categorical(0, p + q * x, r + s * x)"
    check(build(likelihood=text, parameters=[*"pqrs"]), theta, expected)


def test_a_text_bernoulli_says_how_it_was_coded():
    model = build("h ~ 1", family="bernoulli")
    check(model, np.array([[1.0]]), stats.bernoulli(special.expit(1)).logpmf(DATA["h"] == "v"))
    assert [notice.code for notice in model.notices] == ["response_coded"]


def test_further_formulas():
    model = build("y ~ 1", formulas={"sigma": "~ x"})
    assert model.names == ["Intercept", "sigma:Intercept", "sigma:x"]
    check(model, np.array([[3, 0.5, 0.2]]), stats.norm(3, np.exp(0.5 + 0.2 * X)).logpdf(Y))
    model = build("count ~ 1", family="zero_inflated_poisson", formulas={"zero": "zero ~ 0 + x"})
    truth = Inflated(stats.poisson(np.e), special.expit(-X))
    check(model, np.array([[1.0, -1]]), truth.logpmf(DATA["count"]))


def test_components():
    model = build("y ~ 0 + x", components=2)
    assert (model.names, model.d) == (["x[1]", "sigma[1]", "x[2]", "sigma[2]", "w[1]", "w[2]"], 5)
    expected = np.log(0.3 * stats.norm(X, 2).pdf(Y) + 0.7 * stats.norm(3 * X, 1).pdf(Y))
    check(model, np.array([[1, 2, 3, 1, 0.3, 0.7]]), expected)


def test_a_mixture_of_different_supports():
    text = "y ~ mixture(w, normal(m, 2), lognormal(1, s), uniform(0, 5))"
    theta = np.array([[0.2, 0.3, 0.5, 1, 0.7]])
    parts = [stats.norm(1, 2), stats.lognorm(0.7, 0, np.e), stats.uniform(0, 5)]
    exact, below, above = (
        np.log(theta[0, :3] @ [getattr(part, kind)(Y) for part in parts])
        for kind in ("pdf", "cdf", "sf")
    )
    check(build(likelihood=text), theta, exact)
    check(build(likelihood=text, censored="side"), theta, by_side(exact, below, above))


@pytest.mark.parametrize(
    ("text", "rate"),
    [
        ("x * exp(a + b * z)", lambda a, b: X * np.exp(a + b * DATA["z"])),
        ("exp(a + b) / x", lambda a, b: np.exp(a + b) / X),
        ("2 / exp(a * b)", lambda a, b: 2 / np.exp(a * b)),
        ("sqrt(x * exp(a - b))", lambda a, b: np.sqrt(X * np.exp(a - b))),
    ],
)
def test_an_exposure_may_multiply_an_exponential(text, rate):
    model = build(likelihood=f"count ~ poisson({text})", parameters=["a", "b"])
    assert np.isinf(model.lower).all()
    expected = stats.poisson(rate(-0.3, 0.4)).logpmf(DATA["count"]).sum()
    assert model.likelihood.value(np.array([[-0.3, 0.4]])) == pytest.approx(expected)


def test_a_row_log_density():
    model = build(log_likelihood="log(k) - k * positive", bounds={"k": [0, None]})
    check(model, np.array([[0.5]]), stats.expon(0, 2).logpdf(DATA["positive"]))


def test_a_support_that_depends_on_a_parameter():
    top = DATA["positive"].max()
    model = build(likelihood="positive ~ uniform(0, top)")
    assert model.lower[0] == top < model.start[0]
    model = build(likelihood="positive ~ uniform(0, 2 * half)", parameters=["half"])
    values = model.likelihood.value(np.array([[top], [0.49 * top]]))
    assert values == pytest.approx([-ROWS * np.log(2 * top), -np.inf])
    assert not model.smooth


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("y ~ poly(x, 2) + scale(z) * g + offset(x)", {}),
        ("log(positive) ~ x + (x | g)", {"censored": "side"}),
        ("y ~ x", {"components": 3}),
        ("rating ~ x", {"family": "ordinal"}),
        ("g ~ x", {"family": "categorical"}),
        ("count ~ x", {"family": "binomial", "trials": "trials"}),
        (None, {"likelihood": "y ~ mixture(w, normal(a[g], s), cauchy(b, t))"}),
    ],
)
def test_weights_equal_repeated_rows(text, options):
    weighted = build(text, weights="times", **options)
    data = {name: np.repeat(column, DATA["times"]) for name, column in DATA.items()}
    repeated = build(text, data, **options)
    for member in ("n", "names", "censored"):
        assert getattr(weighted, member) == getattr(repeated, member)
    assert weighted.priors.texts == repeated.priors.texts
    assert weighted.start == pytest.approx(repeated.start)
    assert weighted.log_jacobian == pytest.approx(repeated.log_jacobian)
    points = near_start(weighted, 3)
    assert weighted.log_likelihood.value(points) == pytest.approx(
        repeated.log_likelihood.value(points)
    )
    assert weighted.log_prior.value(points) == pytest.approx(repeated.log_prior.value(points))


@pytest.mark.parametrize(
    ("cells", "options", "words"),
    [
        ([None, 1, 2.5], {"family": "poisson"}, "whole number"),
        ([None, 1, -1], {"family": "negative_binomial"}, "whole number"),
        ([None, 1, 2], {"family": "bernoulli"}, "0 or 1"),
        ([None, 1, 6], {"family": "binomial", "trials": 5}, "exceeds the trials"),
        ([None, 1, 0], {"family": "gamma"}, "above 0"),
        ([None, 1, 0], {"family": "lognormal"}, "above 0"),
        ([None, 0.5, 1], {"family": "beta"}, "strictly"),
        ([1, 2, 7], {"family": "ordinal", "levels": [1, 2]}, "not one of its levels"),
        ([1, 2, 1e200], {}, "Rescale"),
        ([1, 2, 5], {"family": "binomial", "trials": 5, "censored": "last"}, "beyond"),
        ([1, 2, 5], {"family": "ordinal", "censored": "last"}, "beyond"),
        ([1, 2, 0], {"family": "weibull", "censored": "side"}, "beyond"),
        ([1, 2, 3], {"censored": "odd"}, "0 or 1"),
        ([1, 2, 3], {"weights": "odd"}, "precision weights"),
        ([1, 1, 0], {"family": "binomial", "trials": "odd"}, "whole number"),
    ],
)
def test_a_bad_row_is_named(cells, options, words):
    data = {"y": cells, "last": [0, 0, 1], "side": ["none", "none", "left"], "odd": [1, 1, 0.5]}
    error = refusal("y ~ 1", data=data, **options)
    assert (error.code, error.row) == ("bad_value", 3)
    assert words in error.detail


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("abs(z) ~ x", {}, "rise, or fall"),
        ("I(y > 0) ~ x", {}, "slope"),
        ("coin ~ x", {"family": "binomial"}, "'bernoulli'"),
        ("coin ~ x", {"family": "bernoulli", "censored": "side"}, "cannot be censored"),
        ("I(trials - count) ~ x", {"family": "poisson", "censored": "coin"}, "plain column"),
        ("g ~ x", {"family": "ordinal"}, "lowest first"),
        ("g ~ x", {"family": "bernoulli"}, "exactly two"),
        ("positive ~ x", {"family": "Gamma"}, "'gamma'"),
        ("count ~ x", {"family": "poisson", "link": "logit"}, "log, identity"),
        ("y ~ x", {"formulas": {"sd": "~ x"}}, "sigma"),
        ("y ~ x", {"likelihood": "y ~ normal(m, 1)"}, "exactly one"),
    ],
)
def test_refusals(text, options, words):
    assert words in refusal(text, **options).detail
