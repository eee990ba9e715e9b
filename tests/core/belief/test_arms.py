import math

import mpmath as mp
import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy import integrate, special, stats

from core.belief.arms import MAX_ARMS, compare_arms
from core.belief.sample import Sample
from core.errors import InputError, TooLargeError


def arms_of(family, *priors, **options):
    """Arms without data, so that the priors are the posteriors."""
    priors = {str(index): prior for index, prior in enumerate(priors)}
    sample = Sample(sigma=1 if priors["0"].startswith("normal(") else None)
    result = compare_arms(
        priors["0"], family, dict.fromkeys(priors, sample), priors=priors, **options
    )
    return list(result.arms.values())


def beats(a, b, c, d):
    """P(beta(c, d) > beta(a, b)) for a whole c, as a finite sum."""
    terms = (mp.beta(a + i, b + d) / ((d + i) * mp.beta(1 + i, d)) for i in range(c))
    return mp.fsum(terms) / mp.beta(a, b)


@pytest.mark.parametrize(
    "shapes",
    [
        (1, 1, 1, 1),
        (121, 881, 151, 851),
        (0.5, 0.5, 3, 0.5),
        (0.001, 0.001, 1, 0.001),
        (0.5, 1e9, 2, 1e9),
        (3e8, 7e8, 1, 1),
        (3e8, 7e8, 31, 70.5),
        (1e9, 0.5, 5, 0.5),
        (300, 700, 20, 980),
    ],
)
def test_two_betas_against_the_finite_sum(shapes):
    with mp.workdps(120):
        a, b, c, d = mp.mpf(shapes[0]), mp.mpf(shapes[1]), shapes[2], mp.mpf(shapes[3])
        wins = beats(a, b, c, d)
        first_loss = c / (c + d) * beats(a, b, c + 1, d) - a / (a + b) * beats(a + 1, b, c, d)
        truth = [1 - wins, wins, first_loss, first_loss + a / (a + b) - c / (c + d)]
    one, two = arms_of("binomial", "beta({}, {})".format(*shapes), "beta({2}, {3})".format(*shapes))
    found = [one.probability_best, two.probability_best, one.expected_loss, two.expected_loss]
    assert found == approx([float(value) for value in truth], rel=1e-8, abs=0)


@pytest.mark.parametrize(
    ("a", "b", "c", "d"),
    [
        (30, 10, 45, 12),
        (0.001, 0.001, 0.001, 5),
        (0.5, 2, 4, 1),
        (1e9, 1e9, 1e9 + 5e4, 1e9),
        (1e9, 1e9, 2, 1),
    ],
)
def test_two_gammas_against_the_beta_prime(a, b, c, d):
    _, two = arms_of("poisson", f"gamma({a}, {b})", f"gamma({c}, {d})")
    assert two.probability_best == approx(special.betaincc(c, a, d / (b + d)), rel=1e-9)
    assert two.lift.mean == approx(c / d * b / (a - 1) - 1 if a > 1 else math.inf)
    if a > 0.01:
        ratios = 1 + np.array([two.lift.median, *two.lift.interval])
        below = stats.betaprime.cdf(ratios * d / b, c, a)
        assert below == approx([0.5, 0.025, 0.975], abs=1e-8)


@pytest.mark.parametrize("first", [(0.5, 0.5), (13, 89), (3e8, 7e8), (40, 0.5)])
@pytest.mark.parametrize("second", [(0.5, 10.5), (20, 2)])
def test_beta_gaps_against_quadrature(first, second):
    _, arm = arms_of("binomial", f"beta{first}", f"beta{second}")
    for gap, move in [(arm.lift, lambda x, g: x * (1 + g)), (arm.difference, np.add)]:
        for probability, value in zip(
            (0.5, 0.025, 0.975), (gap.median, *gap.interval), strict=True
        ):
            # The midpoint rule, in the baseline's probability.
            x = special.betaincinv(*first, (np.arange(4000) + 0.5) / 4000)
            below = special.betainc(*second, np.clip(move(x, value), 0, 1)).mean()
            assert below == approx(probability, abs=2e-5)


@pytest.mark.parametrize("origin", [0, 1e9])
@pytest.mark.parametrize("spread", [1, 1e-6])
def test_two_normals_against_closed_forms(origin, spread):
    one, two = arms_of("normal", f"normal({origin}, 2)", f"normal({origin + 1}, {spread})")
    gap = stats.norm(1, math.hypot(2, spread))
    assert two.probability_best == approx(gap.sf(0), rel=1e-10)
    assert two.expected_loss == approx(gap.var() * gap.pdf(0) - gap.cdf(0), rel=1e-10)
    assert one.expected_loss == approx(two.expected_loss + 1)
    assert two.difference.interval == approx(gap.interval(0.95), abs=1e-6)


@pytest.mark.parametrize("baseline", [10, -10, 0.5])
def test_normal_lift_is_relative_to_the_size_of_the_baseline(baseline):
    _, arm = arms_of("normal", f"normal({baseline}, 1)", "normal(3, 2)")
    for probability, lift in zip((0.025, 0.975), arm.lift.interval, strict=True):

        def below(x, lift=lift):
            return stats.norm.pdf(x, baseline) * special.ndtr((x + lift * abs(x) - 3) / 2)

        assert integrate.quad(below, -20, 20, points=[0])[0] == approx(probability, abs=1e-7)


