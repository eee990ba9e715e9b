"""Finite differences, against which exact derivatives are checked."""

import numpy as np


def slopes(function, point, step=1e-4):
    """Five-point derivatives of a batched function: coordinates first."""
    moves = step * np.eye(len(point))
    far, near = (function(point + k * moves) - function(point - k * moves) for k in (2, 1))
    return (8 * near - far) / (12 * step)


def check_derivatives(surface, point, tolerance=1e-6):
    point = np.asarray(point, float)
    (value,), (gradient,) = surface.gradient(point[None])
    assert np.isfinite(value)
    np.testing.assert_allclose(value, surface.value(point[None])[0], rtol=1e-12, atol=1e-12)
    for exact, numeric in [
        (gradient, slopes(surface.value, point)),
        (
            surface.hessian(point, np.eye(len(point))),
            slopes(lambda p: surface.gradient(p)[1], point),
        ),
    ]:
        atol = tolerance * (1 + np.abs(numeric).max())
        np.testing.assert_allclose(exact, numeric, rtol=0, atol=atol, equal_nan=False)
