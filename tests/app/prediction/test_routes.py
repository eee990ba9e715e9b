import pytest

from app.examples import CARS

COUNTS = {"model": {"formula": "dist ~ speed", "family": "negative_binomial"}, "data": CARS}


def test_rows_are_predicted_in_order_and_repeatably(client):
    request = COUNTS | {"new_data": [{"speed": 20, "dist": 50}, {"speed": None}, {"speed": 5}]}
    answer = client.post("/v1/predict", json=request).json()
    first, second, third = answer["predictions"]
    assert all(type(value) is int for value in [first["median"], *first["interval"]])
    assert (second["mean"], second["cause"]) == (None, "'speed' is null in this row.")
    assert third["mean"] < first["mean"]
    assert answer["held_out_loss"] == -first["log_density"]
    assert answer["draws"] is None
    assert answer["parameters"] == client.post("/v1/posterior", json=COUNTS).json()["parameters"]
    assert answer == client.post("/v1/predict", json=request).json()


def test_labels_keep_their_json_type(client):
    data = {"speed": CARS["speed"], "far": [dist > 40 for dist in CARS["dist"]]}
    request = {"model": {"formula": "far ~ speed", "family": "bernoulli"}, "data": data}
    answer = client.post("/v1/predict", json=request | {"new_data": {"speed": [25]}}).json()
    (row,) = answer["predictions"]
    assert row["most_likely"] is True
    assert row["mean"] == pytest.approx(row["probabilities"]["true"])


def test_checks_come_without_new_data(client):
    answer = client.post("/v1/predict", json=COUNTS).json()
    assert answer["predictions"] == []
    assert answer["checks"]["statistics"]["max"]["observed"] == max(CARS["dist"])
    assert client.post("/v1/predict", json=COUNTS | {"checks": False}).json()["checks"] is None


def test_an_error_points_at_the_new_data(client):
    response = client.post("/v1/predict", json=COUNTS | {"new_data": {"speed": [1, 2, "fast"]}})
    problem = response.json()
    assert (response.status_code, problem["field"], problem["row"]) == (
        422,
        ["new_data", "speed"],
        3,
    )