@pytest.mark.parametrize("nu", [1.002, 1.5, 3, 50, 1e9])
def test_heavy_tails_against_the_mean_difference_of_students_t(nu):
    prior = f"normal_inverse_gamma(5, 1, {nu / 2}, {nu / 2})"
    with mp.workdps(40):
        v = mp.mpf(nu)
        loss = 2 * mp.sqrt(v) * mp.beta(0.5, v - 0.5) / ((v - 1) * mp.beta(0.5, v / 2) ** 2)
    for arm in arms_of("normal", prior, prior):
        assert (arm.probability_best, arm.expected_loss) == approx((0.5, float(loss)), rel=1e-8)


def test_cauchy_arms_have_a_winner_but_no_expected_loss():
    priors = {
        "a": "normal_inverse_gamma(0, 1, 0.5, 0.5)",
        "b": "normal_inverse_gamma(2, 1, 0.5, 0.5)",
    }
    result = compare_arms(priors["a"], "normal", dict.fromkeys(priors, Sample()), priors=priors)
    assert result.arms["b"].probability_best == approx(0.75, rel=1e-10)
    assert result.arms["b"].difference.interval == approx(stats.cauchy(2, 2).interval(0.95))
    assert math.isnan(result.arms["b"].expected_loss)
    assert {"no_expected_loss", "no_mean_lift"} <= {notice.code for notice in result.warnings}


def test_a_difference_far_smaller_than_its_deviation():
    _, arm = arms_of("poisson", *["gamma(0.001, 0.001)"] * 2)
    # The difference of two equal gammas has the variance-gamma distribution.
    gap, a = mp.mpf(arm.difference.interval[1]) / 1000, mp.mpf("0.001")
    constant = 2 ** (0.5 - a) / (mp.sqrt(mp.pi) * mp.gamma(a))

    def density_of_log(t):
        return constant * mp.exp(t * (a + 0.5)) * mp.besselk(a - 0.5, mp.exp(t))

    above = mp.quad(density_of_log, [mp.log(gap), -5, 0, 4], method="gauss-legendre", maxdegree=3)
    assert float(above) == approx(0.025, rel=1e-6)
    assert arm.difference.interval[0] == approx(-arm.difference.interval[1], rel=1e-4, abs=0)


def test_many_arms_against_closed_forms():
    rates = np.random.default_rng(2).lognormal(0, 2, 40)
    arms = arms_of("poisson", *(f"gamma(1, {rate})" for rate in rates), better="lower")
    assert [arm.probability_best for arm in arms] == approx(rates / rates.sum(), rel=1e-9)
    assert [arm.expected_loss for arm in arms] == approx(1 / rates - 1 / rates.sum(), rel=1e-9)
    assert [arm.probability_beats_first for arm in arms[1:]] == approx(
        rates[1:] / (rates[1:] + rates[0])
    )
    arms = arms_of("binomial", *(f"beta({rate}, 1)" for rate in rates))
    assert [arm.probability_best for arm in arms] == approx(rates / rates.sum(), rel=1e-9)


def test_lift_without_a_mean_says_why():
    data = {"old": Sample(successes=0, trials=50), "new": Sample(successes=4, trials=50)}
    result = compare_arms("beta(1, 1)", "binomial", data)
    assert result.best == "new"
    assert not math.isfinite(result.arms["new"].lift.mean)
    assert [notice.code for notice in result.warnings] == ["no_mean_lift"]
    assert "'old'" in result.warnings[0].message


def test_refusals():
    with pytest.raises(InputError, match="Arm 'b'") as refusal:
        compare_arms("beta(1, 1)", "binomial", {"a": Sample(), "b": Sample(successes=2, trials=1)})
    assert refusal.value.field == ("arms", "b", "successes")
    with pytest.raises(InputError, match="two arms"):
        arms_of("binomial", "beta(1, 1)")
    with pytest.raises(InputError, match="heavy-tailed"):
        arms_of("normal", *["normal_inverse_gamma(0, 1, 0.001, 0.001)"] * 2)
    with pytest.raises(TooLargeError):
        arms_of("binomial", *["beta(1, 1)"] * (MAX_ARMS + 1))


def test_a_gap_whose_tail_outruns_the_quadrature_has_no_interval_and_says_why():
    prior, arms = "normal_inverse_gamma(0, 1, 0.03, 1)", {"a": Sample(), "b": Sample()}
    result = compare_arms(prior, "normal", arms, level=1 - 1e-9)
    assert result.arms["b"].difference.interval == (-np.inf, np.inf)
    assert any("difference of arm 'b'" in each.message for each in result.warnings)

    # So far out, the two tails add, and each falls as a power of 0.06.
    arm = compare_arms(prior, "normal", arms, level=0.99).arms["b"]
    expected = arm.posterior.interval[1] * 2 ** (1 / 0.06)
    assert arm.difference.interval[1] == approx(expected, rel=0.1)
