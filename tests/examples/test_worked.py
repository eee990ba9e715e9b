"""The commands of docs/examples.md give the numbers that it quotes, and those are right."""

import json
import re
import shlex
from functools import cache, reduce

import numpy as np
import pytest
from scipy import integrate, special, stats

from examples import mixture_check
from tests.app.cli.running import EXAMPLES, TOP, asked, run

PAGE = (TOP / "docs" / "examples.md").read_text(encoding="utf-8").replace("\\\n", "")
# Each block of code, and the table that follows it.
HEADLINES, ARMS, CURVES, HILL, MIXTURE = re.findall(
    r"```.*\n((?:[^`].*\n)+)```\n\n((?:\|.*\n)+)", PAGE
)


@cache
def answer_to(example):
    _, command, file, *rest = shlex.split(example[0])
    return json.loads(run(command, EXAMPLES / file, *rest, "--json").out)


def quoted(example):
    """The table's cells: row, column, the number, and half of its last digit."""
    (_, *columns), _, *rows = (
        [cell.strip(" `") for cell in line.split("|")[1:-1]] for line in example[1].splitlines()
    )
    return [
        (name, column, float(cell), 0.5 * 10 ** -len(cell.partition(".")[2]))
        for name, *cells in rows
        for column, cell in zip(columns, cells, strict=True)
    ]


def criterion(example, model, name):
    return answer_to(example)["models"][model]["criteria"][name]


def assert_near(found, truth, slack=0.005):
    assert found["deviance"] == pytest.approx(truth, abs=slack + 4 * found["mcse"])


@pytest.mark.parametrize("example", [HEADLINES, CURVES, MIXTURE], ids=["a/b", "curves", "mixture"])
def test_the_tables_of_criteria(example):
    for model, name, value, rounding in quoted(example):
        found = criterion(example, model, name)
        # A sampled value in the table is itself one run's.
        assert_near(found, value, rounding + 2 * found["mcse"])


def test_the_page_at_the_root_offers_the_same_requests():
    offered = json.loads((EXAMPLES / "examples.json").read_text(encoding="utf-8"))
    for entry, (line, _) in zip(offered, [HEADLINES, CURVES, MIXTURE], strict=True):
        assert entry["file"] in line
        assert asked(line.removeprefix("credence ")) == entry["request"]


def test_the_headlines(client):
    request = json.loads(ARMS[0])
    arms = client.post("/v1/bayes/arms", json=request).json()["arms"]
    for arm, field, value, rounding in quoted(ARMS):
        assert reduce(dict.get, field.split("."), arms[arm]) == pytest.approx(value, abs=rounding)

    clicks, shown = np.array([list(arm.values()) for arm in request["arms"].values()]).T
    first, *others = map(stats.beta, clicks + 1, shown - clicks + 1)
    best, _ = integrate.quad(lambda p: first.pdf(p) * np.prod([o.cdf(p) for o in others]), 0, 0.05)
    assert arms["H1"]["probability_best"] == pytest.approx(best, abs=1e-6)

    fit = clicks @ np.log(clicks / shown) + (shown - clicks) @ np.log1p(-clicks / shown)
    assert_near(criterion(HEADLINES, "a rate each", "aic"), 8 - 2 * fit)
    answer = answer_to(HEADLINES)
    assert answer["n"] == shown.sum() == 12_237
    verdicts = [(each["model"], each["decisive"]) for each in answer["verdict"].values()]
    assert verdicts == [("a rate each", True), ("a rate each", False)]


def test_the_curves_against_r():
    """R 4.2.2: `glm(..., poisson)`, and for Hill `optim` with its Hessian."""
    for model, aic in {"exponential": 368.68097, "quadratic": 298.96347, "Hill": 293.91332}.items():
        assert_near(criterion(CURVES, model, "aic"), aic, 1e-4)
    found = answer_to(HILL)["parameters"]
    truth = {"top": (31.32757, 1.17770), "ec50": (242.1739, 7.25311), "slope": (5.78432, 0.79255)}
    for name, pair in truth.items():
        assert (found[name]["estimate"], found[name]["se"]) == pytest.approx(pair, rel=1e-4)
    for name, field, value, rounding in quoted(HILL):
        assert found[name][field] == pytest.approx(value, abs=rounding)


