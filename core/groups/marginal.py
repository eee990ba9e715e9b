"""A model with its group effects integrated out."""

from dataclasses import dataclass

import numpy as np

from core.arrays import Array
from core.kernel.surface import Surface
from core.model.model import Model


@dataclass(frozen=True, eq=False)
class Integrated:
    """Both surfaces are of the `model.fixed` first coordinates."""

    model: Model
    likelihood: Surface
    prior: Surface
    exact: bool  # False where the integral is Laplace's approximation

    def effects(self, point: Array) -> tuple[Array, Array]:
        """Theta with the effects at their conditional modes, and the conditional sd of each of
        its entries, which is 0 for all but the effects."""
        theta = self.model.space.constrain(point[None])[0]
        return theta, np.zeros(len(theta))


def integrated(model: Model) -> Integrated:
    if model.effects:
        raise NotImplementedError
    return Integrated(model, model.log_likelihood, model.log_prior, exact=True)
