import numpy as np
import pytest
from scipy import stats
from scipy.special import logit

from core.comparison.widths import widen, widened
from core.distributions import FAMILIES
from core.language.constants import parse_call, read_call
from core.model import ModelSpec, build_model
from core.table import Table

SCIPY = {
    "normal": stats.norm,
    "student_t": stats.t,
    "cauchy": stats.cauchy,
    "laplace": stats.laplace,
    "uniform": lambda a, b: stats.uniform(a, b - a),
    "half_normal": lambda s: stats.halfnorm(0, s),
    "half_cauchy": lambda s: stats.halfcauchy(0, s),
    "exponential": lambda rate: stats.expon(0, 1 / rate),
    "lognormal": lambda mu, s: stats.lognorm(s, 0, np.exp(mu)),
    "weibull": lambda k, s: stats.weibull_min(k, 0, s),
    "gamma": lambda a, rate: stats.gamma(a, 0, 1 / rate),
    "inverse_gamma": lambda a, s: stats.invgamma(a, 0, s),
    "beta": stats.beta,
}
LEVELS = (np.arange(20_000) + 0.5) / 20_000
DATA = Table({"y": [1, 3, 2, 5, 4, 8], "x": [1, 2, 3, 4, 5, 7], "g": list("aabbcc")})


def wider(text, factor=4, parameters=frozenset()):
    return widen(parse_call(text, ()), factor, parameters)


def quantiles(text):
    name, arguments = read_call(text, ())
    return SCIPY[name](*arguments).ppf(LEVELS)


@pytest.mark.parametrize("factor", [4, 0.25])
@pytest.mark.parametrize(
    ("text", "centre"),
    [
        ("normal(3, 2)", 3),
        ("student_t(4, -1, 1/2)", -1),
        ("cauchy(1, 2)", 1),
        ("laplace(1, 2)", 1),
        ("uniform(2, 8)", 5),
        ("uniform(0, 8)", 0),
        ("half_normal(2)", 0),
        ("half_cauchy(2)", 0),
        ("exponential(3)", 0),
    ],
)
def test_stretches_every_quantile_about_the_centre(text, centre, factor):
    stretched = centre + factor * (quantiles(text) - centre)
    np.testing.assert_allclose(quantiles(wider(text, factor)), stretched, atol=1e-9)


@pytest.mark.parametrize("factor", [4, 0.25])
@pytest.mark.parametrize(
    ("text", "scale"),
    [
        ("lognormal(1, 0.5)", np.log),
        ("weibull(2, 3)", np.log),
        ("gamma(2, 0.1)", np.log),
        ("gamma(50, 5)", np.log),
        ("inverse_gamma(3, 2)", np.log),
        ("beta(3, 9)", logit),
    ],
)
def test_multiplies_the_sd_on_the_unbounded_scale(text, scale, factor):
    ratio = scale(quantiles(wider(text, factor))).std() / scale(quantiles(text)).std()
    assert ratio == pytest.approx(factor, rel=2e-3)


def test_shapes_keep_their_mean_and_agree_across_families():
    shape, rate = read_call(wider("gamma(2, 0.1)"), ())[1]
    assert shape / rate == pytest.approx(20)
    a, b = read_call(wider("beta(3, 9)"), ())[1]
    assert read_call(wider("dirichlet(3, 9)"), ())[1] == (a, b)
    assert b / a == pytest.approx(3)
    assert read_call(wider("lkj(2)"), ())[1] == read_call(wider("beta(2, 2)"), ())[1][:1]
    assert wider("uniform(0, 1)") == wider("beta(1, 1)")


def test_no_proper_family_is_left_as_it_is():
    for family in FAMILIES.values():
        if family.proper and not family.discrete:
            text = f"{family.name}({', '.join('234'[: len(family.arguments)])})"
            assert wider(text) != text


def test_a_spread_with_a_hyperprior_widens_only_through_it():
    parameters = {"mu", "tau"}
    assert wider("normal(mu, 2 * tau)", 4, parameters) == "normal(mu, 2 * tau)"
    assert wider("gamma(tau, 1)", 4, parameters) == "gamma(tau, 1)"
    assert wider("normal(mu, 2)", 4, parameters) == "normal(mu, 8)"
    assert wider("normal(mu, `a b` + 1)", 4, parameters) == "normal(mu, 4 * (`a b` + 1))"


def test_standardised_effects_and_bounds_stay():
    priors = {"z": "normal(0, 1)", "tau": "half_normal(2)", "mu": "flat()"}
    spec = ModelSpec(
        likelihood="y ~ normal(mu + tau * z[g], 1)", priors=priors, bounds={"mu": [-8, 8]}
    )
    changed = widened(build_model(spec, DATA), 0.25)
    assert changed.priors == priors | {"tau": "half_normal(0.5)", "mu": "uniform(-2, 2)"}
    assert changed.bounds == spec.bounds


@pytest.mark.parametrize(
    "spec",
    [
        ModelSpec("y ~ x * g", family="student_t", formulas={"sigma": "~ x"}),
        ModelSpec("y ~ x + (1 + x | g)", family="zero_inflated_negative_binomial"),
        ModelSpec("y ~ x", components=3, priors={"x": "cauchy(0, 1)"}),
        ModelSpec("y ~ x", family="ordinal"),
        ModelSpec("g ~ x", family="categorical"),
        ModelSpec(likelihood="y ~ mixture(w, gamma(a, b), weibull(k, s))"),
    ],
)
def test_every_default_changes_and_can_be_sent_back(spec):
    model = build_model(spec, DATA)
    changed = widened(model, 4)
    assert build_model(changed, DATA).priors.texts == changed.priors
    assert all(changed.priors[key] != text for key, text in model.priors.texts.items())
