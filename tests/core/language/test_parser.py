import math

import pytest

from core import limits
from core.errors import InputError, TooLargeError
from core.language.constants import read_call, read_number, write_call
from core.language.parser import parse


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 + 2 * 3", 7),
        ("2 ^ 3 ^ 2", 512),
        ("-2 ** 2", -4),
        ("2 ^ -1", 0.5),
        ("8 / 4 / 2 - 3 - 1", -3),
        ("1 + 1 >= 2", 1),
        (".5e1 + 1.", 6),
        ("\tlog(exp(2))\n* pi ", 2 * math.pi),
    ],
)
def test_order_of_operators(text, value):
    assert read_number(parse(text)) == pytest.approx(value)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("身長 + ऊँचाई * λ_1", ["身長", "ऊँचाई", "λ_1"]),
        ("`a + b (kg)` ~ Sepal.Length", ["a + b (kg)", "Sepal.Length"]),
        ("`tick``ed` + lambda + `1`", ["tick`ed", "lambda", "1"]),
    ],
)
def test_names(text, names):
    assert parse(text).names() == names


@pytest.mark.parametrize(
    ("text", "character", "words"),
    [
        ("", 1, "the text ends"),
        ("y ~ x +", 8, "the text ends"),
        ("y ~ (x + z", 11, "')'"),
        ("y ~ body mass", 10, "backticks"),
        ("y ~ `x", 5, "never closed"),
        ("y ~ poly(x, degree=2)", 19, "by position"),
        ("y ~ 2x", 6, "'*'"),
        ("y ~ b %in% a", 7, "a/b"),
        ("0 < x < 1", 7, "parentheses"),
        ("y ~ x ~ z", 7, "parentheses"),
        ("__import__('os').system('id')", 17, "found '.'"),
        ("x; drop table", 2, "found ';'"),
    ],
)
def test_an_error_points_at_its_character(text, character, words):
    with pytest.raises(InputError) as caught:
        parse(text, ("model", "formula"))
    error = caught.value
    assert (error.code, error.text, error.character) == ("syntax_error", text, character)
    assert error.field == ("model", "formula")
    assert words in error.detail


@pytest.mark.parametrize("text", ["(" * 5000, "-" * 5000, "2^" * 5000, "x" * 100_001])
def test_limits(text):
    with pytest.raises(TooLargeError):
        parse(text)


def test_a_long_sum_is_not_deep():
    count = limits.TEXT_LENGTH // 20
    assert read_number(parse("+".join("1" * count))) == count


@pytest.mark.parametrize("text", ["9^9^9", "1/0", "log(-1)", "1e999", "x", "'a'", "eval(1)"])
def test_a_constant_is_a_finite_number(text):
    with pytest.raises(InputError):
        read_number(parse(text))


def test_numbers_survive_as_text():
    numbers = (0.1 + 0.2, -1e-300, 1e22, 3.0)
    assert read_call(write_call("f", numbers), ()) == ("f", numbers)
