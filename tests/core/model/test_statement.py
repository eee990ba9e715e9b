import numpy as np
import pytest

from tests.core.model.examples import DATA, build, refusal, somewhere


def test_any_name_can_be_a_parameter():
    text = "count ~ mixture(pi, poisson(lambda), negative_binomial(exp(beta * x + gamma), φ))"
    model = build(likelihood=text, parameters=["pi", "beta"], start={"gamma": 2})
    assert model.names == ["pi", "lambda", "beta", "gamma", "φ"]
    assert set(model.priors.missing) == {"beta", "gamma"}
    assert (model.lower.tolist(), model.upper[0]) == ([0, 0, -np.inf, -np.inf, 0], 1)
    assert model.start[3] == model.given_start[3] == 2


def test_a_parameter_that_looks_like_a_column_is_pointed_out():
    (notice,) = build(likelihood="y ~ normal(X, 1)").notices
    assert notice.code == "parameter_like_column"


@pytest.mark.parametrize(
    ("mean", "prior", "is_effect"),
    [
        ("a[g] + b", "normal(b, 1)", True),
        ("b * a[g]", "normal(0, 1)", True),
        ("x * (a[g] * exp(b))", "normal(0, 1)", True),
        ("b * (a[g] * x)", "normal(0, 1)", True),
        ("a[g] + b * x", "normal(0, 1)", False),
        ("a[g] * (1 - exp(-b * x))", "normal(0, 1)", False),
        ("b * a[g]", "flat()", False),
    ],
)
def test_default_group_effects(mean, prior, is_effect):
    model = build(likelihood=f"y ~ normal({mean}, 1)", priors={"a": prior, "b": "normal(0, 1)"})
    assert list(model.effects) == ["a"] * is_effect
    assert model.d == (1 if is_effect else 4)


def test_derived_quantities_name_parameters_as_results_do():
    derived = {
        "slope": "x + x:g[T.b] + 2 * I(x ^ 2)",
        "icc": "sd(Intercept|site)^2 / (sd(Intercept|site)^2 + sigma^2)",
        "twice": "2 * slope + `Intercept|site[9]`",
    }
    model = build("y ~ x * g + x^2 + (1 | site)", derived=derived)
    theta, p = somewhere(model)
    slope, variance = p["x"] + p["x:g[T.b]"] + 2 * p["I(x^2)"], p["sd(Intercept|site)"] ** 2
    expected = [slope, variance / (variance + p["sigma"] ** 2), 2 * slope + p["Intercept|site[9]"]]
    assert [each.value(theta)[0] for each in model.derived.values()] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("y ~ (x | g)", {"start": {"cor(Intercept,x|g)": 0}}),
        ("y ~ x", {"components": 3, "start": {"w[1]": 0.8}}),
        ("y ~ x", {"components": 3, "start": {"w": 0.333}}),
        ("y ~ x", {"start": {"x": 0, "sigma": 0}, "bounds": {"x": [0, 1]}}),
        ("y ~ x", {"priors": {"x": "lognormal(0, 1)", "Intercept": "uniform(10, 20)"}}),
        ("y ~ x * z + g", {"data": {"y": [1, 2], "x": [3, 5], "z": [1, 0], "g": ["a", "b"]}}),
        ("y ~ x", {"data": {"y": [0], "x": [0]}}),
        ("y ~ x", {"data": {"y": [0.1] * 3, "x": [0.1] * 3}}),
        ("y ~ x", {"data": {"y": [0, 0], "x": [1, 2]}, "family": "poisson"}),
        ("y ~ x", {"data": {"y": [1, 1], "x": [1, 2]}, "family": "bernoulli"}),
        ("y ~ x + z", {"data": {"y": [1, 2], "x": [1, 2], "z": [0, 5]}, "family": "ordinal"}),
        ("positive ~ 0 + x", {"family": "gamma", "link": "inverse"}),
        (None, {"likelihood": "y ~ uniform(a[g], b)"}),
    ],
)
def test_awkward_models_start_at_a_finite_posterior(text, options):
    model = build(text, **options)
    point = model.space.unconstrain(model.start[None])
    assert np.isfinite(model.log_likelihood.value(point) + model.log_prior.value(point))
    assert np.linalg.matrix_rank(model.basis) == model.fixed


@pytest.mark.parametrize(
    ("right", "options", "code", "words"),
    [
        ("normal(m + doze, 1)", {"parameters": ["m"]}, "unknown_name", "'dose'"),
        ("normal(m, 1)", {"parameters": ["x"]}, "name_clash", "is a column"),
        ("normal(m, 1)", {"parameters": ["k"]}, "unknown_parameter", "not used"),
        ("normal(m, 1)", {"priors": {"k": "flat()"}}, "unknown_parameter", "does not use"),
        ("normal(b[1] + b[2] * x, 1)", {"parameters": ["b"]}, "bad_index", "b1, b2"),
        ("normal(a[g] + a[h], 1)", {"parameters": ["a"]}, "name_clash", "a[g]"),
        ("normal(y, s)", {}, "bad_term", "predict itself"),
        ("normal(m, z)", {}, "bad_value", "above 0"),
        ("binomial(n, p)", {}, "unknown_name", "'n'"),
        ("flat()", {}, "improper_likelihood", "prior"),
        ("a + b * x", {}, "syntax_error", "a distribution"),
        ("mixture(w, normal(m, 1))", {}, "wrong_argument_count", "two or more"),
        ("mixture(w, normal(m, 1), poisson(k))", {}, "bad_mixture", "one kind"),
        ("normal(a[g], 1)", {"priors": {"a": "normal(x, 1)"}}, "bad_value", "one value"),
        ("normal(a, 1)", {"priors": {"a": "normal(a, 1)"}}, "circular_priors", "a → a"),
        ("normal(a, 1)", {"group_effects": ["a"]}, "unknown_parameter", "indexed"),
        ("normal(rate, 1)", {"derived": {"t": "1 / rat"}}, "unknown_parameter", "'rate'"),
    ],
)
def test_refusals(right, options, code, words):
    error = refusal(likelihood=f"y ~ {right}", **options)
    assert error.code == code
    assert words in error.detail


def test_text_is_compared_with_a_level():
    model = build(likelihood="y ~ normal(b * (g != 'a'), 1)", parameters=["b"])
    squares = (DATA["y"] - 2 * (DATA["g"] != "a")) ** 2 + np.log(2 * np.pi)
    assert model.likelihood.value(np.array([[2.0]])) == pytest.approx(-squares.sum() / 2)
