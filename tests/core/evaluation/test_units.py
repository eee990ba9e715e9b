import numpy as np
import pytest

from core.errors import InputError
from tests.core.evaluation.conjugate import assert_near, codes, gaussian_left_out, run

HIERARCHY = {
    "likelihood": "y ~ normal(a[g], 1)",
    "priors": {"a": "normal(mu, 0.8)", "mu": "normal(0, 2)"},
}


def grouped(groups=12, size=4):
    rng, g = np.random.default_rng(0), np.repeat(np.arange(groups), size)
    return g, rng.normal(0, 0.8, groups)[g] + rng.normal(size=len(g))


def test_new_groups_with_their_effects_integrated_out():
    g, y = grouped()
    found = run(HIERARCHY, {"y": y, "g": g}, "dic waic loo", 0.1, leave_out="g", pointwise=True)
    truth = gaussian_left_out(y, np.eye(len(g)) + 0.64 * (g[:, None] == g) + 4, g)
    dic, waic, loo = found.criteria.values()
    assert (dic.conditional, waic.conditional, loo.conditional) == (True, False, False)
    assert_near(loo, truth.sum())
    assert_near(waic, truth.sum(), slack=0.1)
    assert loo.se == pytest.approx(np.sqrt(12) * truth.std(ddof=1), rel=0.05)
    assert loo.watanabe == pytest.approx(loo.deviance / (2 * 48))
    assert waic.watanabe == pytest.approx(found.training_loss + waic.penalty / 48)
    assert found.pointwise.groups == [str(level) for level in range(12)]
    assert found.pointwise.deviance["loo"] == pytest.approx(truth, abs=0.1)


def test_groups_with_parameters_of_their_own_are_refitted_whole():
    g, y = grouped(groups=3, size=6)
    model = {"likelihood": "y ~ normal(a[g], 1)", "priors": {"a": "normal(0, 5)"}}
    found = run(model, {"y": y, "g": g}, "waic loo", 0.3, leave_out="g", pointwise=True)
    truth = gaussian_left_out(y, np.eye(len(g)) + 25 * (g[:, None] == g), g)
    assert found.pointwise.refitted == [1, 2, 3]
    assert_near(found.criteria["loo"], truth.sum())
    assert "high_pointwise_variance" in codes(found.criteria["waic"])


def test_an_unknown_column_is_refused_by_name():
    g, y = grouped()
    with pytest.raises(InputError, match="no column 'gg'") as error:
        run(HIERARCHY, {"y": y, "g": g}, "loo", leave_out="gg")
    assert error.value.field == ("leave_out",)


def test_pointwise_values_follow_the_rows_as_sent():
    y = np.random.default_rng(0).poisson(3, 200).tolist()
    y[4], w = None, [1, 2, 0, 3] * 50
    model = {"likelihood": "y ~ poisson(rate)", "priors": {"rate": "gamma(2, 1)"}, "weights": "w"}
    found = run(model, {"y": y, "w": w}, "aic bic dic waic loo", pointwise=True)
    used = np.array([weight > 0 and count is not None for count, weight in zip(y, w, strict=True)])
    for name, values in found.pointwise.deviance.items():
        assert (np.isfinite(values) == used).all()
        assert np.nan_to_num(values) @ w == pytest.approx(found.criteria[name].deviance)
        assert len({(y[row], values[row]) for row in np.flatnonzero(used)}) <= len(set(y))
    assert len(found.pointwise.deviance) == 5
    assert len(found.pointwise.pareto_k) == 200
