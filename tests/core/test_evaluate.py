import numpy as np
import pytest
from scipy import stats

from benchmarks import error_bars
from core.errors import InputError
from core.evaluate import CRITERIA
from tests.core.evaluation.conjugate import run

CASES = dict(error_bars.cases(np.random.default_rng(0)))
ALL = " ".join(CRITERIA)


@pytest.mark.parametrize("name", ["coin", "logistic", "idle-unit"])
def test_estimates_and_their_errors_against_quadrature(name, monkeypatch):
    monkeypatch.setattr("benchmarks.quadrature._POINTS", {1: 2000, 2: 200})
    case = CASES[name]
    truth = case.grid.criteria(len(case.data["y"]))
    for error, mcse in error_bars.misses(case.model, case.data, truth, 6, 0.3).values():
        assert (abs(error) <= 4 * mcse + 0.01).all()
        assert (mcse <= 0.3).all()
        assert np.linalg.norm(error) > 0.15 * np.linalg.norm(mcse)


def test_a_model_without_parameters_has_one_value_for_all():
    y = np.random.default_rng(0).normal(size=12)
    for each in run({"likelihood": "y ~ normal(0, 1)"}, {"y": y}, ALL).criteria.values():
        assert each.deviance == pytest.approx(-2 * stats.norm.logpdf(y).sum())
        assert each.reliable
        assert each.mcse == pytest.approx(0, abs=1e-9)


def test_aic_and_bic_need_no_prior():
    model = {"likelihood": "y ~ normal(2 * a, 1)", "parameters": ["a"]}
    found = run(model, {"y": [1, 2, 3]}, "aic bic")
    assert found.posterior is None
    assert found.rlct is None
    assert found.criteria["aic"].deviance == pytest.approx(3 * np.log(2 * np.pi) + 4)


def test_one_seed_gives_one_answer():
    case = CASES["counts"]
    first, again, other = (run(case.model, case.data, ALL, seed=s).criteria for s in (1, 1, 2))
    assert first == again != other


def test_an_unknown_criterion_is_refused():
    with pytest.raises(InputError, match="Did you mean 'waic'"):
        run(CASES["coin"].model, CASES["coin"].data, "waicc")
