import math

import pytest


@pytest.mark.parametrize(
    "body",
    [{"urn": {"winning": 75, "total": 100}}, {"odds": 3}, {"odds": {"in_favour": 6, "against": 2}}],
)
def test_a_bet_gives_a_probability(client, body):
    result = client.post("/v1/bayes/elicit", json=body).json()
    assert (result["probability"], result["odds"]) == (0.75, 3)
    assert result["log_odds"] == pytest.approx(math.log(3))


def test_certainty_has_no_log_odds(client):
    result = client.post("/v1/bayes/elicit", json={"odds": 0}).json()
    assert (result["probability"], result["log_odds"]) == (0, None)
    assert result["warnings"][0]["code"] == "certain"


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ({}, "invalid_belief"),
        ({"odds": 1, "distribution": "beta"}, "invalid_belief"),
        ({"odds": -1}, "invalid_bet"),
        ({"urn": {"winning": 3, "total": 2}}, "invalid_bet"),
    ],
)
def test_refusals(client, body, code):
    response = client.post("/v1/bayes/elicit", json=body)
    assert (response.status_code, response.json()["code"]) == (422, code)
