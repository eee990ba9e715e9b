import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy import optimize, stats

from core.belief.quantiles import from_quantiles
from core.errors import InputError
from core.language.constants import read_call

TRUTHS = [
    ("normal", (-3e6, 0.2), stats.norm(-3e6, 0.2)),
    ("student_t", (4, 1, 2), stats.t(4, 1, 2)),
    ("cauchy", (1, 2), stats.cauchy(1, 2)),
    ("laplace", (1, 2), stats.laplace(1, 2)),
    ("uniform", (1, 4), stats.uniform(1, 3)),
    ("lognormal", (1, 2), stats.lognorm(2, scale=np.e)),
    ("weibull", (1.5, 20), stats.weibull_min(1.5, scale=20)),
    ("gamma", (0.05, 1e-6), stats.gamma(0.05, scale=1e6)),
    ("gamma", (1e6, 4), stats.gamma(1e6, scale=0.25)),
    ("inverse_gamma", (3, 5), stats.invgamma(3, scale=5)),
    ("beta", (0.3, 0.4), stats.beta(0.3, 0.4)),
    ("beta", (2, 1e7), stats.beta(2, 1e7)),
    ("beta", (4e6, 1e5), stats.beta(4e6, 1e5)),
    ("exponential", (4,), stats.expon(scale=0.25)),
    ("half_normal", (3,), stats.halfnorm(scale=3)),
    ("half_cauchy", (3,), stats.halfcauchy(scale=3)),
    ("half_student_t", (1, 3), stats.halfcauchy(scale=3)),
]


@pytest.mark.parametrize(("name", "arguments", "truth"), TRUTHS)
@pytest.mark.parametrize("probabilities", [[0.05, 0.95], [0.9, 0.01, 0.3, 0.5]])
def test_a_distribution_is_recovered_from_its_quantiles(name, arguments, truth, probabilities):
    nu = arguments[0] if "student" in name else None
    result = from_quantiles(name, [(p, truth.ppf(p)) for p in probabilities], nu)
    assert read_call(result.prior, ()) == (name, approx(arguments, rel=1e-6))
    assert result.largest_error < 1e-8
    for match in result.quantiles:
        assert match.fitted_value == approx(match.value, rel=1e-6, abs=0)


@pytest.mark.parametrize("values", [[1, 2, 4, 12], [1, 2, 3, 1e6]])
@pytest.mark.parametrize(
    ("name", "cdf"),
    [
        ("normal", stats.norm.cdf),
        ("gamma", lambda x, shape, rate: stats.gamma.cdf(x * rate, shape)),
    ],
)
def test_extra_quantiles_are_fitted_by_least_squares(name, cdf, values):
    p, x = np.array([0.1, 0.4, 0.6, 0.9]), np.array(values)
    best = optimize.minimize(
        lambda theta: np.square(cdf(x, *theta) - p).sum(), [2, 1], method="Nelder-Mead", tol=1e-9
    )
    result = from_quantiles(name, list(zip(p, x, strict=True)))
    assert read_call(result.prior, ())[1] == approx(best.x, rel=1e-4)
    assert result.largest_error == approx(np.abs(cdf(x, *best.x) - p).max(), rel=1e-4)
    assert [notice.code for notice in result.warnings] == ["poor_match"]


@pytest.mark.parametrize(
    ("name", "quantiles", "cause"),
    [
        ("normal", [(0.5, 1)], "at least 2"),
        ("normal", [(0.1, 2), (0.9, 1)], "must rise"),
        ("normal", [(5, 1), (95, 2)], "write 5% as 0.05"),
        ("beta", [(0.1, 0.5), (0.9, 1)], "outside"),
        ("gamma", [(0.1, 1), (0.9, 1 + 1e-14)], "too close"),
        ("gama", [], "Did you mean 'gamma'"),
        ("student_t", [(0.1, 1), (0.9, 2)], "`nu`"),
    ],
)
def test_refusals(name, quantiles, cause):
    with pytest.raises(InputError, match=cause):
        from_quantiles(name, quantiles)


@pytest.mark.parametrize("second", [(0.5, 1.0001), (1e-6, 1.00001)])
def test_a_narrow_gamma_passes_through_its_far_tail(second):
    quantiles = [(1e-7, 1.0), second]
    _, (shape, rate) = read_call(from_quantiles("gamma", quantiles).prior, ())
    for probability, value in quantiles:  # Wilson and Hilferty's cube root, all but exact here
        z = 3 * shape**0.5 * ((rate * value / shape) ** (1 / 3) - 1 + 1 / (9 * shape))
        assert stats.norm.cdf(z) == pytest.approx(probability, rel=1e-4)
