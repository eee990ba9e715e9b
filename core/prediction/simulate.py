"""Responses drawn from a model at given parameters."""

from collections.abc import Sequence

import numpy as np

from core.algebra import Expr
from core.arrays import Array
from core.errors import InputError
from core.kernel.rowsum import Kernel
from core.model import Model
from core.prediction.scale import scale_of


@np.errstate(all="ignore")
def simulate(model: Model, theta: Array, rng: np.random.Generator) -> Array:
    """One uncensored response for each row of `theta` and of the frame, whatever its weight.

    Draws × rows, as the response column was sent: a transform such as `log(y)` is undone, and
    levels are their numbers or labels. A left side that loses the column, such as `y > 3`, stays
    as it is (see `Scale.undone`). Where an argument is outside its domain, the draw is NaN or None.
    """
    if model.law is None:
        detail = "A 'log_likelihood' has no response to simulate. Write it as a 'likelihood'."
        raise InputError("model_form", detail, (*model.path, "log_likelihood"))
    shape = (len(theta), model.frame.rows)

    def values(outputs: Sequence[Expr]) -> list[Array]:
        return [np.broadcast_to(each, shape) for each in Kernel(outputs, model.inputs)(theta)]

    drawn = model.law.draw(rng, values)
    if (levels := levels_of(model)) is None:
        return scale_of(model)(drawn)
    codes, cells = levels
    numeric = isinstance(cells[0], float)
    padded = np.array([*cells, np.nan if numeric else None])
    return padded[np.nan_to_num(drawn - codes[0], nan=-1).astype(int)]


def levels_of(model: Model) -> tuple[Array, list[float] | list[bool] | list[str]] | None:
    """For a response with levels, their codes in the distribution and their cells in the column."""
    response, law = model.response, model.law
    if response is None or law is None or response.levels is None:
        return None
    first = next(law.singles()).family.support.lower
    codes, column = first + np.arange(len(response.levels)), model.frame[response.column]
    if column.is_text:
        return codes, list(response.levels)
    if column.is_factor:
        return codes, [label == "true" for label in response.levels]
    try:
        return codes, [float(label) for label in response.levels]
    except ValueError:  # `levels` may name one that the data never has
        return codes, list(response.levels)
