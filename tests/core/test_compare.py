"""Whole comparisons, against normal models whose every criterion has a closed form."""

import time

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import minimize_scalar

from core.compare import compare
from core.errors import InputError
from core.model import ModelSpec
from core.sample import SamplerOptions
from core.table import Table

NULL = ModelSpec(likelihood="y ~ normal(0, 1)", name="null")
NOISE = stats.norm.ppf((np.arange(40) + 0.5) / 40)
FINE = SamplerOptions(precision=0.05)


def shift(sd, name="shift", **options):
    priors = {"mu": f"normal(0, {sd})" if sd else "flat()"}
    return ModelSpec(likelihood="y ~ normal(mu, 1)", priors=priors, name=name, **options)


def evidence(y, sd):
    """On the deviance scale."""
    return -2 * stats.multivariate_normal(cov=np.eye(len(y)) + sd**2).logpdf(y)


def left_out(y, sd):
    variance = 1 / (len(y) - 1 + sd**-2)
    return -2 * stats.norm.logpdf(y, (y.sum() - y) * variance, np.sqrt(1 + variance))


def paired_error(differences):
    return differences.std(ddof=1) * np.sqrt(len(differences))


def agrees(found, truth):
    return abs(found.deviance - truth) <= 4 * found.mcse + 0.01


@pytest.fixture(scope="module")
def clear():
    y = NOISE + 1.2
    far = ModelSpec(likelihood="y ~ normal(0, sigma)", name="spread")
    return y, compare([NULL, shift(2), far], Table({"y": y}), options=FINE)


def test_rankings_match_the_closed_forms(clear):
    y, result = clear
    null = -2 * stats.norm.logpdf(y)
    ranks = {name: {r.model: r for r in each} for name, each in result.rankings.items()}
    assert len(ranks) == 7
    assert all(each[0].model == "shift" for each in result.rankings.values())
    for criterion, truth in (("loo", left_out(y, 2).sum()), ("free_energy", evidence(y, 2))):
        behind = ranks[criterion]["null"]
        assert behind.delta == pytest.approx(null.sum() - truth, abs=4 * behind.mcse + 0.01)
    assert ranks["loo"]["null"].se == pytest.approx(paired_error(null - left_out(y, 2)), rel=0.01)
    assert all(
        c.deviance == pytest.approx(null.sum()) for c in result.models["null"].criteria.values()
    )


def test_a_clear_lead_is_decisive_and_shows_the_other_priors(clear):
    y, result = clear
    prediction, support = result.verdict.prediction, result.verdict.evidence
    assert (prediction.model, prediction.criterion, prediction.decisive) == ("shift", "loo", True)
    assert (support.model, support.criterion, support.decisive) == ("shift", "free_energy", True)
    assert [trial.width for trial in support.prior_sensitivity] == [4, 0.25]
    for trial in support.prior_sensitivity:
        assert agrees(trial.models["shift"], evidence(y, 2 * trial.width))
        assert trial.models["null"].source == "unchanged"
        floor = trial.models["spread"]
        assert floor.source == "bound"
        assert floor.deviance == pytest.approx(
            -2 * stats.norm.logpdf(y, 0, np.sqrt(y @ y / 40)).sum()
        )


@pytest.mark.parametrize(
    ("y", "rival", "sd", "width"),
    [
        (1 + NOISE[::4] / 10, NULL, 5000, None),  # the null wins at any of these widths
        (1.5 + 0.3 * NOISE[2::4], NULL, 600, 4),
        (3 + NOISE[::4] / 10, ModelSpec(likelihood="y ~ normal(1.2, 1)", name="fixed"), 1, 0.25),
    ],
)
def test_evidence_is_decisive_only_if_it_survives_other_priors(y, rival, sd, width):
    verdict = compare([rival, shift(sd)], Table({"y": y}), ["free_energy"], FINE).verdict.evidence
    last = verdict.prior_sensitivity[-1]
    assert verdict.decisive == last.survives == (width is None)
    assert last.width == (width or 0.25)
    assert agrees(last.models["shift"], evidence(y, sd * last.width))
    assert ("rests on the priors" in verdict.summary) == (width is not None)


