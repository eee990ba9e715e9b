import pytest

from core.comparison.lineup import MOST_MODELS, line_up, own_seed
from core.errors import InputError, TooLargeError
from core.model import ModelSpec
from core.table import Table

DATA = Table({"y": [1, 3, 2, 5], "x": [1, 2, None, None], "z": [None, None, 1, 2]})
FLAT = ModelSpec("y ~ 1")


def test_default_names_tell_the_models_apart():
    specs = [
        ModelSpec("y  ~ 1", family="gamma", link="identity"),
        ModelSpec("y ~ 1", components=2),
        ModelSpec(likelihood="y ~ normal(0, 1)"),
        FLAT,
        ModelSpec("y ~ 1", priors={"sigma": "exponential(1)"}),
        ModelSpec("y ~ 1", name="model 4"),
    ]
    assert list(line_up(specs, DATA)) == [
        "y ~ 1 (gamma, identity link)",
        "y ~ 1 (2 components)",
        "y ~ normal(0, 1)",
        "model 4'",
        "model 5",
        "model 4",
    ]


@pytest.mark.parametrize(
    ("specs", "code", "field"),
    [
        ([FLAT], "too_few_models", ()),
        ([FLAT, FLAT], "duplicate_model", (1,)),
        (
            [ModelSpec("y ~ 1", name="a"), ModelSpec("y ~ x", name="a")],
            "duplicate_name",
            (1, "name"),
        ),
        ([FLAT, ModelSpec("y ~ x", name=" ")], "bad_name", (1, "name")),
        ([FLAT, ModelSpec("y ~ w")], "unknown_column", (1, "formula")),
        ([ModelSpec("y ~ x"), ModelSpec("y ~ z")], "no_rows", (1,)),
    ],
)
def test_refusals_name_the_model(specs, code, field):
    with pytest.raises(InputError) as caught:
        line_up(specs, DATA)
    assert (caught.value.code, caught.value.field) == (code, ("models", *field))


def test_too_many_models_are_refused_before_any_is_read():
    with pytest.raises(TooLargeError, match=str(MOST_MODELS)):
        line_up([ModelSpec("not a formula")] * (MOST_MODELS + 1), DATA)


def test_a_stream_depends_on_the_model_and_the_seed():
    assert len({own_seed(FLAT, 0), own_seed(FLAT, 1), own_seed(ModelSpec("y ~ x"), 0)}) == 3
