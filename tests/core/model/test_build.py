"""Which rows a model uses, how large it may be, and that no text gives anything but a refusal."""

import random

import numpy as np
import pytest
from scipy import stats

from core import limits
from core.errors import InputError
from core.model import ModelSpec, usable_rows
from core.table import Table
from tests.core.model.examples import DATA, ROWS, build, near_start, refusal, somewhere

LAST = np.arange(ROWS) >= ROWS - 10


def test_a_null_in_a_used_column_drops_its_row():
    data = {"y": [1, None, 3, 4, 6], "x": [1, 2, None, 4, 5], "g": [*"abcad"], "other": [None] * 5}
    model = build("y ~ x + g", data)
    assert (model.n, model.frame.rows_dropped) == (3, 2)
    assert model.names == ["Intercept", "x", "g[T.d]", "sigma"]
    assert usable_rows(ModelSpec(formula="y ~ x"), Table(data)).tolist() == [1, 0, 0, 1, 1]
    assert "'other' is null in every row" in refusal("y ~ other", data=data).detail


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("scale(y) ~ poly(x, 2) + scale(z) * g + offset(x)", {"weights": "times"}),
        ("log(positive) ~ x + (x | g)", {"censored": "side"}),
        ("rating ~ x", {"family": "ordinal"}),
        ("count ~ x", {"family": "binomial", "trials": "trials", "components": 2}),
        (None, {"likelihood": "positive ~ uniform(0, top)"}),
    ],
)
@pytest.mark.parametrize("known", [True, False])
def test_held_out_rows_inform_nothing(text, options, known):
    outcomes = ["y", "positive", "rating", "count", "side", "times"]
    data = {} if known else {name: np.where(LAST, None, DATA[name]) for name in outcomes}
    model = build(text, data, held_out=LAST, **options)
    alone = build(text, {name: column[~LAST] for name, column in DATA.items()}, **options)
    assert (model.n, model.priors.texts) == (alone.n, alone.priors.texts)
    points = near_start(alone, 3)
    assert model.log_likelihood.value(points) == pytest.approx(alone.log_likelihood.value(points))
    assert model.log_prior.value(points) == pytest.approx(alone.log_prior.value(points))
    assert (model.distinct_row == -1).sum() == 10


def test_held_out_rows_are_predicted():
    model = build("y ~ x", held_out=LAST)
    theta, p = somewhere(model)
    expected = stats.norm(p["Intercept"] + p["x"] * DATA["x"], p["sigma"]).logpdf(DATA["y"])
    np.testing.assert_allclose(model.all_rows.pointwise(theta)[0], expected)


def test_a_new_level_is_a_new_group_but_no_new_coefficient():
    data = {"g": np.where(LAST, "new", DATA["g"])}
    assert "Intercept|g[new]" in build("y ~ (1 | g)", data, held_out=LAST).names
    assert refusal("y ~ g", data=data, held_out=LAST).row == ROWS - 9


def test_five_thousand_groups():
    rng = np.random.default_rng(0)
    data = {"y": rng.normal(size=20_000), "x": rng.random(20_000), "g": np.arange(20_000) // 4}
    model = build("y ~ x + (x | g)", data)
    assert (model.d, model.space.dimension) == (6, 10_006)
    assert np.isfinite(model.log_prior.gradient(near_start(model))[1]).all()


def test_a_long_linear_statement_is_one_matrix_product():
    data = {f"x{i}": column for i, column in enumerate(np.random.default_rng(0).random((301, 400)))}
    mean = " + ".join(f"b{i} * x{i}" for i in range(1, 301))
    names = [f"b{i}" for i in range(1, 301)]
    model = build(likelihood=f"x0 ~ normal({mean}, s)", parameters=names, data=data)
    assert len(model.rows.variables) == 2


def test_the_deepest_text_has_derivatives():
    mean = "k * x"
    for _ in range(limits.NESTING - 3):
        mean = f"tanh(1 + x / {mean}^2)"
    model = build(likelihood=f"y ~ normal({mean}, 1)", parameters=["k"])
    assert np.isfinite(model.likelihood.hessian(np.ones(1), np.eye(1))).all()


ATOMS = [*DATA, *"xxxgghab.01", "2", "0.5", "1e300", "'a'", "a[g]", "b[site]", "pi", "`x`", "é"]
CALLS = ["log", "exp", "sqrt", "I", "C", "scale", "offset", "poly", "logistic", ""]
SIGNS = [*"+++-**/:^|<", "||", "=="]
LAWS = ["normal", "gamma", "poisson", "binomial", "uniform", "ordinal", "categorical", "dirichlet"]
FAMILIES = ["normal"] * 4 + ["gamma", "poisson", "bernoulli", "beta", "ordinal", "categorical"]


def random_options(rng):
    def text(depth=2):
        if depth == 0 or rng.random() < 0.3:
            return rng.choice(ATOMS)
        if rng.random() < 0.4:
            return f"{rng.choice(CALLS)}({listed(depth - 1, [0, 1, 1, 1, 1, 1, 2])})"
        return f"{text(depth - 1)} {rng.choice(SIGNS)} {text(depth - 1)}"

    def listed(depth, counts):
        return ", ".join(text(depth) for _ in range(rng.choice(counts)))

    def law():
        if rng.random() < 0.15:
            return f"mixture({text(0)}, {law()}, {law()})"
        return f"{rng.choice(LAWS)}({listed(1, [1, 2, 2, 2])})"

    left = rng.choice([*["y", "positive", "count", "coin", "rating"] * 2, text(1)])
    forms = [
        {"text": f"{left} ~ {text(3)}", "family": rng.choice(FAMILIES)},
        {"text": f"{left} ~ ({text(1)} | {text(1)})", "components": rng.choice([1, 1, 2])},
        {"likelihood": f"{left} ~ {law()}"},
        {"log_likelihood": f"a * {text(3)}", "parameters": ["a"]},
    ]
    key = rng.choice(["a", "b", "x", "g", "sigma", "Intercept", "cut", "w"])
    extras = [
        *[{}] * 4,
        {"priors": {key: law()}},
        {"bounds": {key: [rng.choice([None, 0, 2]), rng.choice([None, 1])]}},
        {"start": {key: rng.choice([-1, 0, 1e300])}},
        {"derived": {"d": text()}},
        {rng.choice(["weights", "censored"]): rng.choice([*DATA])},
    ]
    return rng.choice(forms) | rng.choice(extras)


@pytest.mark.filterwarnings("error")
def test_random_models_are_built_or_refused():
    rng, built = random.Random(0), 0
    for _ in range(1500):
        options = random_options(rng)
        try:
            model = build(**options)
        except InputError:
            continue
        built += 1
        assert np.isfinite(model.start).all(), options
        model.log_likelihood.gradient(near_start(model))
        model.log_prior.gradient(near_start(model))
    assert built > 100
