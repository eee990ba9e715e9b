import numpy as np
import pytest

from core.model.build import build_model
from core.model.spec import ModelSpec
from core.table import Table


@pytest.fixture(scope="session")
def build():
    """A model from a dictionary of arrays and the fields of its specification."""

    def build(data, held_out=None, **spec):
        table = Table({name: np.asarray(values).tolist() for name, values in data.items()})
        return build_model(ModelSpec(**spec), table, held_out=held_out)

    return build


@pytest.fixture(scope="session")
def point():
    """A model's fixed coordinates, as one walker, from the values of its fixed parameters."""

    def point(model, values):
        theta = model.start.copy()
        assert len(values) == model.fixed
        for name, value in values.items():
            theta[model.names.index(name)] = value
        return model.space.unconstrain(theta[None])[:, : model.fixed]

    return point
