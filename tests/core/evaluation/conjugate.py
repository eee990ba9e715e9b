"""Models whose marginal probability is known in closed form, and a way to evaluate any model."""

import numpy as np
from scipy import stats

from core.evaluate import evaluate
from core.model import ModelSpec, build_model
from core.sample.options import SamplerOptions
from core.table import Table


def run(model, data, criteria, precision=None, seconds=60, **options):
    built = build_model(ModelSpec(**model), Table(data))
    sampler = SamplerOptions(precision=precision, max_seconds=seconds)
    return evaluate(built, criteria.split(), sampler, **options)


def codes(judged):
    return {reason.code for reason in judged.reasons}


def assert_near(criterion, truth, slack=0.01):
    assert abs(criterion.deviance - truth) <= 4 * criterion.mcse + slack


def gaussian_deviance(y, covariance, kept=None):
    """−2 log of the density of the kept rows, which are jointly normal about 0."""
    kept = np.ones(len(y), bool) if kept is None else kept
    return -2 * stats.multivariate_normal(cov=covariance[np.ix_(kept, kept)]).logpdf(y[kept])


def gaussian_left_out(y, covariance, units):
    """The deviance of each unit given the others."""
    whole = gaussian_deviance(y, covariance)
    return np.array(
        [whole - gaussian_deviance(y, covariance, units != u) for u in np.unique(units)]
    )
