"""Random text goes through the parser and the algebra, and must mean what it does to NumPy."""

import functools
import itertools
import pickle
import weakref

import mpmath as mp
import numpy as np
import pytest
from scipy import special

from core.algebra import apply, evaluate, symbol
from core.algebra.expression import add, forget_if_crowded, nodes
from core.algebra.functions import FUNCTIONS as ALGEBRA
from core.algebra.special import lgamma, polygamma, stirling_error
from core.kernel.predictor import Lookup, Predictor
from core.kernel.rowsum import RowSum
from core.language.parser import parse
from core.language.translate import USER_FUNCTIONS, Translator
from tests.core.differences import check_derivatives

SCIPY = {"lgamma": "gammaln", "logistic": "expit", "logit": "logit", "normal_cdf": "ndtr"}
FUNCTIONS = {
    name: getattr(special, SCIPY[name]) if name in SCIPY else getattr(np, name)
    for name in USER_FUNCTIONS
}
OPERATORS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}


class Symbols(Translator):
    def name(self, node):
        return symbol(node.word)


def read(text):
    return Symbols().expression(parse(text))


def random_text(rng, values, depth):
    """Text and its value, which is NaN wherever any part is out of the ordinary."""
    if depth == 0 or rng.random() < 0.1:
        text = rng.choice([*"aabbx", "1", "1", "2", "0.5", "3"])
        return text, values[text] if text in values else np.float64(text)
    text, value = random_text(rng, values, depth - 1)
    if rng.random() < 0.35:
        name = rng.choice([*FUNCTIONS, *["exp", "log"] * 4])
        text, value = f"{name}({text})", FUNCTIONS[name](value)
    else:
        sign, (other, second) = rng.choice([*OPERATORS]), random_text(rng, values, depth - 1)
        text, value = (
            f"({text} {sign} {other})",
            OPERATORS[sign](value, second) + 0 * value * second,
        )
    return text, np.where((abs(value) < 1e3) & (abs(value) > 1e-3), value, np.nan)


@np.errstate(all="ignore")
def test_random_expressions_equal_numpy():
    rng, compared = np.random.default_rng(0), 0
    theta, x = rng.uniform(-2, 2, (60, 2)), rng.uniform(-2, 2, 80)
    values = {"a": theta[:, :1], "b": theta[:, 1:], "x": x}
    inputs = {"a": 0, "b": Predictor(80, lookups=(Lookup(np.ones(80, int)),)), "x": x}
    for _ in range(400):
        text, expected = random_text(rng, values, 4)
        expected = np.broadcast_to(expected, (60, 80))
        rows, usable = RowSum(read(text), inputs, np.ones(80)), ~np.isnan(expected)
        found = rows.pointwise(theta)
        np.testing.assert_allclose(found[usable], expected[usable], 1e-7, err_msg=text)
        whole = usable.all(axis=1)  # the sum goes through reused buffers
        np.testing.assert_allclose(rows.value(theta)[whole], found.sum(axis=1)[whole], 1e-9, 1e-9)
        compared += usable.any()
    assert compared > 250


@pytest.mark.parametrize(
    "text",
    [f"{name}(a * x + b^2)" for name in USER_FUNCTIONS]
    + ["a^(b * x)", "x^a / (b^a + x^a)", "(a < x) * b^3 / a^2", "log(1 - exp(-a * x * b))"],
)
def test_derivatives(text):
    rows = RowSum(read(text), {"a": 0, "b": 1, "x": np.array([0.2, 0.9])}, np.array([1.0, 2]))
    check_derivatives(rows, [0.5, 0.4])


def test_derivatives_by_many_symbols():
    units = " + ".join(f"a{i} * tanh(b{i} * x + a{i}^2)^b{i}" for i in range(6))
    inputs = {f"{letter}{i}": 2 * i + (letter == "b") for i in range(6) for letter in "ab"}
    rows = RowSum(read(f"log({units}) * (a0 > 0)"), inputs | {"x": np.arange(3.0)}, np.ones(3))
    check_derivatives(rows, np.linspace(0.4, 1.5, 12))


