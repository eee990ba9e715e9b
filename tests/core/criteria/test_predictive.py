import tracemalloc

import numpy as np
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from core.criteria.predictive import Refit, predictive
from tests.core.criteria.normal_mean import NormalMean, assert_calibrated

pytestmark = pytest.mark.filterwarnings("error")
approx = pytest.approx
MODEL = NormalMean(np.random.default_rng(0).normal(0.5, 1, 20))


def of(draws, **options):
    matrix = draws.reshape(-1, draws.shape[-1])
    chains = len(draws) if draws.ndim == 3 else 1
    size = {"rows": matrix.shape[1], "draws": len(matrix), "chains": chains}
    return predictive(lambda rows: matrix[:, rows], **size, loo="every_row", **options)


def matrix(model=MODEL, draws=900):
    return model.log_likelihood(model.sample(np.random.default_rng(1), (1, draws))[0])


def codes(criterion):
    assert criterion.reliable == (not criterion.reasons)
    return [reason.code for reason in criterion.reasons]


def test_waic_and_dic_follow_their_definitions_on_any_number_of_cores(monkeypatch):
    values = -np.random.default_rng(0).gamma(2, 0.2, (1000, 1300))
    density, variance = logsumexp(values, axis=0, b=1e-3), values.var(axis=0, ddof=1)
    monkeypatch.setattr("core.kernel.tiles.cores", lambda: 2)
    found = of(values)
    waic = found.waic()
    assert found.training_loss == approx(-density.mean())
    assert_allclose(waic.pointwise, 2 * (variance - density))
    assert waic.watanabe == approx(found.training_loss + variance.mean())
    assert waic.penalty == approx(variance.sum())
    assert waic.se == approx(np.sqrt(1300 * waic.pointwise.var(ddof=1)))
    dic = found.dic(values.mean(axis=0) + 0.01)
    assert dic.penalty == approx(26)
    assert dic.deviance == approx(-2 * values.sum(axis=1).mean() + 26)
    monkeypatch.setattr("core.kernel.tiles.cores", lambda: 1)
    assert (of(values).waic(), of(values).loo()) == (waic, found.loo())


@pytest.mark.parametrize("draws", [100, 900, 2500])  # ArviZ rounds other tail lengths down
def test_psis_agrees_with_arviz(draws):
    spreads = np.array([0.01, 0.1, 0.5, 1, 3, 10, 30])
    values = -np.random.default_rng(draws).chisquare(2, (draws, 7)) * spreads - 1e4
    log_weights, k = array_stats.psislw(values.T, r_eff=1)
    found = of(values)
    assert_allclose(found.by_row.pareto_k, k, atol=1e-8)
    assert_allclose(found.by_row.left_out, logsumexp(log_weights + values.T, axis=1), 0, 1e-8)


@pytest.mark.parametrize(("rho", "prior_sd"), [(0, 5), (0.7, 5), (0.5, 0.15)])
def test_monte_carlo_errors_are_calibrated(rho, prior_sd):
    model, rng, runs = NormalMean(MODEL.y, prior_sd), np.random.default_rng(2), []
    for _ in range(200):
        mu = model.sample(rng, rho=rho)
        found, slope = of(model.log_likelihood(mu)), mu * (model.y - mu.mean()).sum()
        runs.append((found.waic(), found.loo(), found.dic(model.log_likelihood(mu.mean()), slope)))
    for key, results in zip(("waic", "loo", "dic"), zip(*runs, strict=True), strict=True):
        estimates, errors = [c.deviance for c in results], [c.mcse for c in results]
        assert_calibrated(estimates, errors, model.exact()[key])


def test_weights_are_repeated_rows():
    values, counts = matrix(), np.random.default_rng(0).integers(1, 5, 20)
    weighted, repeated = of(values, weights=counts), of(values.repeat(counts, axis=1))
    at_mean = MODEL.log_likelihood(MODEL.posterior()[0])
    assert weighted.training_loss == approx(repeated.training_loss)
    for one, other in (
        (weighted.waic(), repeated.waic()),
        (weighted.loo(), repeated.loo()),
        (weighted.dic(at_mean), repeated.dic(at_mean.repeat(counts))),
    ):
        for name in ("deviance", "watanabe", "mcse", "se", "penalty"):
            assert getattr(one, name) == approx(getattr(other, name))


