"""One table of every kind of column, and short ways to build and question a model of it."""

import numpy as np
import pytest

from core.errors import InputError
from core.model import ModelSpec, build_model
from core.table import Table

ROWS = 72
_rng = np.random.default_rng(0)
DATA = {
    "y": _rng.normal(3, 2, ROWS),
    "x": _rng.uniform(0.5, 2, ROWS),
    "z": _rng.normal(1, 1, ROWS),
    "positive": _rng.gamma(3, 1, ROWS),
    "share": _rng.beta(2, 3, ROWS),
    "count": _rng.poisson(2, ROWS),
    "trials": _rng.integers(10, 14, ROWS),
    "coin": _rng.integers(0, 2, ROWS),
    "rating": _rng.integers(1, 4, ROWS),
    "dose": np.resize([0, 0.5, 2, 10, 40], ROWS),
    "g": np.resize(["b", "a", "c"], ROWS),
    "h": np.repeat(["u", "v"], ROWS // 2),
    "site": np.repeat([9, 10, 11, 12], ROWS // 4),
    "side": _rng.choice(["none", "left", "right"], ROWS),
    "times": _rng.integers(0, 4, ROWS),
}


def build(text=None, data=None, held_out=None, **options):
    """`text` is a formula; `data` adds to `DATA`, or replaces it if its length differs."""
    data = DATA | (data or {}) if not data or len(next(iter(data.values()))) == ROWS else data
    return build_model(ModelSpec(formula=text, **options), Table(data), held_out=held_out)


def refusal(text=None, **options):
    with pytest.raises(InputError) as caught:
        build(text, **options)
    return caught.value


def near_start(model, count=1, spread=0.02):
    """Points near the start."""
    noise = np.random.default_rng(1).normal(0, spread, (count, model.space.dimension))
    return model.space.unconstrain(model.start[None]) + noise


def somewhere(model):
    """A theta near the start, as a batch of one and by name."""
    theta = model.space.constrain(near_start(model))
    return theta, dict(zip(model.names, theta[0], strict=True))


def theta_of(model, **values):
    return np.array([[values[name] for name in model.names]], float)
