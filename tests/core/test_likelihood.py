import numpy as np
import pytest
from scipy import integrate, special, stats

from core.errors import InputError
from core.likelihood import likelihood_at
from core.model import ModelSpec, build_model
from core.table import Table


def at(values, data, **spec):
    return likelihood_at(build_model(ModelSpec(**spec), Table(data)), values)


def trigamma(x):
    return special.polygamma(1, x)


@pytest.mark.parametrize(
    ("law", "values", "information"),
    [
        ("normal(a, b)", (1e6, 2), [[1 / 4, 0], [0, 2 / 4]]),
        ("lognormal(a, b)", (1, 2), [[1 / 4, 0], [0, 2 / 4]]),
        ("laplace(a, b)", (1, 2), [[1 / 4, 0], [0, 1 / 4]]),
        ("cauchy(a, b)", (1, 2), [[1 / 8, 0], [0, 1 / 8]]),
        ("student_t(3, a, b)", (1, 2), [[1 / 6, 0], [0, 1 / 4]]),
        ("gamma(a, b)", (0.3, 2), [[trigamma(0.3), -1 / 2], [-1 / 2, 0.3 / 4]]),
        ("beta(a, b)", (2, 3), np.diag(trigamma([2, 3])) - trigamma(5)),
        ("exponential(a)", (4,), [[1 / 16]]),
        ("half_normal(a)", (4,), [[2 / 16]]),
        ("poisson(a)", (0.01,), [[100]]),
        ("poisson(a)", (1e7,), [[1e-7]]),
        ("bernoulli(a)", (0.001,), [[1 / 0.000999]]),
        ("binomial(50, a)", (0.3,), [[50 / 0.21]]),
        ("negative_binomial(a, 0.5)", (20,), [[1 / 820]]),
    ],
)
def test_expected_information_has_its_closed_form(law, values, information):
    y = [0.5] * 3 if law.startswith("beta") else [1] * 3
    result = at(dict(zip("ab", values, strict=False)), {"y": y}, likelihood=f"y ~ {law}")
    expected = 3 * np.array(information)
    assert result.expected_information == pytest.approx(
        expected, rel=1e-5, abs=1e-6 * expected.max()
    )


def test_expected_information_of_a_mixture_matches_quadrature():
    result = at({"w": 0.3}, {"y": [1]}, likelihood="y ~ mixture(w, normal(0, 1), normal(2, 1))")

    def integrand(y):
        first, second = stats.norm.pdf(y, [0, 2])
        return (first - second) ** 2 / (0.3 * first + 0.7 * second)

    assert result.expected_information[0][0] == pytest.approx(
        integrate.quad(integrand, -12, 14)[0], 1e-5
    )


@pytest.mark.parametrize(("family", "same"), [("categorical", True), ("ordinal", False)])
def test_the_two_informations_agree_only_under_a_canonical_link(family, same):
    data = {"x": [0.1, 0.5, -1, 2, 1.3], "y": [1, 2, 3, 1, 3]}
    model = build_model(ModelSpec(formula="y ~ x", family=family), Table(data))
    result = likelihood_at(model, {name: 0.3 * i for i, name in enumerate(model.names, 1)})
    assert np.allclose(result.expected_information, result.observed_information) is same


@pytest.mark.parametrize(
    "spec",
    [
        {"formula": "y ~ x", "family": "negative_binomial"},
        {"formula": "y ~ x", "components": 2},
        {"formula": "y ~ x + (1 + x | g)"},
    ],
)
def test_derivatives_equal_finite_differences(spec):
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=24).tolist(), "y": rng.poisson(3, 24).tolist(), "g": [*"abcd"] * 6}
    model = build_model(ModelSpec(**spec), Table(data))
    values = {model.names[i]: model.start[i] + 0.1 for i in model.space.free[: model.fixed]}
    result = likelihood_at(model, values)
    for row, name in enumerate(values):
        up, down = (likelihood_at(model, values | {name: values[name] + h}) for h in (1e-5, -1e-5))
        assert result.score[name] == pytest.approx(
            (up.log_likelihood - down.log_likelihood) / 2e-5, 1e-5
        )
        changes = [(up.score[each] - down.score[each]) / 2e-5 for each in values]
        assert result.hessian[row] == pytest.approx(changes, rel=1e-3, abs=1e-4)


def test_what_does_not_exist_is_null_with_its_cause():
    impossible = at({"p": 0}, {"y": [0, 1]}, likelihood="y ~ bernoulli(p)")
    assert impossible.log_likelihood is None
    assert "row 2" in impossible.warnings[0].message
    irregular = at({"top": 4}, {"y": [1, 2]}, likelihood="y ~ uniform(0, top)")
    assert irregular.score == pytest.approx({"top": -0.5})
    assert irregular.expected_information is None
    assert "support" in irregular.warnings[0].message


def test_a_model_with_no_parameters():
    result = at({}, {"y": [1, 2]}, likelihood="y ~ normal(1, 1)")
    assert result.log_likelihood == pytest.approx(stats.norm.logpdf([0, 1]).sum())
    assert result.expected_information == []


@pytest.mark.parametrize(
    ("values", "code"),
    [({"rat": 1}, "unknown_parameter"), ({}, "missing_parameter"), ({"rate": -1}, "out_of_range")],
)
def test_bad_values_are_refused(values, code):
    with pytest.raises(InputError, match="rate") as refusal:
        at(values, {"y": [1]}, likelihood="y ~ poisson(rate)")
    assert refusal.value.code == code


def test_there_is_no_expected_information_where_an_outcome_is_certain():
    found = at({"p": 0}, {"y": [0]}, likelihood="y ~ binomial(12, p)")
    assert found.score == {"p": -12}
    assert found.expected_information is None
    assert [each.code for each in found.warnings] == ["no_expected_information"]


def test_the_information_in_a_mixtures_weight_is_its_integral():
    spec = ModelSpec(likelihood="y ~ mixture(w, normal(0, 1.5), normal(5, 0.4))")
    found = likelihood_at(build_model(spec, Table({"y": [0.1, 4.0, 5.2]})), {"w": 0.7})
    y = np.linspace(-15, 15, 30_001)
    wide, narrow = stats.norm.pdf(y, 0, 1.5), stats.norm.pdf(y, 5, 0.4)
    exact = 3 * np.trapezoid((wide - narrow) ** 2 / (0.7 * wide + 0.3 * narrow), y)
    assert found.expected_information[0][0] == pytest.approx(exact, rel=1e-6)
