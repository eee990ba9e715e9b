import numpy as np
import pytest
from scipy import stats
from scipy.special import log_expit

from core.model import ModelSpec, build_model
from core.posterior import sample_posterior
from core.sample import SamplerOptions
from core.sample.diagnostics import mean_error
from core.table import Table

X = np.linspace(-2, 2, 24)
CAUCHY = stats.cauchy(0, 2.5).logpdf
GRID = np.sinh(np.linspace(-14, 14, 4001))
LEVELS = np.linspace(-4, 4, 201)[:, None]  # of the group that is not separated
HALF = 6 * (log_expit(LEVELS) + log_expit(-LEVELS))
GROUPS = {"y": [0, 1] * 6 + [1] * 12, "g": [0] * 12 + [1] * 12, "h": [1] * 12 + [0] * 12}


def summed(log_density):
    return np.log(np.exp(log_density).sum(axis=0) + 1e-300)


# The model, its data, and the log density of `b` on the grid.
TAILS = {
    "separation": (
        {"likelihood": "y ~ bernoulli(logistic(b * x))", "priors": {"b": "cauchy(0, 2.5)"}},
        {"y": 1 * (X > 0), "x": X},
        log_expit(GRID * abs(X[:, None])).sum(axis=0) + CAUCHY(GRID),
    ),
    "one separated group": (
        {
            "likelihood": "y ~ bernoulli(logistic(a + b * g))",
            "priors": {"a": "normal(0, 2)", "b": "cauchy(0, 2.5)"},
        },
        GROUPS,
        summed(HALF - LEVELS**2 / 8 + 12 * log_expit(LEVELS + GRID)) + CAUCHY(GRID),
    ),
    "a separated baseline, along a narrow ridge": (
        {
            "likelihood": "y ~ bernoulli(logistic(b + c * h))",
            "priors": {"b": "cauchy(0, 2.5)", "c": "flat()"},
        },
        GROUPS,
        12 * log_expit(GRID) + CAUCHY(GRID),
    ),
    "the likelihood's own tail": (
        {"likelihood": "y ~ cauchy(b, 1)", "priors": {"b": "normal(0, 1000)"}},
        {"y": [0.0]},
        stats.cauchy.logpdf(GRID) + stats.norm.logpdf(GRID, 0, 1000),
    ),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", TAILS)
def test_a_heavy_tail_gets_its_share_of_the_draws(name, seed):
    spec, data, log_density = TAILS[name]
    model = build_model(ModelSpec(**spec), Table(data))
    result = sample_posterior(model, SamplerOptions(min_ess=3000), seed=seed)
    mass = (np.exp(log_density - log_density.max()) * np.hypot(1, GRID)).cumsum()
    assert result.converged
    for share in (0.025, 0.005):
        beyond = 1.0 * (result.draws["b"] > np.interp(1 - share, mass / mass[-1], GRID))
        assert beyond.mean() == pytest.approx(share, abs=4 * mean_error(beyond[None])[0])
