import pytest

REQUEST = {
    "model": {"likelihood": "y ~ poisson(rate)", "priors": {"rate": "gamma(2, 1)"}},
    "data": {"y": [2, 4, None, 3, 1, 5, 2, 3], "site": list("aabbccdd")},
}


def post(client, **fields):
    return client.post("/v1/evaluate", json=REQUEST | fields)


def test_the_default_is_five_criteria_on_both_scales(client):
    answer = post(client).json()
    assert list(answer["criteria"]) == ["aic", "bic", "dic", "waic", "wbic"]
    waic, wbic = answer["criteria"]["waic"], answer["criteria"]["wbic"]
    assert waic["deviance"] == pytest.approx(14 * waic["watanabe"])
    assert wbic["deviance"] == pytest.approx(2 * wbic["watanabe"])
    assert answer["mle"]["parameters"]["rate"]["estimate"] == pytest.approx(20 / 7)
    assert answer["posterior"]["parameters"]["rate"]["mean"] == pytest.approx(22 / 8, abs=0.08)
    assert answer["pointwise"] is None


def test_a_dropped_row_has_null_pointwise_values(client):
    found = post(client, criteria=["loo"], pointwise=True).json()["pointwise"]
    for values in (found["deviance"]["loo"], found["pareto_k"]):
        assert [value is None for value in values] == [row == 2 for row in range(8)]


def test_leaving_out_groups(client):
    answer = post(client, criteria=["loo"], leave_out="site", pointwise=True).json()
    loo, found = answer["criteria"]["loo"], answer["pointwise"]
    assert found["groups"] == list("abcd")
    assert loo["conditional"] is False
    assert sum(found["deviance"]["loo"]) == pytest.approx(loo["deviance"])


@pytest.mark.parametrize("fields", [{"leave_out": "sites"}, {"criteria": []}, {"criteria": ["x"]}])
def test_refusals_name_the_field(client, fields):
    response = post(client, **fields)
    assert response.status_code == 422
    assert response.json()["field"][0] in fields
