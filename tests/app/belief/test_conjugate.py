import math

import pytest


def test_a_posterior_is_the_next_prior(client):
    body = {"prior": "beta(1/2, 1/2)", "family": "bernoulli", "observations": [True, 0, 1]}
    first = client.post("/v1/bayes/conjugate", json=body).json()
    body["prior"] = first["posterior"]["distribution"]
    second = client.post("/v1/bayes/conjugate", json=body).json()
    assert second["posterior"]["distribution"] == "beta(4.5, 2.5)"
    assert first["log_evidence"] == pytest.approx(math.log(1 / 16))


def test_categories_by_name(client):
    body = {"prior": "dirichlet(1, 1)", "family": "categorical", "counts": {"tea": 5, "coffee": 1}}
    result = client.post("/v1/bayes/conjugate", json=body).json()
    assert result["posterior"]["categories"] == ["tea", "coffee"]
    assert result["predictive"]["probabilities"] == {"tea": 0.75, "coffee": 0.25}


def test_arms_report_null_with_its_cause(client):
    arms = {"z": {}, "a": {"prior": "beta(2, 1)"}}
    body = {"prior": "beta(1, 1)", "family": "binomial", "arms": arms, "better": "lower"}
    result = client.post("/v1/bayes/arms", json=body).json()
    assert result["best"] == "z"
    assert result["arms"]["a"]["probability_best"] == pytest.approx(1 / 3)
    assert result["arms"]["a"]["lift"]["mean"] is None
    assert result["warnings"][0]["code"] == "no_mean_lift"
