import numpy as np
import pytest

from app.reports.describe.wording import number, percent, probability
from tests.app.reports.cases import ALL, AWKWARD, CONJUGATES, DATA, FIT, MODELS
from tests.app.reports.pages import report

pytestmark = pytest.mark.filterwarnings("error")
QUICK = {"min_ess": 100, "max_seconds": 5}
LARGEST = 300_000  # characters


def rounds(cell, value):
    """Whether a cell is the value, to as many digits as it shows."""
    digits, _, exponent = cell.strip("*() ").partition("e")
    unit = 10.0 ** (int(exponent or 0) - len(digits.partition(".")[2]))
    return abs(float(cell.strip("*() ")) - value) <= 0.5000001 * unit


@pytest.mark.parametrize("name", MODELS)
def test_every_kind_of_model_has_its_plots_and_its_estimates(name):
    model, plots = MODELS[name]
    page, answer = report("mle", model=model, data=DATA)
    assert page.plots - {"The climb", "The path"} == plots
    for parameter, found in answer["parameters"].items():
        cell = page.table("Parameters")[parameter]["Estimate"]
        assert cell == "—" if found["estimate"] is None else rounds(cell, found["estimate"])
    assert ("Do not rely" in page.conclusion) == (not answer["converged"])
    assert all(page.warnings.count(each["message"]) == 1 for each in answer["warnings"])


@pytest.mark.parametrize("name", ["line", "ordinal", "groups", "mixture", "density"])
def test_a_posterior_has_densities_and_traces(name):
    model, plots = MODELS[name]
    page, answer = report("posterior", model=model, data=DATA, sampler=QUICK)
    rows = page.table("Parameters")
    assert page.plots >= plots
    assert all(page.texts("figure/h3").count(each) == 2 for each in rows)
    for parameter, row in rows.items():
        found = answer["parameters"][parameter]
        assert rounds(row["Mean"], found["mean"])
        assert all(map(rounds, row["95% interval"].split(" to "), found["interval"]))


def test_an_improper_posterior_has_no_plots():
    model = MODELS["separated"][0] | {"priors": {"x": "flat()", "Intercept": "flat()"}}
    page, _ = report("posterior", model=model, data=DATA, sampler=QUICK)
    assert (page.plots, "does not exist" in page.conclusion) == (set(), True)


def test_effects_are_told_from_parameters_in_each_component():
    model = {"formula": "two ~ 1 + (1 | g)", "components": 2}
    page, answer = report("mle", model=model, data=DATA, optimizer={"restarts": 0})
    assert page.plots >= {"Intercept|g[1]", "Intercept|g[2]"}
    assert page.table("Each group's effect").keys() == answer["effects"].keys()


def test_an_evaluation_names_the_row_that_sways_the_fit():
    data = {"x": [*DATA["x"][:20], 15], "y": [*DATA["y"][:20], 0]}
    page, answer = report("evaluate", model={"formula": "y ~ x"}, data=data, criteria=["loo"])
    assert "in row 21." in page.texts("figure[h3='Pareto k']/figcaption")[0]
    assert rounds(page.table("Criteria")["LOO"]["Deviance"], answer["criteria"]["loo"]["deviance"])


def test_a_comparison_gives_the_verdicts_and_every_deviance():
    models = [{"formula": each} for each in ("y ~ 1", "y ~ dose", "y ~ C(dose)")]
    page, answer = report("compare", models=models, data=DATA, sampler=QUICK)
    assert all(each["summary"] in page.conclusion for each in answer["verdict"].values())
    assert page.plots >= {"Prediction: LOO", "Evidence: Free energy", "The fits over the data"}
    for name, row in page.table("Every criterion").items():
        for key, found in answer["models"][name]["criteria"].items():
            cell = row["Free energy" if key == "free_energy" else key.upper()]
            assert rounds(cell, found["deviance"])
            assert ("(" in cell) == (not found["reliable"])
            assert ("*" in cell) == (answer["rankings"][key][0]["model"] == name)


