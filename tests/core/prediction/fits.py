import numpy as np

from core.model import ModelSpec, build_model
from core.predict import predict
from core.sample import SamplerOptions
from core.table import Table


def model_of(data, **spec):
    return build_model(ModelSpec(**spec), Table(data))


def run(data, new=None, *, min_ess=1000, checks=False, level=0.95, **spec):
    new = None if new is None else Table(new, ("new_data",))
    options = SamplerOptions(min_ess=min_ess)
    return predict(model_of(data, **spec), new, options, checks=checks, level=level)


def column(result, field):
    return np.array([getattr(row, field) for row in result.predictions], float)


def codes(result):
    return [warning.code for warning in result.warnings]
