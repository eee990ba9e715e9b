"""Studies against closed forms. An average may miss by four of its own standard errors."""

import math

import numpy as np
import pytest
from scipy import special, stats

from core.errors import InputError, TooLargeError
from core.model import ModelSpec
from core.studies import Plan, run_study
from core.table import Table

MEAN = ModelSpec(likelihood="y ~ normal(mu, 1)", priors={"mu": "normal(0, 2)"}, name="mean")
NULL = ModelSpec(likelihood="y ~ normal(0, 1)", name="null")
LINE = ModelSpec(formula="y ~ x", name="line")
LINE_VALUES = {"Intercept": 1, "x": 0.5, "sigma": 2}
X = {"x": "normal(0, 1)"}


def near(average, truth):
    return abs(average.mean - truth) < 4 * average.se


def codes(notices):
    return [each.code for each in notices]


# With N rows of y ~ normal(1, 1), the posterior of MEAN is normal(N·V·ȳ, √V).
N, V = 10, 1 / (10 + 1 / 4)


@pytest.fixture(scope="module")
def size():
    plan = Plan([N], 80, ("aic", "bic", "waic", "wbic", "free_energy"))
    return run_study(MEAN, {"mu": 1}, [MEAN], plan).sizes[0]


@pytest.fixture(scope="module")
def means(size):
    return size.models["mean"].mle["mu"].estimate.values


def test_each_generalization_loss_is_the_divergence_of_that_predictive(size, means):
    miss = N * V * means - 1
    divergence = (math.log(1 + V) + (1 + miss**2) / (1 + V) - 1) / 2
    errors = size.models["mean"].generalization_loss.excess.values - divergence
    assert abs(errors.mean()) < 4 * errors.std() / math.sqrt(len(errors))
    assert errors.std() < 0.4 * divergence.std()


def test_each_free_energy_is_exact(size, means):
    exact = math.log(1 + 4 * N) / 2 + means**2 / (8 + 2 / N) - N * (means - 1) ** 2 / 2
    found = size.models["mean"].criteria["free_energy"].excess.values
    assert found == pytest.approx(exact, abs=0.06)


def test_each_aic_and_bic_is_exact(size, means):
    gain, criteria = N * (means - 1) ** 2 / 2, size.models["mean"].criteria
    assert criteria["aic"].excess.values == pytest.approx((1 - gain) / N)
    assert criteria["bic"].excess.values == pytest.approx(math.log(N) / 2 - gain)


def test_training_loss(size):
    squares = (N - 1) / N + (1 - N * V) ** 2 * (1 + 1 / N)
    exact = (math.log(1 + V) + squares / (1 + V) - 1) / 2
    assert near(size.models["mean"].training_loss.excess, exact)


def test_entropy(size):
    assert near(size.entropy, stats.norm.entropy())


def test_learning_coefficient(size, means):
    weight = N / math.log(N)
    share = weight / (weight + 1 / 4)  # of the tempered precision that the data gives
    exact = share**2 / 2 + weight * share * (1 - share) ** 2 * means**2
    assert size.models["mean"].rlct.value.mean == pytest.approx(exact.mean(), rel=0.02)


def test_an_error_is_paired_with_what_the_criterion_estimates(size):
    model = size.models["mean"]
    for name, aim in ("waic", model.generalization_loss), ("bic", model.criteria["free_energy"]):
        found = model.criteria[name]
        assert found.error.values == pytest.approx(found.excess.values - aim.excess.values)
    assert model.criteria["free_energy"].error is None


