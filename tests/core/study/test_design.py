import numpy as np
import pytest

from core.errors import InputError
from core.study.design import Design
from core.table import Table

DATA = Table({"g": ["a", "b", "c"], "on": [True, False, None], "t": [1, 2, 30]})


def columns(predictors, n, fixed):
    design, rng = Design.read(predictors, DATA, fixed), np.random.default_rng(0)
    return design.columns(design.sample(n, rng), rng)


def test_a_fixed_design_starts_over():
    found = columns({}, 4, fixed=True)
    assert found["g"].tolist() == ["a", "b", "c", "a"]
    assert found["on"].tolist() == [True, False, None, True]


def test_resampling_keeps_rows_whole_and_draws_follow_them():
    found = columns({"x": "uniform(t, t + 0.5)"}, 100, fixed=False)
    assert set(zip(found["g"], found["x"] // 1, strict=True)) == {("a", 1), ("b", 2), ("c", 30)}
    assert (found["t"][:-3] != found["t"][3:]).any()


@pytest.mark.parametrize(
    ("predictors", "code"),
    [
        ({"x": "normal(0, -1)"}, "bad_argument"),
        ({"x": "uniform(2, t)"}, "bad_argument"),
        ({"x": "normal(z, 1)", "z": "normal(0, 1)"}, "unknown_column"),
        ({"x": "normal(g, 1)"}, "text_as_number"),
        ({"x": "flat()"}, "bad_predictor"),
        ({"x": "3"}, "syntax_error"),
        ({"t": "normal(0, 1)"}, "name_clash"),
    ],
)
def test_a_bad_predictor_is_refused(predictors, code):
    with pytest.raises(InputError) as refusal:
        columns(predictors, 5, fixed=True)
    assert (refusal.value.code, refusal.value.field[0]) == (code, "predictors")


def test_long_ids_stay_apart():
    design = Design.read({}, Table({"id": [2**60, 2**60 + 1]}), fixed=True)
    assert len(Table(design.given)["id"].levels[0]) == 2