def test_a_comparison_without_a_verdict_says_so():
    models = [{"formula": each, "family": "bernoulli"} for each in ("split ~ x", "split ~ x + z")]
    page, _ = report("compare", models=models, data=DATA, criteria=["bic"])
    assert page.texts("*[@class='headline']") == ["There is no verdict on evidence."]


def test_reasons_of_unused_criteria_stand_aside_and_none_is_lost():
    data = {"x": [1, 2, 3, 4, 5, 6, None], "y": [1, 2.2, 2.9, 4.4, 4.8, 6.3, 7]}
    models = [{"formula": each} for each in ("y ~ 1", "y ~ x")]
    page, answer = report("compare", models=models, data=data)
    assert page.texts("*[@id='warnings']/ul/li/code") == ["rows_dropped"]
    criteria = [each for x in answer["models"].values() for each in x["criteria"].values()]
    causes = [x["message"].split(" Use ")[0] for each in criteria for x in each["reasons"]]
    assert causes
    assert all(cause in page.warnings for cause in causes)

    page, _ = report("compare", models=models, data=data, criteria=["aic"])
    assert page.conclusion.startswith("There is no reliable verdict on prediction.")
    assert page.texts("*[@id='warnings']/ul/li/code").count("small_sample") == 2


def test_a_tie_is_called_one():
    arm, evidence = {"successes": 3, "trials": 10}, [{"likelihood": {"a": 0.9, "b": 0.3}}]
    models = [{"name": "a", "formula": "y ~ x"}, {"name": "b", "formula": "y ~ I(2 * x)"}]
    shares = {"prior": "dirichlet(1, 1)", "family": "categorical", "counts": {"a": 4, "b": 4}}
    for page, _ in (
        report("bayes/update", prior={"a": 0.25, "b": 0.75}, evidence=evidence),
        report("bayes/conjugate", **shares),
        report("bayes/arms", prior="beta(1, 1)", family="binomial", arms={"a": arm, "b": arm}),
        report("compare", models=models, data=DATA, criteria=["aic"]),
    ):
        assert page.conclusion.startswith(("'a' and 'b' tie", "'b' and 'a' tie"))


def test_pareto_k_is_drawn_against_the_limit_for_so_many_draws():
    draws = np.random.default_rng(0).normal(-1, 0.1, (100, 4))
    page, _ = report("criteria", log_likelihood=draws.tolist())
    assert "Above 0.5, a row" in page.texts("figcaption")[0]  # 1 - 1 / log10(100)


def test_a_check_owns_up_to_the_outliers_that_it_leaves_out():
    page, _ = report("mle", model={"formula": "y ~ 1"}, data={"y": [*range(49), 10_000]})
    assert "2.0% of the rows, are off the chart" in page.html


@pytest.mark.parametrize("request_", CONJUGATES)
def test_a_conjugate_update_shows_prior_and_posterior(request_):
    page, answer = report("bayes/conjugate", **request_)
    assert page.plots == {"Prior against posterior"}
    assert answer["posterior"]["distribution"] in page.conclusion


def test_a_density_beyond_floating_point_has_no_plot():
    page, _ = report("bayes/conjugate", prior="normal(1e50, 1e-60)", family="normal", sigma=1)
    assert not page.plots


def test_an_update_and_a_test_lead_with_their_probabilities():
    evidence = [{"likelihood": {"ill": 0.9, "well": 0.1}}]
    page, _ = report("bayes/update", prior={"ill": 0.25, "well": 0.75}, evidence=evidence)
    assert page.conclusion.startswith("'ill' is the most probable, at 75.0%.")
    # P(b > a) = 5/6 for beta(2, 1) against beta(1, 2).
    arms = {"a": {"successes": 0, "trials": 1}, "b": {"successes": 1, "trials": 1}}
    page, _ = report("bayes/arms", prior="beta(1, 1)", family="binomial", arms=arms)
    assert page.conclusion.startswith("'b' leads, but its probability of being best is only 83.3%.")