def test_the_evidence_for_hill_against_a_grid():
    conc, total = np.loadtxt(EXAMPLES / "nitrofen.csv", delimiter=",", skiprows=1).T
    axes = [np.linspace(*ends, 41) for ends in [(3.2, 3.7), (5.25, 5.7), (0.8, 2.7)]]
    logs = np.stack(np.meshgrid(*axes), -1).reshape(-1, 3)
    top, ec50, slope = np.exp(logs).T[..., None]
    joint = stats.poisson.logpmf(total, top / (1 + (conc / ec50) ** slope)).sum(1)
    joint += stats.norm.logpdf(logs, [3, 5, 1]).sum(1)
    log_evidence = special.logsumexp(joint) + sum(np.log(axis[1] - axis[0]) for axis in axes)
    assert_near(criterion(CURVES, "Hill", "free_energy"), -2 * log_evidence)


def test_what_is_said_of_the_curves():
    prediction, evidence = answer_to(CURVES)["verdict"].values()
    assert [(v["model"], v["decisive"]) for v in (prediction, evidence)] == [("Hill", False)] * 2
    assert prediction["lead"]["delta"] == pytest.approx(prediction["lead"]["se"], rel=0.25)
    narrower = evidence["prior_sensitivity"][-1]
    assert (narrower["width"], narrower["survives"]) == (0.25, False)
    assert criterion(CURVES, "exponential", "aic")["reasons"][0]["code"] == "misspecified"


def test_bic_and_wbic_part_ways_and_the_free_energy_sides_with_wbic():
    answer = answer_to(MIXTURE)
    best = {name: ranking[0]["model"] for name, ranking in answer["rankings"].items()}
    assert best == {"bic": "two", "wbic": "three", "free_energy": "three", "loo": "three"}
    assert not answer["verdict"]["evidence"]["decisive"]
    assert not criterion(MIXTURE, "three", "bic")["reliable"]
    two, three = (answer["models"][name] for name in ("two", "three"))
    assert three["rlct"]["estimate"] == pytest.approx(two["rlct"]["estimate"], abs=0.9)
    means = [three["mle"]["parameters"][f"Intercept[{k}]"]["estimate"] for k in (1, 2, 3)]
    assert sorted(means) == pytest.approx([40, 49, 50], abs=0.5)


def test_the_mixture_against_another_sampler():
    """As `mixture_check` prints them. Its own error is about 0.1 and 0.3."""
    for model, (free_energy, wbic) in {"two": (1006.7, 1012.3), "three": (1001.2, 1007.7)}.items():
        assert_near(criterion(MIXTURE, model, "free_energy"), free_energy, 0.3)
        assert_near(criterion(MIXTURE, model, "wbic"), wbic, 0.5)
    # The script itself, cheaply: with a twentieth of the particles its error is about 0.4.
    assert mixture_check.deviances(2, 1000)[0] == pytest.approx(1006.6, abs=1.5)
    priors = answer_to(MIXTURE)["models"]["two"]["priors"]
    assert priors["sigma[1]"] == f"lognormal({mixture_check.LOG_SIGMA}, 1)"
    assert f"normal({mixture_check.CENTRE}, {mixture_check.SPREAD})" in priors.values()


@pytest.mark.parametrize(("model", "components"), [("two", 2), ("three", 3)])
def test_the_mixtures_bic_against_em(model, components):
    y = mixture_check.BILLS[:, None]
    mean, sd = np.array([40.0, 49, 50])[:components], np.array([2.0, 4, 1])[:components]
    weight = np.full(components, 1 / components)
    for _ in range(3000):
        parts = weight * np.exp(-0.5 * ((y - mean) / sd) ** 2) / (sd * np.sqrt(2 * np.pi))
        shares = parts / parts.sum(1, keepdims=True)
        weight, mean = shares.mean(0), (shares * y).sum(0) / shares.sum(0)
        sd = np.sqrt((shares * (y - mean) ** 2).sum(0) / shares.sum(0))
    bic = (3 * components - 1) * np.log(len(y)) - 2 * np.log(parts.sum(1)).sum()
    assert_near(criterion(MIXTURE, model, "bic"), bic)