def test_a_close_race_tries_no_other_priors_and_stacks():
    y = NOISE + 0.25
    result = compare([NULL, shift(1)], Table({"y": y}), ["loo", "free_energy"], FINE)
    assert not result.verdict.prediction.decisive
    assert not result.verdict.evidence.decisive
    assert result.verdict.evidence.prior_sensitivity == []
    own, null = np.exp(-left_out(y, 1) / 2), stats.norm.pdf(y)
    best = minimize_scalar(lambda w: -np.log(w * own + (1 - w) * null).sum(), bounds=(0, 1)).x
    assert result.stacking["shift"] == pytest.approx(best, abs=0.03)
    odds = np.exp(-evidence(y, 1) / 2) / null.prod()
    weights = {each.model: each.weight for each in result.rankings["free_energy"]}
    assert weights["shift"] == pytest.approx(odds / (1 + odds), abs=0.02)


def test_errors_are_paired_on_the_rows_as_sent():
    """The models merge different repeats, one drops rows, and the rows have frequencies."""
    rng = np.random.default_rng(0)
    x, z, w = rng.integers(0, 3, (3, 60))
    y = x + rng.integers(0, 3, 60)
    data = {"y": y, "x": x, "z": np.where(np.arange(60) < 5, np.nan, z), "w": w}
    specs = [ModelSpec(f"y ~ {name}", name=name, weights="w") for name in "zx"]
    result = compare(specs, Table(data), ["aic", "bic", "waic"])

    y, x, z = (np.repeat(each[5:], w[5:]) for each in (y, x, z))
    residuals = [y - np.polyval(np.polyfit(each, y, 1), each) for each in (x, z)]
    best, other = (-2 * stats.norm.logpdf(r, 0, r.std()) for r in residuals)
    assert (result.n, result.rows_dropped) == (len(y), 5)
    for behind in (result.rankings["aic"][1], result.rankings["bic"][1]):
        assert behind.delta == pytest.approx((other - best).sum())
        assert behind.se == pytest.approx(paired_error(other - best))
    assert result.rankings["waic"][1].se == pytest.approx(paired_error(other - best), rel=0.1)


def test_a_transformed_response_ties_with_its_family():
    specs = [ModelSpec("log(y) ~ 1"), ModelSpec("y ~ 1", family="lognormal")]
    behind = compare(specs, Table({"y": np.exp(NOISE + 3)}), ["aic"]).rankings["aic"][1]
    assert (behind.delta, behind.se) == pytest.approx((0, 0), abs=1e-5)


def test_bic_is_tried_with_its_own_prior_widened():
    y = NOISE + 1.2
    specs = [NULL, ModelSpec(likelihood="y ~ normal(0 + mu, 1)", parameters=["mu"], name="free")]
    verdict = compare(specs, Table({"y": y}), ["bic"]).verdict.evidence
    leads = [40 * 1.2**2 - np.log(40 * width**2) for width in (4, 0.25)]
    assert [trial.lead for trial in verdict.prior_sensitivity] == pytest.approx(leads)
    assert verdict.decisive


def test_numbers_depend_on_neither_the_order_nor_the_rivals():
    table, criteria = Table({"y": NOISE + 1.2}), ["waic", "free_energy"]
    a, twin = shift(2, "a"), shift(2, "twin")
    forward, backward = compare([a, NULL], table, criteria), compare([NULL, a], table, criteria)
    assert (forward.rankings, forward.verdict) == (backward.rankings, backward.verdict)
    assert list(backward.models) == ["null", "a"]
    twins = compare([twin, a], table, criteria).models
    assert twins["twin"].criteria != twins["a"].criteria == forward.models["a"].criteria


def test_a_model_without_a_criterion_does_not_sink_the_rest():
    y = NOISE + 1.2
    never = ModelSpec(log_likelihood="log(y > k)", priors={"k": "uniform(50, 60)"}, name="never")
    result = compare([never, shift(None, "flat"), NULL, shift(2)], Table({"y": y}))
    ranking = result.rankings["free_energy"]
    assert [each.model for each in ranking[:2]] == ["shift", "null"]
    assert [each.delta for each in ranking[2:]] == [None, None]
    assert agrees(result.models["shift"].criteria["free_energy"], evidence(y, 2))
    assert result.stacking["never"] is None
    assert result.verdict.prediction.model in ("shift", "flat")
    assert "'never'" in result.verdict.prediction.summary


