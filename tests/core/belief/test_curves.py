import math

import mpmath as mp
import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy import special

from core.belief.curves import Beta, Gamma, StudentT
from core.belief.panels import PositiveCurve

SHAPES = [1e-9, 0.001, 0.5, 1, 7, 1000, 1e9]


@pytest.mark.parametrize("a", SHAPES)
@pytest.mark.parametrize("b", SHAPES)
def test_beta_tails(a, b):
    curve = Beta(a, b)
    z = (curve.edges[1:] + curve.edges[:-1]) / 2
    z = z[(z > -700) & (z < 0)]  # where SciPy's argument keeps its digits
    for upper, tail in [(False, special.betainc), (True, special.betaincc)]:
        truth = tail(a, b, special.expit(z))
        assert np.exp(curve.log_tail(z, upper)) == approx(truth, rel=1e-6, abs=1e-100)


def test_beta_quantiles_where_scipys_inverse_fails():
    ends = Beta(1000, 1e9).interval(0.95)
    assert special.betainc(1000, 1e9, ends) == approx([0.025, 0.975], rel=1e-8)


@pytest.mark.parametrize("shape", [0.01, 0.5, 3, 1e4])
def test_gamma_quantiles(shape):
    lower, upper = Gamma(shape, 4).interval(0.99)
    assert float(mp.gammainc(shape, 0, 4 * lower, regularized=True)) == approx(0.005, rel=1e-10)
    assert float(mp.gammainc(shape, 4 * upper, regularized=True)) == approx(0.005, rel=1e-10)


def test_gamma_tail_below_the_smallest_float():
    truth = mp.gammainc(0.001, 0, mp.exp(-2000), regularized=True)
    assert Gamma(0.001, 1).log_tail(np.array([-2000.0])) == approx([float(mp.log(truth))])


def test_gamma_tail_at_a_huge_shape():
    x = 1e9 - 5 * math.sqrt(1e9)
    with mp.workdps(30):
        truth = mp.quad(
            lambda t: mp.exp((1e9 - 1) * mp.log(t) - t - mp.loggamma(1e9)), [x - 4e5, x - 5e4, x]
        )
    assert np.exp(Gamma(1e9, 1).log_tail(np.log([x]))) == approx([float(truth)], rel=1e-8, abs=0)


@pytest.mark.parametrize("upper", [False, True])
def test_scipys_quantiles_are_taken_only_where_they_match_the_quadrature(upper):
    rng = np.random.default_rng(0)
    for a, b, probability in 10 ** rng.uniform([-2.5, -2.5, -11], [10, 10, -0.3], (300, 3)):
        for curve in (Beta(a, b), Gamma(a, b)):
            integrated = PositiveCurve.quantile(curve, probability, upper)
            assert curve.quantile(probability, upper) == approx(integrated, rel=1e-11, abs=1e-290)


@pytest.mark.parametrize(
    ("nu", "tail", "sigma"),
    [
        (0.002, 0.25, 1),
        (0.008, 0.025, 1),
        (0.05, 5e-10, 3),
        (0.004, 0.025, 1e-40),
        (2e-9, 0.4999998, 1),
    ],
)
def test_student_quantiles_past_the_end_of_scipys_search(nu, tail, sigma):
    curve = StudentT(nu, 0, sigma)
    assert curve.quantile(tail) == -curve.quantile(tail, upper=True) < 0
    with mp.workdps(40):
        x = nu / (nu + (mp.mpf(curve.quantile(tail)) / sigma) ** 2)
        reached = mp.betainc(nu / 2, 0.5, 0, x, regularized=True) / 2
    assert float(reached) == approx(tail, rel=1e-13, abs=0)


@pytest.mark.parametrize("nu", [2e-9, 2e-8, 1e-6, 0.002])
def test_a_student_quantile_past_the_largest_float_is_infinite(nu):
    assert StudentT(nu, 0, 1).interval(0.95) == (-math.inf, math.inf)
