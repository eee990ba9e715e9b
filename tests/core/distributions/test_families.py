"""Every family against SciPy. A new family needs one row in `TRUTH`."""

import mpmath as mp
import numpy as np
import pytest
from scipy import special, stats

from core.algebra import evaluate, symbol
from core.distributions import FAMILIES
from core.kernel.rowsum import RowSum
from tests.core.differences import check_derivatives


def tabulated(first, probabilities):
    values = first + np.arange(len(probabilities))
    return stats.rv_discrete(values=(values, probabilities / probabilities.sum()))


def inflated(counts, zero):
    values = np.arange(200)
    return tabulated(0, (1 - zero) * counts.pmf(values) + zero * (values == 0))


def ordinal(cdf):
    return lambda eta, *cuts: tabulated(1, np.diff([0, *cdf(np.array(cuts) - eta), 1]))


def nbinom(mu, phi):
    return stats.nbinom(phi, phi / (phi + mu))


class HalfStudent:
    def __init__(self, nu, sigma):
        self.whole = stats.t(nu, 0, sigma)
        self.logpdf = lambda y: np.log(2) + self.whole.logpdf(y)
        self.sf = lambda y: 2 * self.whole.sf(y)
        self.cdf = lambda y: 1 - self.sf(y)
        self.ppf = lambda q: self.whole.ppf((1 + q) / 2)
        self.mean = lambda: 2 * self.whole.expect(lb=0)


TRUTH = {
    "normal": ((1.5, 2), stats.norm),
    "student_t": ((3.5, -1, 2), stats.t),
    "cauchy": ((1, 0.5), stats.cauchy),
    "laplace": ((1, 0.5), stats.laplace),
    "half_normal": ((2,), lambda s: stats.halfnorm(0, s)),
    "half_cauchy": ((2,), lambda s: stats.halfcauchy(0, s)),
    "half_student_t": ((4, 2), HalfStudent),
    "lognormal": ((0.5, 0.7), lambda mu, s: stats.lognorm(s, 0, np.exp(mu))),
    "exponential": ((3,), lambda rate: stats.expon(0, 1 / rate)),
    "gamma": ((2.5, 3), lambda a, rate: stats.gamma(a, 0, 1 / rate)),
    "inverse_gamma": ((4.5, 3), lambda a, scale: stats.invgamma(a, 0, scale)),
    "weibull": ((1.7, 3), lambda k, scale: stats.weibull_min(k, 0, scale)),
    "beta": ((0.8, 3), stats.beta),
    "uniform": ((-1, 3), lambda a, b: stats.uniform(a, b - a)),
    "bernoulli": ((0.3,), stats.bernoulli),
    "binomial": ((12, 0.3), stats.binom),
    "poisson": ((3.5,), stats.poisson),
    "negative_binomial": ((3.5, 1.5), nbinom),
    "zero_inflated_poisson": ((3.5, 0.2), lambda mu, z: inflated(stats.poisson(mu), z)),
    "zero_inflated_negative_binomial": ((3, 2, 0.2), lambda m, f, z: inflated(nbinom(m, f), z)),
    "ordinal": ((0.3, -1, 0.5, 2), ordinal(special.expit)),
    "ordinal_probit": ((0.3, -1, 0.5, 2), ordinal(special.ndtr)),
    "ordinal_cloglog": ((0.3, -1, 0.5, 1), ordinal(stats.gumbel_l.cdf)),
    "categorical": ((0, 1, -0.5), lambda *scores: tabulated(1, np.exp(scores))),
}
every_family = pytest.mark.parametrize("name", TRUTH)


def case(name):
    arguments, make = TRUTH[name]
    truth = make(*arguments)
    return FAMILIES[name], arguments, truth, truth.ppf(np.array([0.01, 0.2, 0.45, 0.8, 0.99]))


def at(formula, *values):
    known = {f"a{i}": value for i, value in enumerate(values)}
    return evaluate([formula(*map(symbol, known))], known)[0]


def test_the_table_has_every_proper_family():
    assert set(TRUTH) == {name for name, family in FAMILIES.items() if family.proper}


@every_family
def test_density_tails_and_mean(name):
    family, arguments, truth, y = case(name)
    density = truth.logpmf(y) if family.discrete else truth.logpdf(y)
    assert at(family.log_density, y, *arguments) + 0 * y == pytest.approx(density, rel=1e-11)
    if family.has_tails:
        assert np.exp(at(family.log_cdf, y, *arguments)) == pytest.approx(truth.cdf(y), rel=1e-11)
        assert np.exp(at(family.log_survival, y, *arguments)) == pytest.approx(truth.sf(y))
    if family.mean:
        assert at(family.mean, *arguments) == pytest.approx(truth.mean())
    else:
        assert name == "categorical" or not np.isfinite(truth.mean())


@every_family
def test_draws(name):
    family, arguments, truth, y = case(name)
    draws = family.sample(np.random.default_rng(0), *np.outer(arguments, np.ones(40_000)))
    assert family.support.contains(draws).all()
    assert (draws[:, None] <= y).mean(axis=0) == pytest.approx(truth.cdf(y), abs=0.011)


