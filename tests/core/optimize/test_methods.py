from typing import get_args

import numpy as np
import pytest

from core.errors import InputError
from core.optimize.options import Method, OptimizerOptions

LINE = "y ~ normal(a + b * x, 1)"
POINTS = {"x": np.array([0.0, 1, 2, 3, 4]), "y": np.array([1.2, 2.7, 5.1, 7.4, 8.8])}
DESIGN = np.column_stack([np.ones(5), POINTS["x"]])
ORIGIN = {"a": 0, "b": 0}


@pytest.mark.parametrize("method", get_args(Method))
def test_every_method_solves_the_score_equations_by_itself(fit, rng, method):
    year = np.arange(1990, 2030)
    y = rng.poisson(np.exp(0.08 * (year - 1990)))
    result = fit("y ~ x", {"x": year, "y": y}, {"method": method}, family="poisson")
    a, b = (each.estimate for each in result.parameters.values())
    design, mean = np.column_stack([np.ones(40), year]), np.exp(a + b * year)
    assert result.converged
    assert not result.warnings  # so Newton did not do the work
    assert design.T @ (y - mean) == pytest.approx([0, 0], abs=1e-5)
    assert result.covariance == pytest.approx(np.linalg.inv(design.T * mean @ design), rel=1e-6)


@pytest.mark.parametrize("method", get_args(Method))
def test_the_iteration_limit_is_kept_and_named(fit, method):
    options = {"method": method, "max_iterations": 2, "trace": True}
    start = {"a": 30, "b": -20, "s": 0.1}
    result = fit("y ~ normal(a + b * x, s)", POINTS, options, start=start)
    assert (result.converged, result.iterations, len(result.trace)) == (False, 2, 3)
    assert result.trace[0].parameters == pytest.approx(start)
    assert result.warnings[0].code == "iteration_limit"
    assert not result.criteria["aic"].reliable


@pytest.mark.parametrize("method", get_args(Method))
def test_separation_is_named_after_every_method(fit, method):
    data = {"x": [1, 2, 3, 4, 5, 6], "y": [0, 0, 0, 1, 1, 1]}
    result = fit("y ~ x", data, {"method": method}, family="bernoulli")
    assert [warning.code for warning in result.warnings][:1] == ["separation"]


@pytest.mark.parametrize(("method", "rate"), [("gradient_ascent", 0.02), ("newton_raphson", 0.5)])
def test_a_learning_rate_gives_the_textbook_iteration(fit, method, rate):
    options = {"method": method, "learning_rate": rate, "tolerance": 1e-3, "trace": True}
    result = fit(LINE, POINTS, options, start=ORIGIN)
    path, step = [np.zeros(2)], np.ones(2)
    while np.abs(step).max() > 1e-3:
        step = rate * DESIGN.T @ (POINTS["y"] - DESIGN @ path[-1])
        if method == "newton_raphson":
            step = np.linalg.solve(DESIGN.T @ DESIGN, step)
        path.append(path[-1] + step)
    assert [list(each.parameters.values()) for each in result.trace] == pytest.approx(
        np.array(path)
    )
    assert [each.estimate for each in result.parameters.values()] == pytest.approx(path[-1])


def test_too_large_a_learning_rate_diverges(fit):
    result = fit(LINE, POINTS, {"method": "gradient_ascent", "learning_rate": 1}, start=ORIGIN)
    assert (result.converged, result.warnings[0].code) == (False, "diverged")


def test_textbook_newton_stops_at_a_saddle_that_auto_leaves(fit):
    model, start = "y ~ normal(b^2 * x, 1)", {"b": 0.01}
    stuck = fit(model, POINTS, {"method": "newton_raphson", "learning_rate": 1}, start=start)
    assert (stuck.converged, stuck.warnings[0].code) == (False, "saddle")
    assert "'b'" in stuck.warnings[0].message
    found = fit(model, POINTS, {"restarts": 0}, start={"b": 0}).parameters["b"].estimate
    assert found**2 == pytest.approx(POINTS["x"] @ POINTS["y"] / 30)


def test_a_learning_rate_is_refused_where_it_would_be_ignored():
    with pytest.raises(InputError, match="chooses its own steps"):
        OptimizerOptions("bfgs", learning_rate=0.1)