@pytest.mark.parametrize(
    ("text", "x", "value"),
    [
        ("log(1 + exp(x))", 900, 900),
        ("log(1 + exp(x))", -50, np.exp(-50)),
        ("log(1 - logistic(x))", 900, -900),
        ("log(1 / (1 + exp(-x)))", -900, -900),
        ("exp(x) / (1 + exp(x))", 900, 1),
        ("log(exp(x) / (1 + exp(x)))", -900, -900),
        ("1 - exp(-x)", 1e-20, 1e-20),
        ("exp(x) - 1", 1e-20, 1e-20),
        ("log(2 * exp(x))", 900, 900 + np.log(2)),
        ("log(1 - normal_cdf(x))", 50, special.log_ndtr(-50)),
        ("sqrt(x^2)", -3, 3),
    ],
)
def test_usual_spellings_survive_extremes(text, x, value):
    assert evaluate([read(text)], {"x": x})[0] == pytest.approx(value, rel=1e-13, abs=0)


@pytest.mark.parametrize("order", range(4))
def test_stirling_error(order):
    def error(x):
        return mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2

    points = [1e-3, 1.5, 14.9, 15.1, 1e6]
    with mp.workdps(50):
        expected = [float(mp.diff(error, mp.mpf(x), order)) for x in points]
    assert stirling_error(order, np.array(points)) == pytest.approx(expected, rel=1e-10, abs=0)


@pytest.mark.parametrize("order", range(4))
@pytest.mark.parametrize("counts", [[0, 1, 2, 3, 17, 40], [0, 1, 3, 900] * 40, [0, 2, 17, 10**7]])
def test_log_rising_by_sums_and_by_stirling(order, counts):
    shapes, compute = [1e-3, 0.7, 14.9, 300, 1e7], ALGEBRA[f"log_rising{order}"].compute

    @functools.cache
    def exact(y, a):
        def rising(a):
            return mp.loggamma(y + a) - mp.loggamma(a) - y * mp.log(a)

        with mp.workdps(60):
            return float(mp.diff(rising, mp.mpf(a), order))

    y, a = np.array(counts, float), np.array(shapes)[:, None]
    expected = np.array([[exact(each, shape) for each in counts] for shape in shapes])
    for found in (compute(y, a), compute(y, a + 0 * y)):  # one shape for all rows, and one for each
        assert (np.abs(found - expected) <= 1e-13 * (np.abs(expected) + (1 + y) / a**order)).all()


def test_long_columns_of_special_functions_equal_scipys():
    x, counts = np.geomspace(1e-8, 1e12, 5000), np.arange(4000.0) % 97
    np.testing.assert_allclose(polygamma(1, x), special.polygamma(1, x), rtol=1e-14)
    for column in (counts, counts + 0.5):
        np.testing.assert_array_equal(lgamma(column), special.gammaln(column))


@pytest.mark.parametrize("name", ALGEBRA)
def test_functions_take_arrays_without_an_axis(name):
    compute = ALGEBRA[name].compute
    count = {"log_beta_below": 3, "where": 3}.get(name, 1)
    count += name[0] in "<>=!" or name.startswith(
        ("logadd", "weigh", "log_rising", "log_gamma", "log_student")
    )
    with np.errstate(all="ignore"):
        for values in itertools.product([-2.0, 1e-200, 0.4, 20.0, 3e4], repeat=count):
            (expected,) = compute(*np.array(values)[:, None])
            np.testing.assert_allclose(compute(*map(np.array, values)), expected, rtol=1e-12)
            mixed = compute(*map(np.float64, values[:-1]), np.array(values[-1:]))
            np.testing.assert_allclose(mixed, [expected], rtol=1e-12)


def test_equal_expressions_are_one_object_even_through_a_pickle():
    built = apply("exp", symbol("a") * 2 + symbol("b"))
    assert pickle.loads(pickle.dumps(built)) is apply("exp", symbol("b") + 2 * symbol("a"))


def test_caches_let_go_of_large_expressions():
    large = add(*(symbol(f"s{i}") for i in range(60_000)))
    nodes([large])
    kept = weakref.ref(large)
    del large
    assert kept() is not None
    forget_if_crowded()
    assert kept() is None
