import numpy as np
import pytest
from numpy.testing import assert_allclose

from core.model import ModelSpec, build_model
from core.table import Table

RNG = np.random.default_rng(0)
X = RNG.uniform(0, 2, 450)
DATA = {
    "x": X,
    "dose": np.where(X < 0.3, 0, X),
    "y": RNG.gamma(3, 1, 450),
    "count": RNG.poisson(2, 450) * RNG.integers(2, size=450),
    "g": RNG.integers(4, size=450),
    "w": RNG.integers(1, 5, 450),
    "cut": RNG.integers(2, size=450),
}
MODELS = [
    {"formula": "y ~ 1", "components": 4},
    {"formula": "y ~ x", "components": 3, "weights": "w"},
    {"formula": "y ~ x", "components": 2, "family": "weibull", "censored": "cut"},
    {"formula": "count ~ x", "family": "zero_inflated_poisson", "formulas": {"zero": "~ x"}},
    {"likelihood": "y ~ mixture(p, normal(a[g], s), exponential(s))", "parameters": ["a"]},
    {"likelihood": "y ~ mixture(p, normal(dose^h, 1), normal(m, 2))", "parameters": ["h"]},
    {"likelihood": "y ~ mixture(p, uniform(0, 4), lognormal(m, s))"},
]


@pytest.mark.parametrize("walkers", [40, 600])
@pytest.mark.parametrize("spec", MODELS, ids=str)
def test_a_batch_s_gradient_is_the_slope_of_its_values(spec, walkers):
    model = build_model(ModelSpec(**spec), Table(DATA))
    start = model.space.unconstrain(model.start[None])
    theta = model.space.constrain(start + RNG.normal(0, 0.3, (walkers, start.shape[1])))
    if "h" in model.names:
        theta[:, model.names.index("h")] = RNG.uniform(0.5, 2, walkers)
    step = 1e-6 * RNG.normal(size=theta.shape)
    for surface in (model.rows, model.likelihood):
        values, gradients = surface.gradient(theta)
        assert_allclose(values, surface.value(theta), rtol=1e-12)
        rise = (surface.value(theta + step) - surface.value(theta - step)) / 2
        assert np.isfinite(rise).all()
        assert_allclose(np.vecdot(gradients, step), rise, rtol=1e-6, atol=1e-10)