@every_family
def test_an_impossible_argument_draws_nan(name):
    family, arguments, _, _ = case(name)
    given = np.outer(arguments, [1, np.nan])
    assert np.isnan(family.sample(np.random.default_rng(0), *given)).tolist() == [False, True]


@every_family
def test_derivatives(name):
    family, arguments, _, y = case(name)
    known = {"a0": np.full(4, 12.0)} if name == "binomial" else {}
    free = arguments[len(known) :]
    known |= {f"a{i}": at for at, i in enumerate(range(len(known), len(arguments)))}
    for formula in [family.log_density, *[family.log_cdf, family.log_survival] * family.has_tails]:
        expression = formula(symbol("y"), *map(symbol, known))
        values = np.minimum(y[:4], 3) if family.variadic else y[:4]
        check_derivatives(RowSum(expression, known | {"y": values}, np.ones(4)), free)


def test_a_student_tail_is_smooth_at_its_centre():
    tail = FAMILIES["student_t"].log_survival(*map(symbol, "ynms"))
    surface = RowSum(tail, {"y": np.ones(1), "n": 0, "m": 1, "s": 2}, np.ones(1))
    check_derivatives(surface, [4, 1, 2])


def student(y, nu):
    peak = mp.loggamma((nu + 1) / 2) - mp.loggamma(nu / 2) - mp.log(nu * mp.pi) / 2
    return peak - (nu + 1) / 2 * mp.log1p(y**2 / nu)


def negative_binomial(y, mu, phi):
    ways = mp.loggamma(y + phi) - mp.loggamma(phi) - mp.loggamma(y + 1)
    return ways + y * mp.log(mu / (mu + phi)) + phi * mp.log(phi / (mu + phi))


def gamma_tail(x, a, side):
    """By quadrature, since mpmath's own series gives up at large shapes."""
    ends = sorted(x + side * mp.sqrt(a) * k for k in (0, 1, 4, 16))
    return mp.log(mp.quad(lambda t: mp.exp((a - 1) * mp.log(t) - t - mp.loggamma(a)), ends))


def beta(a, b, x):
    return mp.log(mp.betainc(a, b, 0, x, regularized=True))


def lower_gamma(a, x):
    return mp.log(mp.gammainc(a, 0, x, regularized=True))


EXTREMES = [
    ("student_t", "log_density", (2, 1e14, 0, 1), lambda y, nu, *_: student(y, nu)),
    ("student_t", "log_density", (1e100, 1e-3, 0, 1), lambda y, nu, *_: student(y, nu)),
    (
        "student_t",
        "log_cdf",
        (-1e90, 5, 0, 1),
        lambda y, n, *_: beta(n / 2, 0.5, n / y**2) - mp.ln2,
    ),
    ("negative_binomial", "log_density", (7, 3, 1e15), negative_binomial),
    ("negative_binomial", "log_density", (7, 3, 1e-12), negative_binomial),
    ("negative_binomial", "log_cdf", (0, 1e4, 500), negative_binomial),
    ("normal", "log_survival", (60, 0, 1), lambda y, *_: mp.log(mp.ncdf(-y))),
    ("half_normal", "log_cdf", (1e-12, 1), lambda y, _: mp.log(mp.erf(y / mp.sqrt(2)))),
    ("cauchy", "log_cdf", (-1e20, 0, 1), lambda y, *_: mp.log(mp.atan(-1 / y) / mp.pi)),
    ("weibull", "log_cdf", (1e-30, 2, 1), lambda y, k, _: mp.log(-mp.expm1(-(y**k)))),
    ("gamma", "log_cdf", (1e-50, 20, 1), lambda y, a, _: lower_gamma(a, y)),
    ("gamma", "log_cdf", (45, 2, 1), lambda y, a, _: lower_gamma(a, y)),
    ("gamma", "log_cdf", (1e9 - 1.6e5, 1e9, 1), lambda y, a, _: gamma_tail(y, a, -1)),
    ("gamma", "log_survival", (1e9 + 1.6e5, 1e9, 1), lambda y, a, _: gamma_tail(y, a, 1)),
    ("poisson", "log_cdf", (3, 2000), lambda y, mu: mp.log(mp.gammainc(y + 1, mu) / 6)),
    ("poisson", "log_survival", (900, 2), lambda y, mu: lower_gamma(y + 1, mu)),
    ("beta", "log_cdf", (0.2, 3000, 2000), lambda y, a, b: beta(a, b, y)),
    ("binomial", "log_cdf", (0, 5000, 0.5), lambda y, n, p: n * mp.log(1 - p)),
    ("binomial", "log_density", (0, 10, 0), lambda *_: 0),
    ("poisson", "log_density", (0, 0), lambda *_: 0),
    ("ordinal", "log_density", (2, -80, 0, 1), lambda *_: mp.log(mp.exp(-80) - mp.exp(-81))),
]


@pytest.mark.parametrize(("name", "formula", "values", "truth"), EXTREMES)
def test_extreme_arguments(name, formula, values, truth):
    with mp.workdps(35):
        expected = float(truth(*map(mp.mpf, values)))
    found = at(getattr(FAMILIES[name], formula), *values)
    assert found == pytest.approx(expected, rel=1e-9, abs=0)
