import pytest

from core.comparison.comparable import require_comparable
from core.comparison.lineup import line_up
from core.errors import InputError
from core.model import ModelSpec
from core.table import Table

DATA = Table(
    {
        "y": [1, 3, 2, 5, 4, 6],
        "x": [1, 2, 3, 4, 5, 7],
        "hit": [0, 1, 0, 1, 1, 0],
        "said": ["no", "yes", "no", "yes", "yes", "no"],
        "n": [6, 7, 8, 6, 7, 8],
        "n_again": [6, 7, 8, 6, 7, 8],
        "n_reversed": [8, 7, 6, 8, 7, 6],
        "one": [1] * 6,
        "none": [0] * 6,
        "lost": [0, 0, 1, 0, 0, 0],
        "lost_elsewhere": [0, 1, 0, 0, 0, 0],
    }
)


def model(formula="y ~ x", family=None, **options):
    return ModelSpec(formula, family=family, **options)


def density(text):
    return ModelSpec(log_likelihood=text, parameters=["k"])


def check(*specs):
    return [notice.code for notice in require_comparable(line_up(specs, DATA))]


@pytest.mark.parametrize(
    ("code", "a", "b"),
    [
        ("different_response", model(), model("x ~ y")),
        ("different_response", model(), density("log(k) - k * x")),
        ("counts_against_densities", model(), model(family="poisson")),
        ("counts_against_densities", model("log(y) ~ x"), model(family="ordinal")),
        (
            "grouped_against_single",
            model("hit ~ x", "bernoulli"),
            model("y ~ x", "binomial", trials="n"),
        ),
        (
            "grouped_against_single",
            model("hit ~ x", "bernoulli"),
            model("hit ~ x", "binomial", trials=2),
        ),
        (
            "different_trials",
            model("y ~ x", "binomial", trials="n"),
            ModelSpec(likelihood="y ~ binomial(9, p)"),
        ),
        ("different_weights", model(), model(weights="n")),
        ("different_weights", model(), model(weights="hit")),
        ("different_weights", model(weights="n"), model(weights="n_reversed")),
        ("different_censoring", model(), model(censored="lost")),
        ("different_censoring", model(censored="lost"), model(censored="lost_elsewhere")),
        ("different_censoring", model(censored="lost"), density("log(k) - k * y")),
        (
            "transformed_discrete_response",
            model(family="poisson"),
            model("I(y > 2) ~ x", "bernoulli"),
        ),
        (
            "transformed_discrete_response",
            model("I(y > 3) ~ x", "bernoulli"),
            model("I(y > 2) ~ x", "bernoulli"),
        ),
    ],
)
def test_refuses_in_either_order(code, a, b):
    for pair in ((a, b), (b, a)):
        with pytest.raises(InputError) as caught:
            check(*pair)
        assert (caught.value.code, caught.value.field[0]) == (code, "models")


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (model(), model("log(y / x) ~ x")),
        (model(family="poisson"), model(family="binomial", trials="n")),
        (model(family="ordinal"), model(family="categorical")),
        (model(family="poisson"), model(family="ordinal", levels=range(9))),
        (model("hit ~ x", "bernoulli"), model("hit ~ x", "binomial", trials="one")),
        (model("said ~ x", "bernoulli"), model("said ~ x", "categorical")),
        (model("said ~ x", "bernoulli"), model("I(said == 'yes') ~ 1", "bernoulli")),
        (model("I(y > 2) ~ x", "bernoulli"), model("I(y >= 3) ~ 1", "bernoulli")),
        (model(weights="n"), model(weights="n_again")),
        (model(), model(weights="one", censored="none")),
        (model(censored="lost"), model(family="weibull", censored="lost")),
    ],
)
def test_accepts_the_same_observations_however_written(a, b):
    assert check(a, b) == check(b, a) == []


def test_a_model_between_two_that_differ_does_not_hide_them():
    with pytest.raises(InputError, match="trials") as caught:
        check(
            model(family="poisson"),
            model(family="binomial", trials="n"),
            model(family="binomial", trials=9),
        )
    assert caught.value.field == ("models", 2, "trials")


def test_warns_of_what_it_cannot_check():
    assert check(model(), density("log(k) - k * y")) == ["unchecked_log_likelihood"]
    assert check(model(family="poisson"), model(family="ordinal")) == ["levels_from_data"]
