def test_numbers_that_do_not_exist_are_null(client):
    body = {
        "model": {"formula": "y ~ x", "family": "bernoulli"},
        "data": {"x": [1, 2, 3, 4], "y": [0, 0, 1, 1]},
    }
    result = client.post("/v1/mle", json=body).json()
    assert set(result["parameters"]["x"].values()) == {None}
    assert result["covariance"] == [[None, None], [None, None]]
    assert [each["code"] for each in result["criteria"]["aic"]["reasons"]] == ["separation"]


def test_an_option_that_would_be_ignored_is_refused_at_its_place(client):
    body = {"model": {"formula": "y ~ 1"}, "data": {"y": [1, 2]}, "optimizer": {"learning_rate": 1}}
    response = client.post("/v1/mle", json=body)
    assert response.status_code == 422
    assert response.json()["field"] == ["optimizer", "learning_rate"]