def test_the_mle_of_a_fixed_regression():
    x, n = np.array([0.0, 1, 3, 4]), 8
    plan = Plan([n], 120, ["aic"])
    study = run_study(LINE, LINE_VALUES, [LINE], plan, data=Table({"x": x}), fixed=True)
    model = study.sizes[0].models["line"]
    slope, sigma, exact = model.mle["x"], model.mle["sigma"], 4 / (n * x.var())
    assert slope.inverse_fisher == pytest.approx(exact)
    assert sigma.inverse_fisher == pytest.approx(4 / (2 * n))
    assert near(slope.bias, 0)
    assert near(slope.variance, exact)
    assert near(slope.reported_variance, exact * (n - 2) / n)
    assert near(slope.coverage, 0.95)
    assert near(sigma.bias, 2 * stats.chi(n - 2).mean() / math.sqrt(n) - 2)
    assert not near(sigma.bias, 0)
    assert model.generalization_loss is None


def test_a_rate_and_a_function_of_it():
    model = ModelSpec(likelihood="y ~ exponential(rate)", derived={"life": "1 / rate"}, name="m")
    found = run_study(model, {"rate": 2}, [model], Plan([6], 100, ["aic"])).sizes[0].models["m"].mle
    assert near(found["rate"].bias, 2 / 5)
    assert found["rate"].inverse_fisher == pytest.approx(4 / 6)
    assert found["life"].true_value == 0.5
    assert found["life"].inverse_fisher == pytest.approx(0.25 / 6)


def test_picks_follow_the_chi_square():
    (size,) = run_study(NULL, {}, [NULL, MEAN], Plan([100], 120, ["aic", "bic"])).sizes
    statistic = 100 * size.models["mean"].mle["mu"].estimate.values ** 2
    for name, price in ("aic", 2), ("bic", math.log(100)):
        shares = size.picks[name].shares
        assert shares["mean"].mean == pytest.approx((statistic > price).mean())
        assert shares["null"].mean == pytest.approx(1 - shares["mean"].mean)
    assert near(size.picks["aic"].shares["mean"], stats.chi2(1).sf(2))
    assert size.models["mean"].mle["mu"].true_value == 0


def test_models_that_tie_share_the_pick():
    twin = ModelSpec(likelihood="y ~ normal(2 * half, 1)", parameters=["half"])
    (size,) = run_study(NULL, {}, [MEAN, twin], Plan([20], 5, ["aic"])).sizes
    assert size.picks["aic"].shares["mean"].mean == 0.5


def test_an_omitted_confounder_biases_the_slope():
    truth, predictors = ModelSpec(formula="y ~ x + z"), X | {"z": "normal(0.5 * x, 1)"}
    plan = Plan([200], 30, ["aic"])
    study = run_study(truth, LINE_VALUES | {"z": 2}, [LINE], plan, predictors=predictors)
    model = study.sizes[0].models["line"]
    assert near(model.mle["x"].bias, 1)
    assert model.mle["x"].inverse_fisher is None
    assert codes(model.warnings) == ["not_the_truth"]


def test_a_singular_information_has_no_inverse():
    product = ModelSpec(likelihood="y ~ normal(a * b, 1)", parameters=["a", "b"], name="m")
    model = run_study(product, {"a": 1, "b": 2}, [product], Plan([20], 2, ["aic"])).sizes[0].models
    assert codes(model["m"].warnings) == ["singular_information"]
    assert (model["m"].mle["a"].inverse_fisher, model["m"].mle["a"].missing) == (None, 2)


def test_an_estimate_that_does_not_exist_is_counted():
    coin = ModelSpec(formula="y ~ 1", family="bernoulli", name="coin")
    (size,) = run_study(coin, {"Intercept": -1}, [coin], Plan([4], 60, ["aic"])).sizes
    found, p = size.models["coin"].mle["Intercept"], special.expit(-1)
    all_alike = np.isclose(size.entropy.values[:, None], -np.log([p, 1 - p])).any(axis=1)
    assert found.missing == all_alike.sum() > 0
    assert found.estimate.count == 60 - found.missing


def test_a_sample_that_a_model_refuses_is_counted():
    positive = ModelSpec(formula="y ~ 1", family="lognormal", name="positive")
    plan = Plan([2000], 12, ["aic"])
    study = run_study(MEAN, {"mu": 3.5}, [MEAN, positive], plan)
    (size,), aic = study.sizes, study.sizes[0].models["positive"].criteria["aic"]
    assert 0 < aic.missing < 12
    assert {cause.code: cause.count for cause in aic.causes}["bad_value"] == aic.missing
    assert size.picks["aic"].undecided == aic.missing
    assert size.picks["aic"].shares["mean"].mean == 1
    assert codes(study.warnings) == ["missing_values"]