def test_a_study_over_sizes():
    page, answer = report(
        "studies",
        truth={"model": {"formula": "y ~ x"}, "values": {"Intercept": 0, "x": 3, "sigma": 1}},
        predictors={"x": "normal(0, 1)"},
        models=[{"formula": "y ~ 1"}, {"formula": "y ~ x"}],
        sizes=[40, 20],
        replications=3,
        criteria=["aic", "bic"],
    )
    assert page.conclusion.startswith("At n = 40, every criterion picks 'y ~ x' most often.")
    assert page.plots == {"AIC", "BIC"}
    mean = answer["sizes"][0]["models"]["y ~ x"]["criteria"]["bic"]["value"]["mean"]
    assert rounds(page.table("Means")["y ~ x"]["BIC"].partition(" ± ")[0], mean)


def test_names_of_models_show_as_the_same_text():
    models = [{"name": name, "formula": f"y ~ I(x^{i + 1})"} for i, name in enumerate(AWKWARD)]
    page, _ = report("compare", models=models, data=DATA, criteria=["aic"])
    for place in ("tbody/tr/th", "svg//text", "*[@class='legend']/li"):
        assert set(page.texts(place)) >= set(AWKWARD), place
    assert not page.texts("script")


@pytest.mark.parametrize("at", range(0, len(AWKWARD), 2))
def test_names_of_columns_show_as_the_same_text(at):
    x, y = AWKWARD[at : at + 2]
    page, _ = report("mle", model={"formula": f"`{y}` ~ `{x}`"}, data={x: DATA["x"], y: DATA["y"]})
    assert x in page.table("Parameters")
    drawn = next(each for each in page.root.iter("figure") if each.findtext("h3") == FIT)
    assert {x, y} <= {each.text for each in drawn.iter("text")}


def test_long_names_wrap_and_control_characters_show():
    names = ["長い名前" * 15, "a\x00b\u202ec\nd"]
    page, _ = report("bayes/update", prior=names, evidence=[])
    lines = page.texts("svg//text")
    assert names[0] in "".join(each for each in lines if "%" not in each)
    assert max(len(each) for each in lines if "名" in each) * 11 < 330
    assert r"a\u0000b\u202ec\u000ad" in set(lines) & set(page.table("Hypotheses"))


def test_large_requests_give_small_pages():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(251, 600)).round(3)
    wide = {"y": x[0].tolist()} | {f"x{i}": x[i].tolist() for i in range(1, 251)}
    long = {"y": x.ravel().tolist(), "x": rng.permutation(x.ravel()).tolist()}
    for data in (wide, long):
        page, _ = report("mle", model={"formula": "y ~ ."}, data=data)
        assert (FIT in page.plots, len(page.html) < LARGEST) == (True, True)
    page, _ = report("bayes/update", prior=[f"{i}{'h' * 5000}" for i in range(500)], evidence=[])
    assert "first 200 rows of 500" in page.html
    assert len(page.html) < LARGEST


@pytest.mark.parametrize(
    "step",
    [
        "core.exhibits.catalogue.fit_over_data",
        "app.reports.describe.charts.fit._curves",
        "app.reports.drawing._name_rows",
    ],
)
def test_a_plot_that_fails_is_left_out(step, monkeypatch, caplog):
    monkeypatch.setattr(step, None)
    page, _ = report("mle", model={"formula": "y ~ x"}, data=DATA)
    assert len(ALL - page.plots) == 1
    assert caplog.messages == ["A plot was left out."]
    caplog.clear()


def test_a_fit_that_cannot_be_kept_still_has_its_answer(monkeypatch, caplog):
    monkeypatch.setattr("core.exhibits.fitted._estimate", None)
    page, answer = report("mle", model={"formula": "y ~ x"}, data=DATA)
    assert (answer["converged"], page.plots) == (True, {"Intervals"})
    caplog.clear()


def test_rounding_hides_nothing_that_matters():
    assert number(2015.30127, error=0.002) == "2015.3013"
    assert (probability(0.9999987), percent(0.9999987)) == ("0.9999987", "over 99.9%")
    assert (number(1.5e-12), number(None), number(0.0)) == ("1.500e-12", "—", "0")