def test_a_missing_prior_is_refused_at_its_model():
    free = ModelSpec(likelihood="y ~ normal(2 * mu, 1)", parameters=["mu"])
    with pytest.raises(InputError) as caught:
        compare([NULL, free], Table({"y": NOISE}))
    assert (caught.value.code, caught.value.field) == ("prior_missing", ("models", 1, "priors"))


def test_the_models_share_one_time_limit(monkeypatch):
    clock = iter(np.arange(0, 1e4, 0.01))  # each look at it takes 10 ms
    monkeypatch.setattr(time, "monotonic", lambda: next(clock))
    endless = SamplerOptions(precision=1e-9, max_seconds=1)
    result = compare(
        [shift(k, f"{k}") for k in range(1, 5)], Table({"y": NOISE}), ["waic"], endless
    )
    assert next(clock) < 1.5
    assert [notice.code for notice in result.warnings] == ["time_limit"]
    assert not result.verdict.prediction.decisive


def test_models_are_not_begun_long_after_the_limit(monkeypatch):
    clock = iter(np.arange(0, 1e4, 2))
    monkeypatch.setattr(time, "monotonic", lambda: next(clock))
    specs = [shift(k, f"{k}") for k in range(1, 10)]
    result = compare(specs, Table({"y": NOISE}), ["aic"], SamplerOptions(max_seconds=10))
    assert result.models["1"].criteria["aic"].deviance is not None
    assert result.models["9"].criteria["aic"].reasons[0].code == "time_limit"


@pytest.mark.parametrize(("heads", "decisive"), [(560, False), (700, True)])
def test_one_row_of_many_trials(heads, decisive):
    specs = [ModelSpec(likelihood=f"y ~ binomial(1000, {p})", name=p) for p in ("0.5", "p")]
    verdict = compare(specs, Table({"y": [heads]}), options=FINE).verdict.evidence
    lead = 2 * (-np.log(1001) - stats.binom.logpmf(heads, 1000, 0.5))
    assert verdict.lead.delta == pytest.approx(lead, abs=4 * verdict.lead.mcse + 0.01)
    assert (verdict.model, verdict.decisive) == ("p", decisive)


@pytest.fixture(scope="module")
def grouped():
    rng = np.random.default_rng(0)
    y = rng.normal(size=(12, 5)) + 2 * rng.normal(size=(12, 1))
    varying = ModelSpec(
        likelihood="y ~ normal(a[g], 1)",
        priors={"a": "normal(mu, 2)", "mu": "normal(0, 3)"},
        name="varying",
    )
    return y, [shift(3), varying], Table({"y": y.ravel(), "g": np.repeat(np.arange(12), 5)})


def test_group_effects_against_none(grouped):
    y, specs, table = grouped
    result = compare(specs, table, ["waic", "free_energy"])
    covariance = np.eye(60) + 4 * np.kron(np.eye(12), np.ones((5, 5))) + 9
    truth = -2 * stats.multivariate_normal(cov=covariance).logpdf(y.ravel())
    assert agrees(result.models["varying"].criteria["free_energy"], truth)
    assert "'varying' predicts new rows of known groups" in result.verdict.prediction.summary
    assert (result.verdict.evidence.model, result.verdict.evidence.decisive) == ("varying", True)


def test_leaving_out_groups_pairs_the_groups(grouped):
    y, specs, table = grouped
    result = compare(specs, table, ["loo"], leave_out="g")

    def exact(between):
        def joint(groups):
            within = np.kron(np.eye(len(groups)), np.eye(5) + between**2)
            return -2 * stats.multivariate_normal(cov=within + 9).logpdf(groups.ravel())

        return np.array([joint(y) - joint(np.delete(y, k, axis=0)) for k in range(12)])

    behind, differences = result.rankings["loo"][1], exact(0) - exact(2)
    assert behind.delta == pytest.approx(differences.sum(), rel=0.03)
    assert behind.se == pytest.approx(paired_error(differences), rel=0.05)
    assert "new groups of 'g'" in result.verdict.prediction.summary


def test_verdicts_differ_only_where_neither_is_a_tie():
    def warned(specs):
        found = compare(specs, Table({"y": NOISE + 0.35}), ["loo", "free_energy"], FINE)
        return "verdicts_differ" in [each.code for each in found.warnings]

    assert warned([NULL, shift(100)])  # a wide prior costs evidence, and no prediction
    assert not warned([shift(2), shift(2.0001, "twin")])
