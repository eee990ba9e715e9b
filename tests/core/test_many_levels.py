"""A factor of many levels is looked up, and its cross-products skip the zeros."""

import numpy as np
import pytest

from core.mle import fit_mle
from core.model import ModelSpec, build_model, coefficients
from core.table import Table

LEVELS, ROWS = 130, 5200


def data(origin=0):
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=ROWS), rng.permutation(ROWS) % LEVELS
    mean = np.exp(1 + x / 4 + rng.normal(0, 0.3, LEVELS)[g])
    return {"y": rng.poisson(mean), "x": x + origin, "g": g, "w": rng.integers(3, size=ROWS)}


@pytest.mark.parametrize("origin", [0, 2000])
def test_a_poisson_fit_is_newtons(origin):
    y, x, g, _ = data().values()
    design = np.column_stack([np.ones(ROWS), x, g[:, None] == np.arange(1, LEVELS)])
    exact = np.eye(LEVELS + 1)[0] * np.log(y.mean())
    for _ in range(9):
        mean = np.exp(design @ exact)
        covariance = np.linalg.inv(design.T * mean @ design)
        exact += covariance @ (design.T @ (y - mean))
    model = build_model(ModelSpec("y ~ x + C(g)", family="poisson"), Table(data(origin)))
    found = list(fit_mle(model).parameters.values())[1:]
    assert any(getattr(each, "lookups", ()) for each in model.inputs.values())
    assert [each.estimate for each in found] == pytest.approx(exact[1:], abs=1e-9)
    assert [each.se for each in found] == pytest.approx(covariance.diagonal()[1:] ** 0.5, rel=1e-7)


@pytest.mark.parametrize(
    "spec",
    [
        ModelSpec("y ~ x * C(g)"),
        ModelSpec("y ~ 0 + C(g) + offset(x)", weights="w"),
        ModelSpec("y ~ C(g) + C(w):C(g)"),
        ModelSpec("y ~ x + C(g)", formulas={"sigma": "~ x"}),
        ModelSpec("y ~ x + C(g)", family="negative_binomial", bounds={"x": [0, None]}),
        ModelSpec("w ~ x + C(g)", family="ordinal"),
    ],
)
def test_lookups_give_the_derivatives_that_columns_give(spec, monkeypatch):
    def expansion():
        model = build_model(spec, Table(data()))
        point = model.space.unconstrain(model.start[None])[0] + np.cos(np.arange(model.fixed)) / 9
        return model.log_likelihood.expand(point, model.basis)

    looked_up = expansion()
    monkeypatch.setattr(coefficients, "MANY_LEVELS", np.inf)
    for own, other in zip(looked_up, expansion(), strict=True):
        assert np.abs(own - other).max() < 1e-10 * np.abs(other).max()
