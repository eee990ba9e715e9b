"""Formulas against R's coding."""

import numpy as np
import pytest

from core.errors import InputError
from core.model import ModelSpec, build_model
from core.table import Table
from tests.core.model.examples import DATA, build, refusal

X, Z, G = DATA["x"], DATA["z"], DATA["g"]


def coefficients(text, **options):
    return build(text, **options).names[:-1]


def design(text, **options):
    """The mean's columns by name, and its offset."""
    model = build(text, **options)
    mean = model.inputs[model.law.arguments[0].name]
    return dict(zip(model.names, mean.matrix, strict=False)), mean.offset


@pytest.mark.parametrize(
    ("right", "names"),
    [
        ("1", "Intercept"),
        ("x + g", "Intercept x g[T.b] g[T.c]"),
        ("0 + g + h", "g[a] g[b] g[c] h[T.v]"),
        ("x + g - 1", "x g[a] g[b] g[c]"),
        ("-1 + x + 1", "Intercept x"),
        ("x * g", "Intercept x g[T.b] g[T.c] x:g[T.b] x:g[T.c]"),
        ("x:g", "Intercept x:g[a] x:g[b] x:g[c]"),
        ("h/x", "Intercept h[T.v] h[u]:x h[v]:x"),
        ("h/g", "Intercept h[T.v] h[u]:g[T.b] h[v]:g[T.b] h[u]:g[T.c] h[v]:g[T.c]"),
        ("g * h", "Intercept g[T.b] g[T.c] h[T.v] g[T.b]:h[T.v] g[T.c]:h[T.v]"),
        ("0 + h:g", "h[u]:g[a] h[v]:g[a] h[u]:g[b] h[v]:g[b] h[u]:g[c] h[v]:g[c]"),
        ("z:x + x + x:z", "Intercept x z:x"),
        ("(x + z + h)^2 - x:z", "Intercept x z h[T.v] x:h[T.v] z:h[T.v]"),
        ("(x + z):h", "Intercept x:h[u] x:h[v] z:h[u] z:h[v]"),
        ("x + x^2 + x**3 + I(x ^ 2)", "Intercept x I(x^2) I(x^3)"),
        ("h^2", "Intercept h[T.v]"),
        ("log(x) + scale(z)", "Intercept log(x) scale(z)"),
        ("C(site)", "Intercept site[T.10] site[T.11] site[T.12]"),
        ("as.factor(coin) + C(g, 'c')", "Intercept coin[T.1] g[T.a] g[T.b]"),
    ],
)
def test_names(right, names):
    assert coefficients(f"y ~ {right}") == names.split()


def test_the_dot_leaves_out_columns_with_another_job():
    data = {"y": [1, 2, 4], "a b": [1, 0, 2], "ok": [True, False, True], "n": [1, 2, 3]}
    assert coefficients("log(y) ~ .", data=data, weights="n") == ["Intercept", "a b", "ok[T.true]"]
    assert coefficients("y ~ . - ok - n", data=data) == ["Intercept", "a b"]


def test_a_group_term_does_not_reorder_an_interaction():
    assert build("y ~ (z | g) + x:z").names[1] == "x:z"


def test_values():
    columns, offset = design("y ~ x:g + scale(z) + I(h == 'v') + offset(log(x)) + offset(z)")
    np.testing.assert_allclose(columns["x:g[b]"], X * (G == "b"))
    np.testing.assert_allclose(columns["scale(z)"], (Z - Z.mean()) / Z.std(ddof=1))
    np.testing.assert_allclose(columns["I(h == 'v')"], DATA["h"] == "v")
    np.testing.assert_allclose(offset, np.log(X) + Z)


def test_poly_is_the_table_of_orthogonal_polynomials():
    columns, _ = design("y ~ 0 + poly(x, 3)", data={"x": [1, 2, 3, 4, 5], "y": [1, 3, 2, 5, 4]})
    table = np.array([[-2, -1, 0, 1, 2], [2, -1, -2, -1, 2], [-1, 2, 0, -2, 1]])
    expected = table / np.linalg.norm(table, axis=1, keepdims=True)
    np.testing.assert_allclose(list(columns.values()), expected, atol=1e-14)


@pytest.mark.parametrize(
    ("right", "aliased"),
    [("x + I(2 * x) + z", ["I(2 * x)"]), ("I(0 * x + 0.1) + z", ["I(0 * x + 0.1)"]), ("x * g", [])],
)
def test_a_determined_column_is_not_counted(right, aliased):
    model = build(f"y ~ {right}")
    assert [model.names[i] for i in model.aliased] == aliased
    assert model.d == len(model.names) - len(aliased)


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ("y ~ doze", "unknown_column", "'dose'"),
        ("y ~ doze^2", "unknown_column", "'dose'"),
        ("y ~ 2 * x", "bad_term", "I("),
        ("y ~ x + log(y)", "bad_term", "predict itself"),
        ("y ~ x + 1 | g", "bad_term", "parentheses"),
        ("y ~ log(dose)", "bad_value", "row 1"),
        ("y ~ log(g)", "text_as_number", "(g == 'a')"),
        ("y ~ scale(0 * x + 0.1)", "constant_column", "constant"),
        ("y ~ C(x > 0)", "constant_column", "every row"),
        ("y ~ C()", "wrong_argument_count", "C(column)"),
        ("y ~ poly(coin, 2)", "bad_degree", "from 1 to 1"),
        ("y ~ I(x * 1e200)", "bad_value", "Rescale"),
        ("y ~ I(x / 1e200)", "bad_value", "Rescale"),
        ("y ~ I(coin == TRUE)", "unknown_column", "1 for true"),
        ("y ~ ifelse(x > 1, 1, 0)", "unknown_function", "comparison"),
        ("cbind(count, trials) ~ x", "unknown_function", "'trials'"),
        ("Surv(positive, coin) ~ x", "unknown_function", "'censored'"),
        ("y ~ C(x):C(z)", "design_too_large", "group term"),
        ("y ~ .^12", "too_many_terms", "2,000"),
        ("x + z", "syntax_error", "y ~ x"),
    ],
)
def test_refusals(text, code, words):
    error = refusal(text)
    assert (error.code, error.text) == (code, text)
    assert words in error.detail


def test_a_formula_that_is_sent_again_reads_the_new_table():
    def names(text, **columns):
        return build_model(ModelSpec(text), Table({"y": [1, 3, 2, 5], **columns})).names[1:-1]

    numbers, labels = [1, 2, 4, 8], ["a", "b", "a", "b"]
    for text, of_numbers in (("y ~ x", ["x"]), ("y ~ x^2", ["I(x^2)"]), ("y ~ .", ["x"])):
        assert names(text, x=numbers) == of_numbers
        assert names(text, x=labels) == ["x[T.b]"]
    assert names("y ~ .", z=numbers) == ["z"]
    with pytest.raises(InputError, match="no column 'x'"):
        names("y ~ x", z=numbers)
