"""How new rows are read."""

import numpy as np
import pytest

from core.errors import InputError
from core.posterior import sample_posterior
from core.prediction import batches
from tests.core.prediction.fits import codes, column, model_of, run

X = np.arange(1.0, 13)
DATA = {"x": X, "f": ["2", "10"] * 6, "g": list("abc") * 4, "y": np.sin(X) + X / 3 + 2}


def test_new_rows_change_neither_the_fit_nor_each_other():
    formula = "y ~ poly(x, 2) + scale(log(x)) + f + (1 | g)"
    alone = run(DATA, {"x": [3], "f": ["2"], "g": ["a"]}, formula=formula)
    new = {"x": [3, 900, None], "f": ["2", "10", "other"], "g": ["a", "A", "b"], "y": [1, 500, 2]}
    among = run(DATA, new, formula=formula)
    posterior = sample_posterior(model_of(DATA, formula=formula))
    assert alone.parameters == among.parameters == posterior.parameters
    assert (among.priors, among.n, among.rows_dropped) == (posterior.priors, 12, 0)
    assert among.predictions[0].mean == pytest.approx(alone.predictions[0].mean, rel=1e-9)


def test_the_fitted_rows_sent_again_get_the_fitted_means(monkeypatch):
    monkeypatch.setattr("core.predict._USUAL_DRAWS", 10**6)  # every draw, however long the run
    spec = {"formula": "y ~ poly(x, 2) + f * scale(x)", "formulas": {"sigma": "~ x"}}
    found = run(DATA, {name: cells[:3] for name, cells in DATA.items()}, **spec)
    model = model_of(DATA, **spec)
    theta = np.array([[found.parameters[name].mean for name in model.names]])
    fitted = model.inputs[model.law.arguments[0].name].values(theta)[0]
    assert column(found, "mean") == pytest.approx(fitted[:3])


def test_a_row_with_a_null_predictor_keeps_its_place():
    found = run(DATA, [{"x": 1, "y": 3}, {"y": 3}, {"x": 12, "extra": "?"}], formula="y ~ x")
    first, second, third = found.predictions
    assert (second.mean, second.log_density) == (None, None)
    assert second.cause == "'x' is null in this row."
    assert first.mean < third.mean
    assert (found.held_out_n, found.held_out_loss) == (1, -first.log_density)
    assert "rows_not_predicted" in codes(found)
    assert run(DATA, {"x": [None]}, formula="y ~ x").predictions == [second]


@pytest.mark.parametrize(
    ("spec", "new", "code", "field", "row"),
    [
        ({"formula": "y ~ x"}, {"X": [1]}, "missing_column", ("x",), None),
        ({"formula": "y ~ x"}, {"x": [None, "3"]}, "bad_cell", ("x",), 2),
        ({"formula": "y ~ x"}, {"x": [1, 2, "a"]}, "bad_cell", ("x",), 3),
        ({"formula": "y ~ f"}, {"f": [2]}, "bad_cell", ("f",), 1),
        ({"formula": "y ~ f"}, {"f": [None, "2", "3"]}, "bad_value", (), 3),
        ({"formula": "y ~ C(x)"}, {"x": [1, 1.5]}, "bad_value", (), 2),
        ({"formula": "y ~ log(x)"}, {"x": [1, None, -1]}, "bad_value", (), 3),
        ({"formula": "log(y) ~ 1"}, {"y": [1, 0]}, "bad_value", (), 2),
        ({"formula": "x ~ 1", "family": "poisson"}, {"x": [1, 0.5]}, "bad_value", (), 2),
        ({"formula": "g ~ 1", "family": "categorical"}, {"g": ["a", "d"]}, "bad_value", (), 2),
        ({"formula": "y ~ 1", "weights": "x"}, {"y": [1, 2], "x": [1, -1]}, "bad_value", ("x",), 2),
        (
            {"likelihood": "y ~ normal(a[g], 1)", "priors": {"a": "normal(0, 9)"}},
            {"g": ["a", "z"]},
            "bad_value",
            (),
            2,
        ),
    ],
)
def test_errors_point_at_the_new_data(spec, new, code, field, row):
    with pytest.raises(InputError) as caught:
        run(DATA, new, **spec)
    error = caught.value
    assert (error.code, error.field, error.row) == (code, ("new_data", *field), row)
    assert row is None or f"row {row}" in error.detail


def test_a_response_needs_its_censoring():
    data = DATA | {"c": [0, 0, 1] * 4}
    assert run(data, {"x": [1]}, formula="y ~ x", censored="c").predictions[0].interval
    with pytest.raises(InputError, match="no column 'c'"):
        run(data, {"x": [1], "y": [2]}, formula="y ~ x", censored="c")


def test_long_ids_stay_apart():
    ids = [2**60 + i % 3 for i in range(12)]
    found = run(DATA | {"g": ids}, {"g": [2**60 + 1, 2**60 + 3]}, formula="y ~ (1 | g)")
    assert [row.new_group for row in found.predictions] == [False, True]
    short = run(DATA | {"g": ids}, {"g": np.array([7.0, np.nan])}, formula="y ~ (1 | g)")
    assert [row.new_group for row in short.predictions] == [True, False]


def test_batches_keep_rows_and_row_numbers(monkeypatch):
    new = {"x": [1, None, 2, 3, 4, 5], "g": list("aqrbsq")}
    whole = run(DATA, new, formula="y ~ log(x) + (1 | g)")
    monkeypatch.setattr(batches, "_batch_rows", lambda model, draws: 2)
    parts = run(DATA, new, formula="y ~ log(x) + (1 | g)")
    assert column(parts, "mean") == pytest.approx(column(whole, "mean"), abs=0.03, nan_ok=True)
    assert column(parts, "new_group").tolist() == [0, 0, 1, 0, 1, 1]
    with pytest.raises(InputError, match="row 6 of the new data"):
        run(DATA, new | {"x": [1, None, 2, 3, 4, -5]}, formula="y ~ log(x) + (1 | g)")
