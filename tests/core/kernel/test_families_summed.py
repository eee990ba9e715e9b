"""Whole models, at sizes where every shortcut applies, give the sums that SciPy does."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, log_softmax, logsumexp

from core.kernel.pointwise import pointwise_blocks
from core.model import ModelSpec, build_model
from core.table import Table
from tests.core.differences import check_derivatives

ROWS = 1500
rng = np.random.default_rng(0)
X = rng.normal(size=ROWS)
BINARY, COUNT, LEVEL = (rng.integers(low, high, ROWS) for low, high in [(0, 2), (0, 5), (1, 5)])
SIZE = rng.gamma(2, size=ROWS)


def line(p, suffix="", prefix=""):
    return p[f"{prefix}Intercept{suffix}"] + p[f"{prefix}x{suffix}"] * X


def negative_binomial(p):
    return stats.nbinom.pmf(COUNT, p["phi"], p["phi"] / (p["phi"] + np.exp(line(p))))


def ordinal(p, cdf):
    cuts = np.hstack(
        [-np.inf + 0 * p["x"], p["cut[1]"], p["cut[2]"], p["cut[3]"], np.inf + 0 * p["x"]]
    )
    return np.log(cdf(cuts[:, LEVEL] - p["x"] * X) - cdf(cuts[:, LEVEL - 1] - p["x"] * X))


def categorical(p):
    scores = np.array([0 * line(p, prefix="2:"), *(line(p, prefix=f"{k}:") for k in (2, 3, 4))])
    return log_softmax(scores, axis=0)[LEVEL - 1, :, np.arange(ROWS)].T


def mixture(p, count):
    parts = [
        np.log(p[f"w[{k}]"]) + stats.norm.logpdf(SIZE, line(p, f"[{k}]"), p[f"sigma[{k}]"])
        for k in range(1, count + 1)
    ]
    return logsumexp(parts, axis=0)


def weibull(p):
    law = stats.weibull_min(p["shape"], scale=np.exp(line(p)))
    return np.where(BINARY, law.logsf(SIZE), law.logpdf(SIZE))


CASES = {
    "logit": (
        BINARY,
        {"family": "bernoulli"},
        lambda p: stats.bernoulli.logpmf(BINARY, expit(line(p))),
    ),
    "probit": (
        BINARY,
        {"family": "bernoulli", "link": "probit"},
        lambda p: stats.norm.logcdf((2 * BINARY - 1) * line(p)),
    ),
    "gamma": (
        SIZE,
        {"family": "gamma"},
        lambda p: stats.gamma.logpdf(SIZE, p["shape"], scale=np.exp(line(p)) / p["shape"]),
    ),
    "negative binomial": (
        COUNT,
        {"family": "negative_binomial"},
        lambda p: np.log(negative_binomial(p)),
    ),
    "zero-inflated": (
        COUNT,
        {"family": "zero_inflated_negative_binomial"},
        lambda p: np.log(p["zero"] * (COUNT == 0) + (1 - p["zero"]) * negative_binomial(p)),
    ),
    "ordinal": (LEVEL, {"family": "ordinal"}, lambda p: ordinal(p, expit)),
    "ordinal probit": (
        LEVEL,
        {"family": "ordinal", "link": "probit"},
        lambda p: ordinal(p, stats.norm.cdf),
    ),
    "categorical": (LEVEL, {"family": "categorical"}, categorical),
    "censored": (SIZE, {"family": "weibull", "censored": "c"}, weibull),
    "two components": (SIZE, {"components": 2}, lambda p: mixture(p, 2)),
    "three components": (SIZE, {"components": 3}, lambda p: mixture(p, 3)),
}


@pytest.mark.parametrize("name", CASES)
def test_sums_and_blocks_match_scipy(name):
    y, options, truth = CASES[name]
    model = build_model(ModelSpec(formula="y ~ x", **options), Table({"y": y, "x": X, "c": BINARY}))
    noise = np.random.default_rng(1).normal(0, 0.1, (200, model.fixed))
    theta = model.space.constrain(model.space.unconstrain(model.start[None]) + noise)
    expected = truth(dict(zip(model.names, theta.T[:, :, None], strict=True)))

    np.testing.assert_allclose(model.likelihood.value(theta), expected.sum(axis=1), rtol=1e-11)
    block = pointwise_blocks(model.rows, theta)
    for some in (slice(0, 1), slice(1, 90), slice(90, ROWS)):
        np.testing.assert_allclose(block(some), expected[:, some], rtol=1e-8, atol=1e-12)
    check_derivatives(model.likelihood, theta[0])


def test_sums_of_logs_survive_overflow():
    spec = ModelSpec(formula="y ~ x", family="bernoulli")
    model = build_model(spec, Table({"y": BINARY, "x": X}))
    theta = np.outer(np.geomspace(1e-3, 1e4, 20), [1, 1])
    eta = theta[:, :1] + theta[:, 1:] * X
    expected = (BINARY * eta - np.logaddexp(0, eta)).sum(axis=1)
    np.testing.assert_allclose(model.likelihood.value(theta), expected, rtol=1e-12)
