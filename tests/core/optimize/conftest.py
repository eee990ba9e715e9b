import re

import numpy as np
import pytest

from core.mle import OptimizerOptions, fit_mle
from core.model import ModelSpec, build_model
from core.table import Table


@pytest.fixture(scope="session")
def fit():
    """`fit(text, data, **options)`. Text with a distribution on its right is a statement."""

    def run(text, data, optimizer=None, interval=None, **options):
        form = "likelihood" if re.search(r"~ \w+\(", text) else "formula"
        spec = ModelSpec(**{form if "~" in text else "log_likelihood": text}, **options)
        table = Table({name: np.asarray(column).tolist() for name, column in data.items()})
        optimizer = OptimizerOptions(**optimizer or {})
        return fit_mle(build_model(spec, table), optimizer, interval=interval)

    return run


@pytest.fixture
def rng():
    return np.random.default_rng(1)
