"""The inner iterations, on problems with known answers."""

import numpy as np
import pytest

from core.algebra import apply, symbol
from core.kernel.rowsum import RowSum
from core.optimize.climb import climb, standard_mix
from core.optimize.marquardt import minimise_squares
from tests.core.differences import check_derivatives

A, B, X = map(symbol, "abx")


def test_each_start_of_a_batch_reaches_rosenbrocks_minimum_or_stays_where_there_is_none():
    def residuals_at(values):
        a, b = values.T
        slopes = np.array([[-20 * a, -np.ones(len(a))], [10 + 0 * a, 0 * a]]).transpose(2, 0, 1)
        return np.column_stack([10 * (b - a**2), 1 - a]), lambda some: slopes[some]

    starts = np.array([[-1.2, 1], [np.nan, 0], [0, 0], [300, -40], [1, 1]])
    expected = np.where(np.isnan(starts[:, :1]), starts, 1)
    np.testing.assert_allclose(minimise_squares(residuals_at, starts), expected, rtol=1e-10)


@pytest.mark.parametrize("dear", [False, True])
def test_a_climb_ends_at_the_top_with_the_curvature_there(dear):
    surface = RowSum(
        3 * A - apply("exp", A) - (B - A) ** 2 - (B - A) ** 4, {"a": 0, "b": 1}, np.ones(1)
    )
    summit = climb(surface, np.array([-2.0, 4]), np.eye(2), tolerance=1e-14, dear=dear)
    assert summit.converged
    np.testing.assert_allclose(summit.point, np.log(3), atol=1e-6)
    np.testing.assert_allclose(summit.hessian, [[-5, 2], [2, -2]], atol=1e-5)


def test_the_curvature_of_a_log_of_several_exponentials():
    parts = apply("logaddexp", apply("logaddexp", A * X, -((X - B) ** 2) / A), apply("sin", A * B))
    inputs = {"a": 0, "b": 1, "x": np.linspace(-2, 2, 9)}
    check_derivatives(RowSum(A * B * X - 2 * parts, inputs, np.arange(9.0)), [0.7, -0.4])


@pytest.mark.parametrize("least", [0.5, 1.2e-4, 0.8e-4, -0.1])
def test_standard_axes_need_every_scaled_curvature_above_the_flattest(least):
    # Three pairs of directions, each with the eigenvalues `least` and 2 − `least`, in wild units.
    cosines = np.kron(np.eye(3), [[1, 1 - least], [1 - least, 1]])
    units = 10.0 ** np.array([-40, 0, 3, 9, -2, 60])
    information = cosines * units * units[:, None]
    mix = standard_mix(-information, 1e-4)
    if least < 1e-4:
        assert mix is None
    else:
        np.testing.assert_allclose(mix.T @ information @ mix, np.eye(6), atol=1e-9)
