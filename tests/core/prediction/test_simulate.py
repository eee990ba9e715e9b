import numpy as np
import pytest

from core.errors import InputError
from core.prediction.scale import scale_of
from core.prediction.simulate import simulate
from tests.core.prediction.fits import model_of

rng = np.random.default_rng(0)
DATA = {"y": rng.uniform(0.1, 0.9, 20), "k": rng.uniform(1, 2, 20)}


@pytest.mark.parametrize(
    "left",
    [
        *("log(y)", "log1p(y)", "log2(y)", "sqrt(y)", "1 / y", "exp(y)", "scale(y)", "log(y / k)"),
        *("(y^0.3 - 1) / 0.3", "log(y / (k - y))", "(y - 1)^2", "1 / (y - 1)", "y + y^3", "cos(y)"),
    ],
)
def test_a_transform_is_undone_on_the_branch_of_the_data(left):
    model = model_of(DATA, likelihood=f"{left} ~ normal(mu, sigma)")
    scale, values = scale_of(model), model.response.values
    assert scale(values) == pytest.approx(DATA["y"], rel=1e-10)
    if "k" not in left:  # far from each row's own value too
        assert scale(values[::-1]) == pytest.approx(DATA["y"][::-1], rel=1e-10)


@pytest.mark.parametrize(("left", "edge"), [("sqrt(y)", 0), ("1 / y", np.inf), ("(y - 1)^2", 1)])
def test_a_value_that_the_transform_cannot_give_goes_to_the_edge(left, edge):
    model = model_of(DATA, likelihood=f"{left} ~ normal(mu, sigma)")
    assert scale_of(model)(np.full(20, -1.0)) == pytest.approx(edge)


@pytest.mark.parametrize(
    ("cells", "family"),
    [
        (["b", "a"], "bernoulli"),
        ([True, False], "bernoulli"),
        ([1, 0], "bernoulli"),
        ([0.5, 7, 2], "ordinal"),
        (["x", "z", "y"], "categorical"),
    ],
)
def test_levels_are_simulated_as_sent(cells, family):
    counts = [60, 30, 10] if len(cells) == 3 else [80, 20]
    model = model_of({"y": cells, "w": counts}, formula="y ~ 1", family=family, weights="w")
    drawn = simulate(model, np.tile(model.start, (4000, 1)), np.random.default_rng(0))
    assert [100 * (drawn == cell).mean() for cell in cells] == pytest.approx(counts, abs=2)


def test_a_log_likelihood_cannot_be_simulated():
    model = model_of(DATA, log_likelihood="-r * y", parameters=["r"])
    with pytest.raises(InputError, match="no response"):
        simulate(model, model.start[None], rng)
