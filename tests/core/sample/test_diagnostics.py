import tracemalloc

import numpy as np
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from core.sample.diagnostics import mean_error, mixing, summarise

pytestmark = pytest.mark.filterwarnings("error")


def assorted(chains, length):
    """Chains from antithetic to nearly stuck, with ties, heavy tails and disagreement."""
    rng = np.random.default_rng(length)

    def noise():
        return rng.standard_normal((chains, length))

    correlated = [lfilter([1], [1, -rho], noise()) for rho in (-0.9, 0, 0.3, 0.8, 0.95, 0.999)]
    last_accepted = np.maximum.accumulate(np.arange(length) * (noise() > -0.3), axis=1)
    return np.array(
        [
            *correlated,
            np.take_along_axis(noise(), last_accepted, axis=1),
            noise().round(),
            noise() / noise(),
            noise() + np.arange(chains)[:, None],
            noise() * np.arange(1, chains + 1)[:, None],
            1e6 + noise(),
            np.exp(20 * noise()),
        ]
    )


@pytest.mark.parametrize(
    ("chains", "length"), [(4, 1500), (2, 501), (3, 100), (40, 21), (4, 4), (2, 7), (2, 10)]
)
def test_agrees_with_arviz(chains, length):
    draws = assorted(chains, length)
    summary = summarise(draws, 0.9)
    assert_allclose(summary.ess_bulk, array_stats.ess(draws, method="bulk"))
    assert_allclose(summary.ess_tail, array_stats.ess(draws, method="tail", prob=(0.05, 0.95)))
    assert_allclose(summary.r_hat, array_stats.rhat(draws, method="rank"))
    assert_allclose(summary.mcse, array_stats.mcse(draws, method="mean"))
    assert_allclose(summary.mean, draws.mean(axis=(1, 2)), atol=1e-12)
    assert_allclose(summary.sd, draws.std(axis=(1, 2), ddof=1))
    assert_allclose(
        [summary.lower, summary.median, summary.upper],
        np.quantile(draws, [0.05, 0.5, 0.95], axis=(1, 2)),
        atol=1e-12,
    )
    assert_allclose(mixing(draws), [summary.ess_bulk, summary.r_hat])
    assert_allclose(mean_error(draws), summary.mcse)


def test_draws_that_differ_only_in_their_last_bits_are_ranked():
    steps = np.random.default_rng(0).integers(-500, 500, (3, 4, 200)) * 2.0
    assert_allclose(mixing(1 + steps * np.finfo(float).eps), mixing(steps))


def test_ess_of_an_autoregression_is_its_closed_form():
    noise = np.random.default_rng(0).standard_normal((40, 4, 4000))
    ess, _ = mixing(lfilter([1], [1, -0.6], noise))
    assert ess.mean() == pytest.approx(16_000 * 0.4 / 1.6, rel=0.03)


@pytest.mark.parametrize("length", [100, 101])
def test_constant_and_non_finite_quantities_have_no_diagnostics(length):
    draws = np.random.default_rng(0).standard_normal((5, 2, length))
    draws[0] = 0.1
    draws[1:4, 0, 50] = np.nan, np.inf, -np.inf
    summary = summarise(draws)
    for values in (summary.ess_bulk, summary.ess_tail, summary.r_hat, summary.mcse):
        assert np.isnan(values).tolist() == [True] * 4 + [False]
    assert (summary.mean[0], summary.sd[0], summary.lower[0]) == (0.1, 0, 0.1)
    assert np.isnan(summary.median[1])
    assert_allclose(summary.ess_bulk[4:], summarise(draws[4:]).ess_bulk)


@pytest.mark.parametrize("shape", [(2, 1, 1), (2, 4, 1), (2, 1, 3), (2, 4, 2), (0, 4, 100)])
def test_too_few_draws_have_no_diagnostics(shape):
    draws = np.random.default_rng(0).standard_normal(shape)
    summary = summarise(draws)
    assert_allclose(summary.mean, draws.mean(axis=(1, 2)))
    assert np.isnan([summary.ess_bulk, summary.ess_tail, summary.r_hat, summary.mcse]).all()


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_do_not_matter(unit):
    draws = assorted(4, 100)
    assert_allclose(mean_error(draws * unit), mean_error(draws) * unit)


def test_memory_does_not_grow_with_the_quantities(monkeypatch):
    monkeypatch.setattr("core.kernel.tiles.cores", lambda: 1)
    draws = np.broadcast_to(assorted(4, 500)[1], (4000, 4, 500))
    tracemalloc.start()
    summarise(draws)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < draws.nbytes / 2
