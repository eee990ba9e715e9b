import numpy as np
import pytest

from benchmarks import judgement
from core.evaluation.regularity import examine
from core.model import ModelSpec, build_model
from core.optimize.problem import Problem
from core.table import Table
from tests.core.evaluation.conjugate import codes, run

MEAN = {"likelihood": "y ~ normal(mu, 1)", "priors": {"mu": "normal(0, 10)"}}
NOISE = np.random.default_rng(0).normal(size=200)


def doubted(simulate, fits=6):
    return judgement.doubts(simulate, fits, ["bic"])[0][0] * fits


@pytest.mark.parametrize("name", ["logistic", "saturation", "two-components", "groups"])
def test_regular_fits_pass_whatever_their_kind(name):
    assert doubted(judgement.REGULAR[name]) <= 1


@pytest.mark.parametrize("name", ["idle-unit", "reduced-rank", "zero-group-sd", "zero-square"])
def test_singular_fits_are_doubted_without_sampling(name):
    assert doubted(judgement.SINGULAR[name]) >= 5


def test_a_point_far_along_a_ridge_is_singular_whatever_the_optimizer_says():
    x = np.linspace(-2, 2, 200)
    spec = ModelSpec(likelihood="y ~ normal(a * tanh(b * x), 1)", parameters=["a", "b"])
    point = np.array([x @ NOISE / (x @ x) * 1e8, 1e-8])
    assert examine(Problem(build_model(spec, Table({"x": x, "y": NOISE}))), point).singular


def test_corners_are_not_taken_for_a_singularity():
    model = {"likelihood": "y ~ laplace(mu, b)"}
    assert run(model, {"y": NOISE}, "bic").criteria["bic"].reliable


def test_a_singular_model_keeps_the_criteria_that_allow_for_it():
    model, data = judgement.unit(0, np.random.default_rng(0), 100)
    found = run(model, data, "aic bic dic waic wbic loo free_energy")
    reliable = [name for name, each in found.criteria.items() if each.reliable]
    assert reliable == ["waic", "wbic", "loo", "free_energy"]
    assert found.mle.criteria["aic"] == found.criteria["aic"]
    for name, instead in (("aic", "waic"), ("dic", "waic"), ("bic", "free_energy")):
        assert "singular_model" in codes(found.criteria[name])
        assert all(f"Use {instead}" in reason.message for reason in found.criteria[name].reasons)


@pytest.mark.parametrize("sd", [0.5, 2])
def test_a_wrong_variance_spoils_aic_and_dic_but_not_bic(sd):
    aic, bic, dic = run(MEAN, {"y": sd * NOISE}, "aic bic dic").criteria.values()
    assert codes(aic) == {"misspecified"} <= codes(dic)
    assert bic.reliable
    assert f"near {np.var(sd * NOISE):.3g}, not 1" in aic.reasons[0].message


def test_a_firm_prior_is_not_taken_for_a_singularity():
    found = run(MEAN | {"priors": {"mu": "normal(0, 0.1)"}}, {"y": NOISE}, "aic wbic")
    assert found.criteria["aic"].reliable
    assert codes(found.rlct) == {"strong_prior"}


def test_rlct_is_doubted_where_the_tempered_posterior_straddles_modes():
    x = np.linspace(0, 10, 80)
    priors = {"a": "half_normal(1)", "f": "uniform(0, 10)"}
    model = {"likelihood": "y ~ normal(a * sin(f * x), 1)", "priors": priors}
    found = run(model, {"x": x, "y": 1.2 * np.sin(3 * x) + NOISE[:80]}, "wbic")
    assert codes(found.rlct) == {"above_half_d"}
    assert found.criteria["wbic"].reliable


def test_few_rows_for_each_parameter():
    found = run(MEAN, {"y": NOISE[:6]}, "aic wbic loo")
    assert codes(found.criteria["aic"]) == codes(found.rlct) == {"small_sample"}
    assert found.criteria["loo"].reliable


