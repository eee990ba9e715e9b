"""The rows of a model as plots show them."""

import numpy as np

from core.arrays import Array
from core.kernel.rowsum import take_rows
from core.model import Model
from core.prediction.filled import Filled, fill
from core.prediction.scale import scale_of


def some_rows(model: Model, most: int) -> Array:
    """All, or a random sample. Models of the same rows get the same."""
    if model.frame.rows <= most:
        return np.arange(model.frame.rows)
    return np.sort(np.random.default_rng(0).choice(model.frame.rows, most, replace=False))


def some_observations(model: Model, most: int) -> Array:
    """The same, where a row occurs as often as its weight says."""
    if model.n <= most:
        return np.repeat(np.arange(model.frame.rows), model.weights.astype(int))
    ends = model.weights.cumsum()
    return ends.searchsorted(
        (np.arange(most) + np.random.default_rng(0).random(most)) * ends[-1] / most
    )


def response_of(model: Model) -> tuple[str, Array]:
    """Its name and values: of the column as sent, unless that is lost or holds labels."""
    assert model.response
    response, column = model.response, model.frame[model.response.column]
    if not scale_of(model).undone:
        return response.node.text, response.values
    as_coded = response.levels is not None or column.is_text
    return response.column, response.values if as_coded else column.as_numbers


def filled_at(model: Model, theta: Array, rows: Array) -> Filled:
    assert model.law
    return fill(model.law, take_rows(model.inputs, rows), theta, len(rows))


def replicated(model: Model, theta: Array, rows: Array, copies: int) -> Array:
    """Copies × rows of simulated responses, in the terms of `response_of`."""
    filled = filled_at(model, theta[np.arange(copies) % len(theta)], rows)
    return scale_of(model).take(rows)(filled.draw(np.random.default_rng(0)))
