import copy
import pickle

import numpy as np
import pytest

from core.api import ModelSpec, Table, build_model, evaluate, fit_mle, sample_posterior

COPIERS = pytest.mark.parametrize(
    "copied", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))], ids=["copy", "pickle"]
)


def table(rows):
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, rows))
    return Table({"y": rng.poisson(2, rows), "x": x, "z": z, "g": np.arange(rows) % 7})


@COPIERS
@pytest.mark.parametrize(
    ("spec", "rows"),
    [
        (ModelSpec("y ~ x + z"), 100_000),
        (ModelSpec("y ~ x * z", family="poisson"), 100_000),
        (ModelSpec("y ~ x + (1 | g)"), 70),
        (ModelSpec(likelihood="y ~ poisson(a * exp(b * x))", start={"a": 1, "b": 0}), 70),
    ],
)
def test_a_copy_of_a_used_model_fits_as_it_does(copied, spec, rows):
    expected = fit_mle(model := build_model(spec, table(rows))).log_likelihood
    assert fit_mle(copied(model)).log_likelihood == pytest.approx(expected, rel=1e-12)


@COPIERS
def test_a_copy_keeps_the_rows_and_weights_that_were_chosen(copied):
    place = np.arange(50)
    model = build_model(ModelSpec("y ~ x"), table(50), rows=place > 9, held_out=place > 39)
    model = model.reweighted(2 * model.weights)
    other = copied(model)
    assert (other.n, other.frame.rows, other.notices) == (60, 40, model.notices)
    assert fit_mle(other).log_likelihood == fit_mle(model).log_likelihood


@COPIERS
@pytest.mark.parametrize("ask", [fit_mle, sample_posterior, evaluate])
def test_results_are_copied_too(copied, ask):
    result = ask(build_model(ModelSpec("y ~ x"), table(50)))
    assert repr(copied(result)) == repr(result)
