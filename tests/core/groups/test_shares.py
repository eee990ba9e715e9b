"""The density that accepts or rejects the effects' moves is the model's own."""

import numpy as np
import pytest
from scipy import special, stats

from core.groups.joint import Joint
from core.groups.shares import Shares
from core.posterior import sample_posterior
from core.sample.diagnostics import mean_error
from tests.core.groups.test_marginal import DATA, HYPER, LAPLACE, near_start, statement

T_EFFECTS = {"a": "student_t(5, mu, tau)", **HYPER}
MODELS = LAPLACE | {
    "t effects and a slope": statement(
        "y ~ normal(a[g] + d * x, se)", d="normal(0, 1)", **T_EFFECTS
    ),
    "laplace effects": statement("y ~ normal(a[g], sigma)", a="laplace(mu, tau)", **HYPER),
    "gamma means": statement("y ~ normal(a[g], sigma)", a="gamma(2, t)", t="exponential(1)"),
    "lognormal errors": statement("se ~ lognormal(a[g], sigma)", **T_EFFECTS) | {"weights": "o"},
    "censored": {"formula": "y ~ x + (1 | g)", "censored": "b"},
    "gamma errors": {"formula": "se ~ x + (1 | g)", "family": "gamma", "weights": "o"},
    "offset": {"formula": "k ~ x + offset(w) + (1 | g)", "family": "poisson"},
}


@pytest.mark.parametrize("name", MODELS)
def test_the_shares_add_up_to_the_joint_density(name, build):
    model = build(DATA, **MODELS[name])
    joint = Joint(model)
    theta, shares = (
        joint.parameters(near_start(model, 6)),
        Shares(joint, joint.pattern.component, 6),
    )
    effects = joint.start[:, None] + np.random.default_rng(0).normal(0, 0.2, (joint.size, 6))
    gaps = joint.value(theta, effects) - shares(theta, shares.pooled(theta), effects).sum(axis=0)
    assert np.ptp(gaps) < 1e-8


def test_normal_errors_about_t_effects_have_their_true_sd(build):
    priors = {"a": "student_t(4, 0, 1)", "sigma": "half_normal(2)"}
    model = build(DATA, likelihood="y ~ normal(a[g], sigma)", priors=priors, group_effects=["a"])
    sigmas, a = np.linspace(0.5, 2.5, 200), np.linspace(-8, 8, 801)
    density = -(sigmas**2) / 8
    for y in (DATA["y"][DATA["g"] == g] for g in range(12)):
        rows = stats.norm.logpdf(y[:, None, None], a, sigmas[:, None]).sum(axis=0)
        density += special.logsumexp(rows + stats.t.logpdf(a, 4), axis=1)
    draws = sample_posterior(model).draws["sigma"]
    (error,) = mean_error(draws[None])
    assert draws.mean() == pytest.approx(special.softmax(density) @ sigmas, abs=4 * error)