def test_few_binomial_rows_and_the_cure_that_is_suggested():
    x, hits, names = [0, 1, 2, 3, 4], [24, 31, 53, 63, 81], "aic bic waic wbic loo free_energy"
    model = {"formula": "y ~ x", "family": "binomial", "trials": 100}
    lumped = run(model, {"x": x, "y": hits}, names).criteria
    flagged = [name for name, each in lumped.items() if "few_binomial_rows" in codes(each)]
    assert flagged == ["bic", "waic", "wbic", "loo"]
    assert lumped["aic"].reliable
    data = {"x": x * 2, "y": [1] * 5 + [0] * 5, "w": hits + [100 - each for each in hits]}
    cured = run({"formula": "y ~ x", "family": "bernoulli", "weights": "w"}, data, names)
    assert all(each.reliable for each in cured.criteria.values())


@pytest.mark.parametrize(("sd", "warned"), [(1, False), (1e4, True)])
def test_a_gap_between_wbic_and_the_free_energy_is_only_a_warning(sd, warned):
    found = run(MEAN | {"priors": {"mu": f"normal(0, {sd})"}}, {"y": NOISE}, "wbic free_energy")
    assert [warning.code for warning in found.warnings] == ["wbic_gap"] * warned
    assert all(each.reliable for each in found.criteria.values())


@pytest.mark.parametrize(("outlier", "reliable"), [(5, True), (40, False)])
def test_waic_is_doubted_only_where_it_leaves_cross_validation(outlier, reliable):
    waic, loo = run(MEAN, {"y": [*NOISE[:39], outlier]}, "waic loo", 5).criteria.values()
    assert outlier**2 / 40 > 0.4  # about the outlier's pointwise variance
    assert waic.reliable == reliable
    assert loo.reliable


def test_without_a_posterior_mean_there_is_no_dic():
    model = {"likelihood": "y ~ bernoulli(logistic(b * x))", "priors": {"b": "cauchy(0, 2.5)"}}
    found = run(model, {"y": [0] * 12 + [1] * 12, "x": np.linspace(-2, 2, 24)}, "dic waic").criteria
    assert found["dic"].deviance is None
    assert "no_mean" in codes(found["dic"])
    assert found["waic"].reliable


def test_many_binomial_rows_can_be_left_out_however_many_trials_they_hold():
    y = np.random.default_rng(0).binomial(1000, 0.3, 60)
    found = run({"formula": "y ~ 1", "family": "binomial", "trials": 1000}, {"y": y}, "bic loo")
    assert found.criteria["loo"].reliable
    assert codes(found.criteria["bic"]) == {"few_binomial_rows"}


def test_a_fit_with_no_time_for_its_restarts_says_so():
    mixture = {"formula": "y ~ 1", "components": 2}
    data = {"y": NOISE + 6 * (np.arange(200) % 2)}
    hurried = run(mixture, data, "aic waic", seconds=1e-6)
    assert hurried.mle.restarts == 0
    assert "time_limit" in codes(hurried.criteria["aic"])
    assert run(mixture, data, "aic", seconds=1e-6).criteria["aic"].reliable  # nothing is sampled
    assert run(MEAN, {"y": NOISE}, "aic waic", seconds=1e-6).criteria["aic"].reliable


def test_a_fit_with_no_time_for_its_first_climb_has_no_value(monkeypatch):
    monkeypatch.setattr("core.optimize.driver._LEAST_SECONDS", 0)
    mixture = {"formula": "y ~ 1", "components": 2}
    found = run(mixture, {"y": NOISE + 6 * (np.arange(200) % 2)}, "aic bic dic", seconds=1e-6)
    assert found.mle is None
    for name in ("aic", "bic"):
        assert found.criteria[name].deviance is None
        assert codes(found.criteria[name]) == {"time_limit"}
    assert any("maximum" in each.message for each in found.criteria["dic"].reasons)


def test_a_dic_that_is_far_off_is_not_pursued():
    rng = np.random.default_rng(0)
    y = rng.normal(4.5 * rng.integers(2, size=300))
    found = run({"formula": "y ~ 1", "components": 3}, {"y": y}, "dic waic")
    dic, waic = found.criteria["dic"], found.criteria["waic"]
    assert {"negative_penalty", "imprecise"} <= codes(dic)
    assert 0.5 < dic.mcse < abs(dic.deviance - waic.deviance) / 4
    assert waic.reliable
    assert found.posterior.converged