def test_a_level_that_only_the_test_has_costs_only_the_generalization_loss():
    groups, data = ModelSpec(formula="y ~ g", name="g"), Table({"g": list("abcdefghijkl")})
    study = run_study(NULL, {}, [groups], Plan([11], 2, ["waic"]), data=data)
    model = study.sizes[0].models["g"]
    assert (model.generalization_loss.missing, model.criteria["waic"].missing) == (2, 0)
    assert codes(model.generalization_loss.causes) == ["untestable"]


def test_rows_with_a_null_in_a_used_column_are_left_out():
    data = Table({"x": [1, None, 3], "unused": [None, 1, 1], "y": [None, None, "old"]})
    study = run_study(LINE, LINE_VALUES, [LINE], Plan([10], 2, ["aic"]), data=data, fixed=True)
    assert study.rows_dropped == 1
    assert study.sizes[0].models["line"].mle["x"].inverse_fisher == pytest.approx(4 / 10)


def test_a_sample_depends_only_on_the_seed_its_size_and_its_number():
    def losses(models, sizes, replications, seed=0):
        study = run_study(MEAN, {"mu": 1}, models, Plan(sizes, replications, ["waic"]), seed=seed)
        return study.sizes[-1].models["mean"].generalization_loss.value.values[:2].tolist()

    assert losses([MEAN], [10], 2) == losses([NULL, MEAN], [5, 10], 3)
    assert losses([MEAN], [10], 2) != losses([MEAN], [10], 2, seed=1)


def test_running_out_of_time_keeps_the_completed_replications():
    cut = run_study(MEAN, {"mu": 1}, [MEAN], Plan([10], 50_000, ["aic"], max_seconds=0.5))
    done = cut.sizes[0].replications
    assert (cut.complete, codes(cut.warnings)) == (False, ["time_limit"])
    whole = run_study(MEAN, {"mu": 1}, [MEAN], Plan([10], done, ["aic"]))
    assert whole.complete
    assert whole.sizes == cut.sizes


def test_with_no_time_at_all_there_are_no_means():
    study = run_study(MEAN, {"mu": 1}, [MEAN], Plan([10], max_seconds=1e-9))
    assert study.sizes[0].replications == 0
    assert study.sizes[0].models["mean"].generalization_loss.value.mean is None


@pytest.mark.parametrize(
    ("plan", "field"),
    [
        (Plan([10**9]), "sizes"),
        (Plan([10], 10**9), "replications"),
        (Plan([100_000], 20_000), "replications"),
        (Plan([10], test_rows=10**9), "test_rows"),
    ],
)
def test_too_much_work_is_refused(plan, field):
    with pytest.raises(TooLargeError) as refusal:
        run_study(MEAN, {"mu": 1}, [MEAN], plan)
    assert refusal.value.field == (field,)


@pytest.mark.parametrize(
    ("model", "code"),
    [
        (ModelSpec(formula="y ~ w"), "unknown_column"),
        (ModelSpec(formula="y ~ x", family="poisson"), "bad_value"),
        (ModelSpec(formula="x ~ 1"), "different_response"),
        (ModelSpec(formula="y ~ 1", weights="x"), "model_form"),
        (ModelSpec(likelihood="y ~ normal(b * x, 1)", parameters=["b"]), "prior_missing"),
    ],
)
def test_a_fault_of_a_candidate_is_refused_at_its_place(model, code):
    with pytest.raises(InputError) as refusal:
        run_study(LINE, LINE_VALUES, [LINE, model], Plan([20], 2, ["waic"]), predictors=X)
    assert (refusal.value.code, refusal.value.field[:2]) == (code, ("models", 1))
