import pytest

JOINT = [
    {"values": {"ill": True, "die": 1}, "probability": 0.1},
    {"values": {"ill": False, "die": 1.0}, "probability": 0.3},
    {"values": {"ill": "false", "die": 2}, "probability": 0.6},
]


def test_booleans_and_numbers_are_states(client):
    body = {"joint": JOINT, "query": ["ill"], "given": {"die": "1"}}
    result = client.post("/v1/probability/query", json=body).json()
    assert result["marginals"]["ill"] == pytest.approx({"true": 0.25, "false": 0.75})
    assert result["evidence_probability"] == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ({"query": ["ill"]}, "invalid_table"),
        ({"joint": JOINT, "query": ["il"]}, "unknown_variable"),
        ({"joint": JOINT, "query": ["ill"], "given": {"die": 3}}, "unknown_state"),
        (
            {"joint": JOINT, "query": ["ill"], "given": {"die": 2, "ill": True}},
            "impossible_evidence",
        ),
    ],
)
def test_refusals(client, body, code):
    response = client.post("/v1/probability/query", json=body)
    assert (response.status_code, response.json()["code"]) == (422, code)
