"""Responses drawn from a model at given parameters."""

from collections.abc import Sequence

import numpy as np

from core.algebra import Expr
from core.arrays import Array
from core.errors import InputError
from core.kernel.bound import Kernel
from core.model import Model
from core.prediction.levels import levels_of
from core.prediction.scale import scale_of
from core.table import decoded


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
    numeric = not isinstance(levels.cells[0], str | bool)
    return decoded(drawn - levels.codes[0], levels.cells, np.nan if numeric else None)
