import json
import re
from pathlib import Path

import pytest

MANUAL = (Path(__file__).parents[3] / "docs" / "comparison.md").read_text(encoding="utf-8")
EXAMPLE = json.loads(re.search(r"```json /v1/compare\n(.*?)```", MANUAL, re.DOTALL)[1])
FIGURE = r"\d+\.\d"


def test_the_manual_quotes_the_answer(client):
    result = client.post("/v1/compare", json=EXAMPLE).json()
    summary, quoted = (
        result["verdict"]["evidence"]["summary"],
        " ".join(re.findall(r"> (.*)", MANUAL)[:3]),
    )
    assert re.split(FIGURE, summary) == re.split(FIGURE, quoted)
    found, expected = (list(map(float, re.findall(FIGURE, text))) for text in (summary, quoted))
    assert found == pytest.approx(expected, abs=0.25)
    assert len(result["rankings"]) == 7
    trials = result["verdict"]["evidence"]["prior_sensitivity"]
    assert [t["models"]["shift"]["priors"]["mu"] for t in trials] == [
        "normal(0, 8)",
        "normal(0, 0.5)",
    ]


def test_gives_pointwise_values_of_the_criteria_asked_for(client):
    y = EXAMPLE["data"]["y"]
    body = EXAMPLE | {"data": {"y": [None, *y]}, "criteria": ["aic", "wbic"], "pointwise": True}
    result = client.post("/v1/compare", json=body).json()
    shift = result["models"]["shift"]
    assert {*result["rankings"], *shift["criteria"], *shift["pointwise"]["deviance"]} == {
        "aic",
        "wbic",
    }
    dropped, *rows = shift["pointwise"]["deviance"]["aic"]
    assert (dropped, sum(rows)) == (None, pytest.approx(shift["criteria"]["aic"]["deviance"]))
    assert (result["rows_dropped"], result["stacking"]) == (1, None)


@pytest.mark.parametrize(
    ("change", "status", "code", "field"),
    [
        ({"models": [{"formula": "y ~ 1"}] * 101}, 413, "too_many_models", ["models"]),
        ({"models": []}, 422, "too_few_models", ["models"]),
        ({"leave_out": "site"}, 422, "unknown_column", ["leave_out"]),
        (
            {"models": [{"formula": "y ~ 1"}, {"formula": "I(y > 1) ~ 1", "family": "bernoulli"}]},
            422,
            "counts_against_densities",
            ["models", 1, "family"],
        ),
    ],
)
def test_refusals(client, change, status, code, field):
    response = client.post("/v1/compare", json=EXAMPLE | change)
    problem = response.json()
    assert (response.status_code, problem["code"], problem["field"]) == (status, code, field)