def test_an_outlier_is_named_and_a_refit_mends_it():
    model = NormalMean(np.r_[MODEL.y, 25])
    found = of(matrix(model))
    assert "row 21" in found.waic().reasons[0].message
    assert "Use loo" in found.waic().reasons[0].message
    assert found.suspects.tolist() == [20]
    assert codes(found.loo()) == ["high_pareto_k"]

    exact = model.left_out()[20]
    mended, others = found.loo({20: Refit(exact, 0.3)}), of(matrix(model)[:, :20]).loo()
    assert mended.reliable
    assert mended.deviance == approx(others.deviance - 2 * exact)
    assert mended.mcse == approx(np.hypot(others.mcse, 0.6))


def test_a_refit_knows_its_error():
    rng, model = np.random.default_rng(3), NormalMean(np.r_[MODEL.y, 3])
    refits = [
        Refit.of(model.log_likelihood(MODEL.sample(rng, rho=0.5))[..., 20]) for _ in range(200)
    ]
    estimates, errors = [r.log_density for r in refits], [r.mcse for r in refits]
    assert_calibrated(estimates, errors, model.left_out()[20])


@pytest.mark.parametrize("draws", [2, 10, 1000])
def test_a_model_without_parameters_is_exact(draws):
    at_mean = MODEL.log_likelihood(0.1)
    found = of(np.tile(at_mean, (draws, 1)))
    assert np.isnan(found.by_row.pareto_k).all()
    for criterion in (found.waic(), found.loo(), found.dic(at_mean)):
        assert criterion.deviance == approx(-2 * at_mean.sum())
        assert (criterion.penalty, criterion.mcse, criterion.reliable) == (0, 0, True)


def test_an_impossible_row_has_no_criteria_until_it_is_refitted():
    values = matrix()
    values[7, 3] = -np.inf
    found = of(values, name=lambda row: f"school {row}")
    assert found.training_loss == approx(-logsumexp(values, axis=0, b=1 / 900).mean())
    for criterion in (found.waic(), found.loo(), found.dic(values[0])):
        assert (criterion.deviance, codes(criterion)) == (None, ["not_finite"])
        assert "school 3," in criterion.reasons[0].message
    assert found.suspects.tolist() == [3]
    others, mended = of(np.delete(values, 3, axis=1)).loo(), found.loo({3: Refit(-2, 0)})
    assert (mended.deviance, mended.mcse) == approx((others.deviance + 4, others.mcse))
    values[:, 3] = -np.inf
    assert of(values).training_loss is None


@pytest.mark.parametrize(
    ("column", "suspect"),
    [
        (-np.exp(3 * np.random.default_rng(0).standard_normal(1000) - 20), False),  # all but sure
        (np.tile([-1.0, -1.5], 500), False),  # from a discrete parameter
        (np.r_[-30, np.full(999, -1.0)], True),
        (-1e4 * np.random.default_rng(0).chisquare(1, 1000), True),  # the ratios underflow
    ],
)
def test_only_uneven_ratios_are_suspect(column, suspect):
    loo = of(column[:, None]).loo()
    assert -2 * column.max() <= loo.deviance <= -2 * column.min()
    assert loo.reliable != suspect


def test_dic_distrusts_a_mean_that_fits_badly():
    found = of(matrix())
    assert codes(found.dic(MODEL.log_likelihood(3.0))) == ["negative_penalty"]
    assert codes(found.dic(np.full(20, -np.inf))) == ["not_finite"]


def test_the_matrix_is_never_held(monkeypatch):
    monkeypatch.setattr("core.kernel.tiles.cores", lambda: 1)
    values = np.broadcast_to(matrix(draws=2000)[:, :1], (2000, 5000))
    tracemalloc.start()
    of(values)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < values.nbytes / 8


@pytest.mark.filterwarnings("error")
def test_the_lowest_float_makes_waic_absent_and_raises_no_warning():
    values = np.random.default_rng(0).normal(-1, 0.1, (1000, 5))
    values[7, 3] = np.finfo(float).min
    found = predictive(lambda some: values[:, some], rows=5, draws=1000, loo="every_row")
    assert found.waic().deviance is None
    assert not found.loo().reliable
