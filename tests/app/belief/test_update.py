import pytest

from app.inline import INLINE_BYTES


def test_a_ruled_out_hypothesis_has_a_null_logarithm_and_a_cause(client):
    body = {"prior": ["α", "β", "γ"], "evidence": [{"likelihood": {"α": 0.5, "β": 0, "γ": 1}}]}
    result = client.post("/v1/bayes/update", json=body).json()
    assert result["posterior"] == pytest.approx({"α": 1 / 3, "β": 0, "γ": 2 / 3})
    assert result["log_posterior"]["β"] is None
    assert result["steps"][0]["bayes_factors"] == pytest.approx({"α": 0.5, "β": 0, "γ": 1})
    assert [warning["code"] for warning in result["warnings"]] == ["ruled_out"]
    assert "'β'" in result["warnings"][0]["message"]


@pytest.mark.parametrize(("likelihood", "status"), [(0.5, 200), (0, 422)])
def test_a_worker_gives_the_same_answer_as_the_event_loop(client, likelihood, status):
    body = {"prior": ["a"], "evidence": [{"likelihood": {"a": likelihood}}]}
    small = client.post("/v1/bayes/update", json=body)
    padded = small.request.content + b" " * INLINE_BYTES
    large = client.post(small.url, content=padded, headers={"Content-Type": "application/json"})
    assert small.status_code == large.status_code == status
    assert small.content == large.content
